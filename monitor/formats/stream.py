"""One log within a source: finds out its format, then hands its records to that parser."""

from bisect import bisect_left
from codecs import BOM_UTF8

from msgspec import Struct

from monitor.formats.advice import advice_on
from monitor.formats.catalogue import parser_for, recognise
from monitor.formats.parser import LINES_PER_RECORD, Context, Parser
from monitor.records.batch import Batch
from monitor.records.event import Event

# How much is kept while no format has been recognised. Older records are rejected.
UNKNOWN_RECORDS = 200
UNKNOWN_BYTES = 8_000_000
LOST_RECORDS = 50  # rejected with little else between, which casts doubt on the format


class StreamState(Struct):
    format: str | None
    parser: bytes
    resume_at: int
    rechecking: bool
    zones: dict[str, float]
    time: float | None


class Stream:
    def __init__(self, context: Context, state: StreamState | None = None) -> None:
        self.context = context
        self.format: str | None = None
        self.parser: Parser | None = None
        self._unknown = Batch("", [], [])
        self._advice: str | None = None
        self._lost_in_a_row = 0
        self.resume_at = 0  # records before this position have been read
        self._replaying = state is not None
        self._rechecking = True  # the next record is the first of a file
        chosen = context.settings.chosen_format
        if state:
            self.resume_at, self._rechecking = state.resume_at, state.rechecking
            context.clock.settled, context.time = state.zones, state.time
        if state and state.format and _still_applies(state.format, chosen):
            self._adopt(state.format, state.parser or None)
        elif chosen:
            self._adopt(chosen)

    def read(self, batch: Batch) -> list[Event]:
        self.context.origin = batch.origin
        if self._replaying:
            batch = self._for_parser(batch)
            batch = batch.part(bisect_left(batch.positions, self.resume_at))
            self._replaying = not batch.records
        if not batch.records:
            return []
        self.resume_at = (batch.positions[-1] // LINES_PER_RECORD + 1) * LINES_PER_RECORD
        events = []
        if self._rechecking:
            batch = batch.part(0)
            batch.records[0] = batch.records[0].removeprefix(BOM_UTF8)
            events = self._recheck(batch.records[0])
        if self.parser is None:
            batch = self._recognise(batch)
        if self.parser is None:
            return events
        batch, rejected = self._for_parser(batch), self.context.stats.rejected
        before = sum(rejected.values())
        events += self.parser.read(batch)
        # A topic has no next file, yet its server may be switched to another layout.
        lost = sum(rejected.values()) - before
        self._lost_in_a_row = self._lost_in_a_row + lost if lost * 2 >= len(batch.records) else 0
        if lost and self._lost_in_a_row >= LOST_RECORDS:
            events += self._recheck(next(filter(recognise, batch.records), b""))
        return events

    def _for_parser(self, batch: Batch) -> Batch:
        splits = batch.whole_messages and self.parser and self.parser.by_line
        return batch.in_lines() if splits else batch

    def _recheck(self, record: bytes) -> list[Event]:
        """The next file of a source may be in another format."""
        self._rechecking, self._lost_in_a_row = False, 0
        if not self.parser or self.context.settings.chosen_format or self.parser.recognises(record):
            return []
        if not (name := recognise(record)):
            return []
        events = self.parser.finish()
        self._adopt(name)
        return events

    def _recognise(self, batch: Batch) -> Batch:
        """Returns what the parser should read, once there is one."""
        for index, record in enumerate(batch.records):
            if name := recognise(record):
                self._adopt(name)
                batch = self._unknown.followed_by(batch.part(index))
                self._unknown = Batch("", [], [])
                break
            self._unknown = self._unknown.followed_by(batch.part(index, index + 1))
            held = self._unknown.records
            if len(held) > UNKNOWN_RECORDS or sum(map(len, held)) > UNKNOWN_BYTES:
                self._give_up()
        return batch

    def _give_up(self) -> None:
        if self._unknown.records:
            self._advice = self._advice or advice_on(self._unknown.records)
        for position in self._unknown.positions:
            self.context.reject(position, "unrecognised")
        self._unknown = Batch("", [], [])

    def _adopt(self, name: str, state: bytes | None = None) -> None:
        self.format = self.context.stats.format = name
        self.parser = parser_for(name)(self.context, state)

    @property
    def held_from(self) -> int | None:
        if self.parser:
            return self.parser.held_from
        return self._unknown.positions[0] if self._unknown.records else None

    def close_record(self) -> list[Event]:
        return self.parser.close_record() if self.parser else []

    def tick(self, now: float) -> list[Event]:
        self._give_up()
        return self.parser.tick(now) if self.parser else []

    def end_origin(self) -> list[Event]:
        self._give_up()
        self.resume_at, self._rechecking = 0, True
        return self.parser.end_origin() if self.parser else []

    def finish(self) -> list[Event]:
        self._give_up()
        return self.parser.finish() if self.parser else []

    def state(self) -> StreamState:
        held = self.held_from
        return StreamState(
            self.format,
            self.parser.snapshot() if self.parser else b"",
            self.resume_at if held is None else held,
            self._rechecking or self.parser is None,
            self.context.clock.settled,
            self.context.time,
        )

    def _mostly_rejected(self) -> str | None:
        stats = self.context.stats
        rejected = sum(stats.rejected.values())
        if stats.events or rejected * 2 <= stats.records:
            return None
        return (
            f"{rejected:,} of {stats.records:,} records could not be read as {self.format}. "
            "`txmon events` lists them. Give txmon the log as the server wrote it."
        )

    def diagnosis(self) -> str | None:
        if self.parser:
            return self.context.problem or self._mostly_rejected() or self.parser.diagnosis()
        held = self._unknown.records
        return self._advice or (advice_on(held) if held else None)


def _still_applies(saved: str, chosen: str | None) -> bool:
    """A format that a setting chose ends with that setting."""
    return saved == chosen if chosen else saved not in ("mapped", "debezium-avro")
