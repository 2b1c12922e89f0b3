"""Ways of putting lines through a Reader."""

import json
from types import SimpleNamespace

from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.records.batch import Batch


def as_lines(log):
    if isinstance(log, str):
        return log.strip("\n").encode().split(b"\n")
    return [line if isinstance(line, bytes) else json.dumps(line).encode() for line in log]


def batch_of(lines, start=0, stop=None, keys=None):
    """Lines of a file, or with `keys` messages of a topic."""
    whole = Batch("logs/0" if keys else "test.log", lines, range(1, len(lines) + 1), keys)
    return whole.part(start, stop)


def read(log, size=1000, keys=None, **settings):
    lines = as_lines(log)
    reader = Reader(FormatSettings(**settings), settings.get("server", "default"))
    events = []
    for start in range(0, len(lines), size):
        events += reader.read(batch_of(lines, start, start + size, keys))
    events += reader.finish()
    return SimpleNamespace(
        events=events,
        stats=reader.stats,
        diagnosis=reader.diagnosis(),
        blind_spots=reader.blind_spots(),
    )


def read_with_restarts(log, keys=None, **settings):
    """Saves and restores after every record, replaying as a source must. Also gives each state."""
    lines = as_lines(log)
    reader = Reader(FormatSettings(**settings), "default")
    events, snapshots = [], []
    for index in range(len(lines)):
        start = (reader.held_from or index + 1) - 1
        snapshots.append(reader.snapshot())
        reader = Reader(FormatSettings(**settings), "default", snapshots[-1])
        events += reader.read(batch_of(lines, start, index + 1, keys))
    return events + reader.finish(), snapshots
