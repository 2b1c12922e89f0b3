"""Joins the parts into which Docker and other container runtimes cut a long line."""

from collections.abc import Set

from msgspec.structs import replace

from monitor.records.batch import MAX_RECORD_BYTES, Batch


class LineJoiner:
    """A joined line has the position of its first part."""

    def __init__(self) -> None:
        self.held_from: int | None = None
        self._text = bytearray()

    def join(self, batch: Batch, partial: Set[int]) -> Batch:
        """The lines that are now whole, less empty ones. `partial` holds positions."""
        if self.held_from is None and not partial and all(batch.records):
            return batch
        lines, positions = list[bytes](), list[int]()
        for record, position in zip(batch.records, batch.positions, strict=True):
            if self.held_from is None:
                self.held_from = position
            self._text += record[: MAX_RECORD_BYTES + 1 - len(self._text)]
            if position not in partial:
                whole = self.release(batch.origin)
                lines += whole.records
                positions += whole.positions
        return replace(batch, records=lines, positions=positions, keys=None, headers=None)

    def release(self, origin: str) -> Batch:
        """What is held, marked as a line that may lack its end."""
        batch = Batch(origin, [], [], wrapped=True)
        if self._text and self.held_from is not None:
            batch = Batch(origin, [bytes(self._text)], [self.held_from], wrapped=True, unended=True)
        self._text, self.held_from = bytearray(), None
        return batch
