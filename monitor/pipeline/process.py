"""Settings of the whole process, for those commands that run a pipeline."""

import atexit
import gc
import os

GC_THRESHOLD = 50_000  # above a few batches of records, which are short-lived and form no cycles
REUSED_BYTES = 12 * 1024 * 1024  # above a fetch from Kafka


def tune_process() -> None:
    """Suit the process to records that come and go by the megabyte. Call it before numpy loads."""
    # Our arrays are small, and OpenBLAS's idle threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # or Python searches the models for cycles on its way out
    # Once glibc has freed a block this large, it keeps smaller ones for reuse: see mallopt(3).
    # Until then it hands each fetch's buffers back to the kernel, and faults them in again.
    bytes(REUSED_BYTES)
