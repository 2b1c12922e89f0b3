"""Reads one file source or Kafka partition, whatever is in it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import get_args

from msgspec import Struct, msgpack

from monitor.formats.catalogue import parser_for, recognise
from monitor.formats.parser import LINES_PER_RECORD, Context
from monitor.formats.router import BARE, BLOCK, DOCUMENT, SHIPPER, Route, Router, RouterState, Run
from monitor.formats.settings import FormatSettings
from monitor.formats.stream import Stream, StreamState
from monitor.formats.unended import INCOMPLETE_NOTE
from monitor.records.batch import MAX_RECORD_BYTES, Batch
from monitor.records.codec import decode_state
from monitor.records.event import Event, Kind
from monitor.records.parse_stats import ParseStats
from monitor.sql import CUT
from monitor.text.words import format_counts

STATE_VERSION = 2
MAX_STREAMS = 2000
_KINDS = get_args(Kind)

# A stream may hold nothing but these for hours and be in perfect health.
_ROUTINE = frozenset(
    ("snapshot", "tombstone", "heartbeat", "transaction", "message", "schema_history")
)


class _ReaderState(Struct):
    version: int
    read_through: int
    streams: list[tuple[Route, StreamState]]
    time: float | None
    block: int
    swept: tuple[int, float]
    router: RouterState
    replay_from: int


def _from_version_1(saved: bytes) -> bytes:
    state = msgpack.decode(saved)
    envelope = {True: SHIPPER, False: BARE, None: None}[state.pop("wrapped")]
    return msgpack.encode(state | {"version": 2, "router": RouterState(envelope), "replay_from": 0})


class Reader:
    """Batches in, events out. The events do not depend on batch sizes or restarts."""

    def __init__(self, settings: FormatSettings, server: str, state: bytes | None = None) -> None:
        context = Context(settings, server)  # refuses bad settings before anything is read
        if settings.chosen_format:
            parser_for(settings.chosen_format)(context)
        self.stats = ParseStats()
        self.time: float | None = None  # of the latest record, even if its event is still pending
        self._settings = settings
        self._server = server
        self._router = Router(settings, server, self.stats, RouterState())
        self._streams: dict[Route, Stream] = {}  # least recently used first
        self._read_through = -1
        self._replay_from = 0  # a replay may begin earlier, even in the middle of a document
        self._replaying = state is not None
        self._sample = b""
        self._saw_cut_statement = False
        self._block = 0
        self._last_tick = (0, 0.0)  # the position and the time of the last tick of quiet logs
        if state is not None:
            self._restore(state)

    def read(self, batch: Batch) -> list[Event]:
        """Never raises for a bad record: it is counted in `stats` and set aside."""
        if self._replaying:
            batch = batch.part(bisect_left(batch.positions, self._replay_from))
        records = batch.records
        if not records:
            return []
        first_new = bisect_right(batch.positions, self._read_through) if self._replaying else 0
        if first_new < len(records):
            self._read_through, self._replaying = batch.positions[-1], False
        if all(records) and max(map(len, records)) <= MAX_RECORD_BYTES:
            events = self._read(batch)
            self._saw_cut_statement |= batch.unended and any(
                CUT in (it.shape or "") for it in events
            )
        else:
            events = self._read_around_bad_records(batch, first_new)
        if self._router.state.envelope != DOCUMENT:  # else the router counts what they hold
            self.stats.records += len(records) - first_new
        return self._count_events(events)

    def _read_around_bad_records(self, batch: Batch, first_new: int) -> list[Event]:
        events, start = [], 0
        for index, record in enumerate(batch.records):
            if 0 < len(record) <= MAX_RECORD_BYTES:
                continue
            events += self._read(batch.part(start, index))
            start = index + 1
            if index < first_new:
                continue
            if record:
                events += self._reject_oversize(batch.origin, batch.positions[index])
            else:
                self.stats.skip("blank" if batch.keys is None else "tombstone")
        return events + self._read(batch.part(start))

    def _reject_oversize(self, origin: str, position: int) -> list[Event]:
        """Its envelope cannot be read, so it is taken to be of the log that was read last."""
        *others, last = [*self._streams.values()] or [self._stream_for(("", "", ""))]
        # What follows must not be joined to what came before: a quote may be missing.
        events = [event for stream in others for event in stream.close_record()]
        last.context.origin = origin
        return events + last.reject_oversize(position * LINES_PER_RECORD)

    def _read(self, batch: Batch) -> list[Event]:
        if not batch.records:
            return []
        return self._read_runs(self._router.split(batch.spaced(LINES_PER_RECORD)))

    def _read_runs(self, runs: Iterable[Run]) -> list[Event]:
        events: list[Event] = []
        for route, part, partial in runs:
            if len(self._streams) > 1 and part.positions[0] // BLOCK > self._block:
                events += self._tick_quiet_logs(part.positions[0])
            self._block = max(self._block, part.positions[-1] // BLOCK)
            stream = self._stream_for(route)
            if len(self._streams) > MAX_STREAMS:
                events += self._streams.pop(next(iter(self._streams))).finish()
            self._sample = self._sample or part.records[0]
            events += stream.read(part, partial)
            self.time = stream.context.time or (events[-1].time if events else self.time)
        return events

    def _stream_for(self, route: Route) -> Stream:
        stream = self._streams.pop(route, None) or self._open(route)
        self._streams[route] = stream
        return stream

    def _tick_quiet_logs(self, position: int) -> list[Event]:
        """A source that is busy with some logs sends no ticks, so their time moves the others'."""
        since, then = self._last_tick
        if self.time is None or abs(self.time - then) < 1:
            return []
        self._last_tick = position, self.time
        quiet = [stream for stream in self._streams.values() if stream.resume_at <= since]
        return [event for stream in quiet for event in stream.tick(self.time)]

    def _open(self, route: Route, state: StreamState | None = None) -> Stream:
        server, host, _ = route
        context = Context(self._settings, server or self._server, self.stats)
        if host and context.unnamed and not self._settings.server_from:
            context.server = host  # unless the records know better
        return Stream(context, state)

    def tick(self, now: float) -> list[Event]:
        """Event time has moved with nothing to read: release what has waited enough."""
        return self._count_events(
            [e for stream in self._streams.values() for e in stream.tick(now)]
        )

    def end_origin(self) -> list[Event]:
        """The file has ended but the log may go on, so pending statements keep waiting."""
        events = self._read_runs(self._router.end_origin())
        events += [event for stream in self._streams.values() for event in stream.end_origin()]
        self._read_through, self._replay_from = -1, 0
        self._block, self._last_tick = 0, (0, 0.0)
        return self._count_events(events)

    def finish(self) -> list[Event]:
        """The end of all input: release everything."""
        events = self._read_runs(self._router.flush())
        events += [event for stream in self._streams.values() for event in stream.finish()]
        return self._count_events(events)

    def _count_events(self, events: list[Event]) -> list[Event]:
        kinds = [event.kind for event in events]
        for kind in _KINDS:
            if count := kinds.count(kind):
                self.stats.events[kind] = self.stats.events.get(kind, 0) + count
        return events

    @property
    def held_from(self) -> int | None:
        """After a restore, the source must replay from this position or earlier."""
        held = [self._router.held_from, *(stream.held_from for stream in self._streams.values())]
        return min((at // LINES_PER_RECORD for at in held if at is not None), default=None)

    @property
    def is_mid_record(self) -> bool:
        """Whether the last line read is known not to be the last of its record."""
        streams = self._streams.values()
        return self._router.held_from is not None or any(it.is_mid_record for it in streams)

    @property
    def has_several_logs(self) -> bool:
        return len(self._streams) > 1

    def snapshot(self) -> bytes:
        """Holds no raw text, so a half-read record is left out: see `held_from`."""
        streams = [(route, stream.state()) for route, stream in self._streams.items()]
        replay_from = self._replay_from if self._replaying else self.held_from
        state = _ReaderState(
            STATE_VERSION,
            self._read_through,
            streams,
            self.time,
            self._block,
            self._last_tick,
            self._router.state,
            self._read_through + 1 if replay_from is None else replay_from,
        )
        return msgpack.encode(state)

    def _restore(self, saved: bytes) -> None:
        state = decode_state(
            saved, _ReaderState, "position in a source", migrations=[_from_version_1]
        )
        self._streams = {route: self._open(route, stream) for route, stream in state.streams}
        self._read_through, self._replay_from = state.read_through, state.replay_from
        self._router.state = state.router
        self.time, self._block, self._last_tick = state.time, state.block, state.swept

    def diagnosis(self) -> str | None:
        """Why there is nothing to judge, and the remedy. None when all is well."""
        stats, chosen = self.stats, self._settings.chosen_format
        if chosen and not stats.events and stats.rejected:
            actual = recognise(self._sample)
            if actual and actual != chosen:
                return f"The records are {actual}, not {chosen}. Leave the format out."
        # Some other file that a shipper sends along is no reason to doubt the logs that are read.
        streams = [it for it in self._streams.values() if it.parser] or self._streams.values()
        if found := next(filter(None, (stream.diagnosis() for stream in streams)), None):
            return found
        if stats.events:
            return None
        if not stats.records:
            return "There are no records to read."
        if "too_long" in stats.rejected:
            return "The records are over 4 MiB. If they are JSON, `jq .` puts them on short lines."
        if not stats.rejected and not _ROUTINE.isdisjoint(stats.skipped):
            return None
        reasons = format_counts((stats.rejected | stats.skipped).items())
        return f"No record held a statement, a login or a change ({reasons or 'none complete'})."

    def blind_spots(self) -> list[str]:
        """The signals that this set-up loses, each with the setting that restores it."""
        parsers = [stream.parser for stream in self._streams.values() if stream.parser]
        spots = dict.fromkeys(spot for parser in parsers for spot in parser.blind_spots())
        return list(spots) + [INCOMPLETE_NOTE] * self._saw_cut_statement
