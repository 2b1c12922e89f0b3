"""A file's last line, when no line feed ends it: it may be whole, or only half written."""

import msgspec

from monitor.formats.catalogue import parser_for, recognise
from monitor.formats.jsonlines import UNREADABLE
from monitor.records.analysis import Analysis, incomplete
from monitor.records.event import Event
from monitor.sql import CUT

INCOMPLETE_NOTE = (
    "No line feed ends a file's last statement, so it may have lost a WHERE, and was not taken to "
    "touch every row. If the file is complete, add a line feed."
)


def is_whole(line: bytes, format_name: str | None) -> bool:
    """Whether the line itself shows that its record ends here."""
    name = format_name or recognise(line)
    return _is_json_object(line) or bool(name and parser_for(name).ends_record(line))


def _is_json_object(line: bytes) -> bool:
    try:
        msgspec.json.decode(line.rstrip(b","), type=dict[str, msgspec.Raw])
    except UNREADABLE:
        return False
    return not line[:1].isspace()  # or it is part of a larger one


def may_lack_filter(analysis: Analysis) -> bool:
    """Whether SQL seems to take every row, as it would had it lost its end."""
    return not all(access.filtered for access in analysis.accesses)


def mark_incomplete(event: Event) -> None:
    """Marks a statement that may be cut, if taking it for whole would make it look worse."""
    if event.shape and may_lack_filter(event.analysis):
        event.shape += f" {CUT}"
        event.analysis = incomplete(event.analysis)
