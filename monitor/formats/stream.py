"""One log within a source: finds out its format, then hands its records to that parser."""

from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Set

from msgspec import Struct

from monitor.formats.advice import advice_on
from monitor.formats.catalogue import parser_for, recognise
from monitor.formats.envelopes.split_lines import LineJoiner
from monitor.formats.parser import LINES_PER_RECORD, Context, Parser, oversize_event
from monitor.records.batch import MAX_RECORD_BYTES, Batch
from monitor.records.event import Event

# How much is kept while no format has been recognised. Older records are rejected.
UNKNOWN_RECORDS = 200
UNKNOWN_BYTES = 8_000_000
RECHECK_AFTER_REJECTS = 50  # with little else between, which casts doubt on the format
SPLIT_LINE_WAIT = 5.0  # seconds after which the rest of a split line is not expected


class StreamState(Struct):
    format: str | None
    parser: bytes
    resume_at: int
    rechecking: bool
    zones: dict[str, float]
    time: float | None
    latest: tuple[float, str] | None = None
    unreported: int = 0


class Stream:
    def __init__(self, context: Context, state: StreamState | None = None) -> None:
        self.context = context
        self.format: str | None = None
        self.parser: Parser | None = None
        self._unknown = Batch("", [], [])
        self._advice: str | None = None
        self._rejected_in_a_row = 0
        self.resume_at = 0  # records before this position have been read
        self._replayed_to = 0  # those before this were read before a restart
        self._joiner = LineJoiner()
        self._split_since: float | None = None
        self._latest: tuple[float, str] | None = None  # the time and server of the latest event
        self._unreported = 0  # oversize records that came before any time was known
        self._rechecking = True  # the next record is the first of a file
        chosen = context.settings.chosen_format
        if state:
            self.resume_at, self._rechecking = state.resume_at, state.rechecking
            self._replayed_to = state.resume_at
            self._latest, self._unreported = state.latest, state.unreported
            context.timestamps.inferred_zones, context.time = state.zones, state.time
        if state and state.format and _still_applies(state.format, chosen):
            self._use_format(state.format, state.parser or None)
        elif chosen:
            self._use_format(chosen)

    def read(self, batch: Batch, partial: Set[int] = frozenset()) -> list[Event]:
        """`partial` holds the positions of lines that go on in the next record."""
        self.context.origin, self._split_since = batch.origin, None
        end = (batch.positions[-1] // LINES_PER_RECORD + 1) * LINES_PER_RECORD
        self.resume_at = max(self.resume_at, end) if self._replayed_to else end
        if not batch.wrapped:
            return self._parse(batch)
        batch, events = self._joiner.join(batch, partial), []
        while max(map(len, batch.records), default=0) > MAX_RECORD_BYTES:
            index = next(i for i, line in enumerate(batch.records) if len(line) > MAX_RECORD_BYTES)
            events += self._parse(batch.part(0, index))
            if batch.positions[index] >= self._replayed_to:
                events += self.reject_oversize(batch.positions[index])
            batch = batch.part(index + 1)
        return events + self._parse(batch)

    def reject_oversize(self, position: int) -> list[Event]:
        """Whatever the record did is unknown, which is itself worth an event."""
        self.context.reject(position, "too_long")
        events = self.close_record()
        if self._latest is None:
            self._unreported += 1
            return events
        time, server = self._latest
        return [*events, oversize_event(max(time, self.context.time or 0), server)]

    def _track_latest(self, events: list[Event]) -> list[Event]:
        if not events:
            return events
        self._latest, first = (events[-1].time, events[-1].server), events[0]
        events[:0] = [oversize_event(first.time, first.server) for _ in range(self._unreported)]
        self._unreported = 0
        return events

    def _parse(self, batch: Batch) -> list[Event]:
        if self._replayed_to:
            batch = self._for_parser(batch)
            batch = batch.part(bisect_left(batch.positions, self._replayed_to))
        if not batch.records:
            return []
        self._replayed_to = 0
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
        if found := self._find_replacement(self.parser, batch):
            events += self.parser.read(batch.part(0, found[0]))
            self._use_format(found[1])
            batch = batch.part(found[0])
        before = sum(rejected.values())
        events += self.parser.read(batch)
        # A topic has no next file, yet its server may be switched to another layout.
        count = sum(rejected.values()) - before
        is_most = count * 2 >= len(batch.records)
        self._rejected_in_a_row = self._rejected_in_a_row + count if is_most else 0
        if count and self._rejected_in_a_row >= RECHECK_AFTER_REJECTS:
            events += self._recheck(next(filter(recognise, batch.records), b""))
        return self._track_latest(events)

    def _for_parser(self, batch: Batch) -> Batch:
        splits = batch.whole_messages and self.parser and self.parser.by_line
        return batch.in_lines() if splits else batch

    def _find_replacement(self, parser: Parser, batch: Batch) -> tuple[int, str] | None:
        if not parser.replaced_by or self.context.settings.chosen_format:
            return None
        found = (
            (index, name)
            for index, record in enumerate(batch.records)
            for name in parser.replaced_by
            if parser_for(name).recognises(record)
        )
        return next(found, None)

    def _recheck(self, record: bytes) -> list[Event]:
        """The next file of a source may be in another format."""
        self._rechecking, self._rejected_in_a_row = False, 0
        if not self.parser or self.context.settings.chosen_format or self.parser.recognises(record):
            return []
        if not (name := recognise(record)):
            return []
        events = self.parser.finish()
        self._use_format(name)
        return events

    def _recognise(self, batch: Batch) -> Batch:
        """Returns what the parser should read, once there is one."""
        for index, record in enumerate(batch.records):
            if name := recognise(record):
                self._use_format(name)
                batch = self._unknown.followed_by(batch.part(index))
                self._unknown = Batch("", [], [])
                break
            self._unknown = self._unknown.followed_by(batch.part(index, index + 1))
            held = self._unknown.records
            if len(held) > UNKNOWN_RECORDS or sum(map(len, held)) > UNKNOWN_BYTES:
                self._reject_unknown()
        return batch

    def _reject_unknown(self) -> None:
        if self._unknown.records:
            self._advice = self._advice or advice_on(self._unknown)
        for position in self._unknown.positions:
            self.context.reject(position, "unrecognised")
        self._unknown = Batch("", [], [])

    def _use_format(self, name: str, state: bytes | None = None) -> None:
        self.format = self.context.stats.format = name
        self.parser = parser_for(name)(self.context, state)

    @property
    def held_from(self) -> int | None:
        unknown = self._unknown.positions[0] if self._unknown.records else None
        held = self.parser.held_from if self.parser else unknown
        return self._joiner.held_from if held is None else held

    @property
    def is_mid_record(self) -> bool:
        is_split = self._joiner.held_from is not None
        return is_split or bool(self.parser and self.parser.is_mid_record)

    def close_record(self) -> list[Event]:
        return self._track_latest(self.parser.close_record()) if self.parser else []

    def tick(self, now: float) -> list[Event]:
        if self._joiner.held_from is not None:
            self._split_since = self._split_since or now
            if now < self._split_since + SPLIT_LINE_WAIT:
                return []
        return self._flush() + self._track_latest(self.parser.tick(now) if self.parser else [])

    def end_origin(self) -> list[Event]:
        events = self._flush()
        self.resume_at, self._replayed_to, self._rechecking = 0, 0, True
        return events + self._track_latest(self.parser.end_origin() if self.parser else [])

    def finish(self) -> list[Event]:
        return self._flush() + self._track_latest(self.parser.finish() if self.parser else [])

    def _flush(self) -> list[Event]:
        """Stops waiting for the rest of a split line, and for a format to show itself."""
        events = self._parse(self._joiner.release(self.context.origin))
        self._reject_unknown()
        return events

    def state(self) -> StreamState:
        held = self.held_from
        return StreamState(
            self.format,
            self.parser.snapshot() if self.parser else b"",
            self.resume_at if held is None else held,
            self._rechecking or self.parser is None,
            self.context.timestamps.inferred_zones,
            self.context.time,
            self._latest,
            self._unreported,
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
        return self._advice or (advice_on(self._unknown) if self._unknown.records else None)


def _still_applies(saved: str, chosen: str | None) -> bool:
    """A format that a setting chose ends with that setting."""
    return saved == chosen if chosen else saved not in ("mapped", "debezium-avro")
