"""Settings of the whole process, for those commands that run a pipeline."""

import gc

GC_THRESHOLD = 50_000  # above a few batches of records, which are short-lived and form no cycles
REUSED_BYTES = 12 * 1024 * 1024  # above a fetch from Kafka


def tune_memory() -> None:
    """Suit the collector and the allocator to records that come and go by the megabyte."""
    gc.set_threshold(GC_THRESHOLD)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse: see mallopt(3).
    # Until then it hands each fetch's buffers back to the kernel, and faults them in again.
    bytes(REUSED_BYTES)
