"""What a format has to provide, and what it is given."""

from collections.abc import Sequence
from typing import ClassVar, Protocol

from monitor.formats.settings import DEFAULT_SERVER, FormatSettings
from monitor.formats.timestamps import TimestampParser, UnknownZoneError
from monitor.records.batch import Batch
from monitor.records.event import OVERSIZE_RECORD, Event
from monitor.records.parse_stats import ParseStats
from monitor.sql import Statement

# One message may hold many lines, so parsers see position * LINES_PER_RECORD + line.
LINES_PER_RECORD = 1 << 22
MAX_NAME = 200


class Context:
    """A parser's surroundings."""

    def __init__(
        self, settings: FormatSettings, server: str, stats: ParseStats | None = None
    ) -> None:
        self.settings = settings
        self.server = server
        self.unnamed = server == DEFAULT_SERVER
        self.stats = stats or ParseStats()  # parsers count what they skip; the reader does the rest
        self.timestamps = TimestampParser(settings.timezone)
        self.origin = ""
        self.time: float | None = None  # of the latest record; set by parsers that hold events back
        self.problem: str | None = None  # why records are being rejected, and the remedy

    def server_named(self, name: str | None) -> str:
        """The server of a record that names one itself. The user's choice comes first."""
        return name[:MAX_NAME] if name and self.unnamed else self.server

    def reject(self, position: int, reason: str = "malformed") -> None:
        self.stats.reject(self.origin, position // LINES_PER_RECORD, reason)

    def reject_time(self, position: int, error: ValueError) -> None:
        """Sets aside a record whose time could not be read."""
        if isinstance(error, UnknownZoneError):
            self.problem = str(error)
        self.reject(position, "unknown_zone" if isinstance(error, UnknownZoneError) else "bad_time")


class Parser(Protocol):
    """Turns one log's records into events. Subclass it to inherit the defaults.

    The events must not depend on how the records were split into batches, and a bad record is
    rejected through the context, never raised. Empty and overlong records do not get this far.
    """

    by_line: ClassVar[bool] = False  # True to have a message of several lines split into them
    replaced_by: ClassVar[tuple[str, ...]] = ()  # formats that take over once a record shows them

    def __init__(self, context: Context, state: bytes | None = None) -> None: ...

    @staticmethod
    def recognises(record: bytes) -> bool:
        """Whether this record shows the log to be in this format.

        Once one does, the parser also gets the records before it that no format recognised.
        """

    @staticmethod
    def advice(records: Sequence[bytes]) -> str | None:
        """What to tell the user about records that no format recognised, if this one can help."""
        return None

    @staticmethod
    def ends_record(line: bytes) -> bool:
        """Whether this line is surely the end of a record, even with no line feed after it."""
        return False

    def read(self, batch: Batch) -> list[Event]:
        """Positions here are only for `Context.reject` and `held_from`."""

    @property
    def held_from(self) -> int | None:
        """The position of the first record that `snapshot` does not account for."""
        return None

    @property
    def is_mid_record(self) -> bool:
        """Whether the record that starts at `held_from` is known to have more lines."""
        return False

    def close_record(self) -> list[Event]:
        """What comes next does not continue the multi-line record being read."""
        return []

    def end_origin(self) -> list[Event]:
        """The file has ended, but the log may go on in another."""
        return self.close_record()

    def tick(self, now: float) -> list[Event]:
        """Event time has moved with nothing to read: release what has waited enough."""
        return []

    def finish(self) -> list[Event]:
        """The end of all input: release everything."""
        return self.close_record()

    def snapshot(self) -> bytes:
        """State for the constructor, with no raw log text in it."""
        return b""

    def diagnosis(self) -> str | None:
        """Why this log yields nothing worth judging, and the remedy. None when all is well."""
        return None

    def blind_spots(self) -> list[str]:
        """The signals that this set-up loses, each with the setting that restores it."""
        return []


def set_statement(event: Event, statement: Statement) -> None:
    event.operation, event.tables = statement.operation, statement.tables
    event.shape, event.analysis = statement.shape, statement.analysis


def oversize_event(time: float, server: str) -> Event:
    """Stands for a record that was too long to read in full."""
    return Event(time, "server", server, operation=OVERSIZE_RECORD)


def label(value: object) -> str:
    """A JSON value as a category."""
    return (str(value).lower() if isinstance(value, bool) else str(value))[:MAX_NAME]
