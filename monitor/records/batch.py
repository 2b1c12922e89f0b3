"""What a source hands to a format."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

MAX_RECORD_BYTES = 4 * 1024 * 1024


class Batch(Struct):
    """Consecutive records of one file or partition.

    A source may cut an overlong line to `MAX_RECORD_BYTES + 1`; the reader rejects it by length.
    """

    origin: str  # a file's path or "topic/partition"
    records: list[bytes]  # lines without their line feed, or message values; a tombstone is empty
    positions: Sequence[int]  # each record's line number or offset, ascending
    keys: Sequence[bytes | None] | None = None
    headers: Sequence[Sequence[tuple[str, bytes]]] | None = None
    wrapped: bool = False  # the records were taken out of a shipper's envelopes
    unended: bool = False  # no line feed followed the last record, so it may be half written
    # When the record at a position reached the topic or the file, for one that does not say.
    written_at: Callable[[int], float | None] | None = None

    @property
    def whole_messages(self) -> bool:
        """Whether a record may hold line feeds."""
        return self.wrapped or self.keys is not None

    def part(self, start: int, stop: int | None = None) -> "Batch":
        cut = slice(start, stop)
        return Batch(
            self.origin,
            self.records[cut],
            self.positions[cut],
            None if self.keys is None else self.keys[cut],
            None if self.headers is None else self.headers[cut],
            self.wrapped,
            self.unended and (stop is None or stop >= len(self.records)),
            self.written_at,
        )

    def followed_by(self, later: "Batch") -> "Batch":
        return Batch(
            later.origin,
            self.records + later.records,
            [*self.positions, *later.positions],
            None if later.keys is None else [*(self.keys or ()), *later.keys],
            None if later.headers is None else [*(self.headers or ()), *later.headers],
            later.wrapped,
            later.unended,
            later.written_at,
        )

    def spaced(self, step: int) -> "Batch":
        """With positions multiplied, which leaves room for `in_lines`."""
        old = self.positions
        if isinstance(old, range):
            return replace(
                self, positions=range(old.start * step, old.stop * step, old.step * step)
            )
        return replace(self, positions=[position * step for position in old])

    def in_lines(self) -> "Batch":
        """One record for each line, numbered on from its message's position."""
        if b"\n" not in b"".join(self.records):
            return self
        numbered = [
            (position, line)
            for first, record in zip(self.positions, self.records, strict=True)
            for position, line in enumerate(record.split(b"\n"), first)
            if line
        ]
        return Batch(self.origin, [line for _, line in numbered], [at for at, _ in numbered])
