"""Guesses a mapping from a sample of records. It repeats their names and none of their values."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import ip_address
from itertools import islice
from typing import Any

import msgspec
import yaml

from monitor.formats.jsonstream import JsonStream
from monitor.formats.mapped.names import flatten
from monitor.formats.mapped.numbers import NumberParser
from monitor.formats.mapped.times import TimeParser
from monitor.formats.parser import Context
from monitor.formats.settings import FormatSettings
from monitor.formats.timestamps import TimestampParser, UnknownZoneError
from monitor.records.batch import Batch
from monitor.records.event import Event
from monitor.spreadsheet.cells import AmbiguousError, is_missing
from monitor.spreadsheet.layout import find_header, find_separator, is_filler
from monitor.spreadsheet.times import hour_of_day

MAX_COLUMNS = 200
MAX_PROPOSED = 8

Columns = dict[str, list[str]]

_TIME_NAME = re.compile(r"(?i:time|date|stamp|when|created|(?:\b|_)(?:ts|t|at)$)|[a-z]At$")
_IDENTIFIER = re.compile(r"(?i:(?:\b|_)(?:p?id|no|nr|number|key|uuid|port|zip))$|[a-z]I[dD]$")
# The values of mapped fields reach alerts and saved state, so these are never suggested.
_SECRET_NAME = re.compile(
    r"(?i)passw|pwd|secret|token|api.?key|(?:card|cc).?(?:num|no)|(?:\b|_)(?:pan|pin|cvv|ssn|iban)$"
)
_CARD_NUMBER = re.compile(r"[2-6](?:[ -]?\d){14,15}")
# For each key of the mapping, the names that suggest it, likeliest first.
_ROLES = {
    "actor": ("user|login|principal|actor", "account|customer|employee|operator|owner|sender|card"),
    "client": ("(?:client|remote|source|src).?(?:ip|addr|host)", r"(?:\b|_)ip(?:\b|_)"),
    "sql": (r"(?:sql|query|statement|command).?text|(?:\b|_)(?:sql|query|statement)$",),
    "application": ("application|app.?name|program",),
    "database": (r"database.?name|(?:\b|_)(?:database|db|dbname)$",),
}
_SQL = re.compile(r"(?i)\s*(?:select|insert|update|delete|with|create|alter|drop|set|begin)\b")


def propose(records: Sequence[bytes]) -> str | None:
    """None if the records are not a table of any kind."""
    if any(b"\0" in record for record in records):  # binary, or UTF-16
        return None
    mapping: dict[str, Any] = {}
    columns = _json_columns(records) or _csv_columns(records, mapping)
    if len(columns) < 2:
        return None
    columns = {name: cells for name, all_cells in columns.items() if (cells := _filled(all_cells))}
    time = _time_fields(columns)
    if not time:
        return None if "columns" in mapping else _NO_TIME
    mapping = {"time": time if len(time) > 1 else time[0]} | _roles(columns, time) | mapping
    lines = yaml.safe_dump(mapping, sort_keys=False, default_flow_style=None, width=1000)
    return (
        "These records need a field mapping. Check this guess, save it as monitor.yml, and add "
        "`--config monitor.yml` (see docs/mapping.md):\n\n"
        "sources:\n  - type: file\n    path: records.log  # only `txmon run` uses this\n"
        "    mapping:\n" + "\n".join(f"      {line}" for line in lines.splitlines())
    )


_NO_TIME = (
    "These records are in no known format, and a field mapping needs a field that holds their "
    "time (see docs/mapping.md). For a table with no times, use `txmon outliers`."
)


def _roles(columns: Columns, taken: list[str]) -> dict[str, Any]:
    free = {
        name: cells
        for name, cells in columns.items()
        if name not in taken and not _is_secret(name, cells)
    }
    roles: dict[str, Any] = {}
    for role, patterns in _ROLES.items():
        names = [name for pattern in patterns for name in free if re.search(pattern, name, re.I)]
        if role == "client":
            names += [name for name, cells in free.items() if _mostly(ip_address, cells)]
        elif role == "sql":
            names += [name for name, cells in free.items() if _mostly(_SQL.match, cells)]
        if names:
            roles[role] = names[0]
            del free[names[0]]
    free = {
        name: cells
        for name, cells in free.items()
        if not (_TIME_NAME.search(name) and _mostly(_is_time, cells))
    }
    numeric = [
        name
        for name, cells in free.items()
        if not _IDENTIFIER.search(name) and _mostly(_is_number, cells)
    ]
    categorical = [
        name
        for name, cells in free.items()
        if name not in numeric and _repeats(name, cells) and max(map(len, cells)) <= 60
    ]
    return roles | {"categorical": categorical[:MAX_PROPOSED], "numeric": numeric[:MAX_PROPOSED]}


def _is_secret(name: str, cells: list[str]) -> bool:
    return bool(_SECRET_NAME.search(name)) or _mostly(_CARD_NUMBER.fullmatch, cells)


def _repeats(name: str, cells: list[str]) -> bool:
    """A short sample cannot show it, so there the name decides."""
    return 2 * len(set(cells)) <= len(cells) if len(cells) >= 20 else not _IDENTIFIER.search(name)


def _time_fields(columns: Columns) -> list[str]:
    times = [name for name, cells in columns.items() if _mostly(_is_time, cells)]
    named = [name for name in times if _TIME_NAME.search(name)]
    spelled = [name for name in times if not _mostly(_is_number, columns[name])]
    timed = [name for name in spelled if ":" in columns[name][0]]
    best = ([name for name in named if name in timed] or timed or named or spelled)[:1]
    if best and best[0] in spelled and best[0] not in timed:
        clocks = (n for n, cells in columns.items() if _mostly(_is_clock, cells))
        best += islice(clocks, 1)
    return best


def _is_time(cell: str) -> bool:
    with suppress(AmbiguousError, UnknownZoneError):
        TimeParser(TimestampParser(), None, None).seconds(cell)
    return True


def _is_clock(cell: str) -> bool:
    return hour_of_day(cell) is not None


def _is_number(cell: str) -> bool:
    return NumberParser(None).parse(cell) is not None


def _mostly(test: Callable[[str], object], cells: list[str]) -> bool:
    passed = 0
    for cell in cells[:50]:
        with suppress(ValueError):
            passed += bool(test(cell[:200]))
    return passed > 0.7 * len(cells[:50])


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if not is_missing(cell[:20])]


class _Sampler(JsonStream):
    def __init__(self) -> None:
        super().__init__(Context(FormatSettings(), ""))
        self.columns: Columns = {}

    def parse(self, text: bytes, position: int) -> list[Event]:
        record = msgspec.json.decode(text, type=dict[str, Any])
        for path, value in islice(flatten(record), MAX_COLUMNS):
            if path in self.columns or len(self.columns) < MAX_COLUMNS:
                self.columns.setdefault(path, []).append(str(value))
        return []


def _json_columns(records: Sequence[bytes]) -> Columns:
    sampler = _Sampler()
    sampler.read(Batch("", list(records), range(len(records))))
    return sampler.columns


def _csv_columns(records: Sequence[bytes], mapping: dict[str, Any]) -> Columns:
    """Adds `columns` to the mapping if there is no header."""
    lines = (
        b"\n".join(record[:20_000] for record in records).decode(errors="replace").splitlines(True)
    )
    try:
        reader = csv.reader(lines, delimiter=find_separator(lines), skipinitialspace=True)
        rows = [row for row in reader if not is_filler(row)]
    except csv.Error:
        return {}
    if len(rows) < 2 or max(map(len, rows)) > MAX_COLUMNS:
        return {}
    header, start = find_header(rows)
    names = [name.strip() for name in rows[header]] if header is not None else []
    if header is None:
        names = mapping["columns"] = [f"column{n}" for n in range(1, len(rows[-1]) + 1)]
    body = [row for row in rows[start:] if len(row) == len(names)]
    if 2 * len(body) <= len(rows) - start:
        return {}
    return {name: [row[at] for row in body] for at, name in enumerate(names) if name}
