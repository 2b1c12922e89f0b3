"""History as lines for a terminal. They hold log text, so escape them before printing."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby

from monitor.history.rows import HistoryRow
from monitor.history.search import Total
from monitor.history.triage import ConnectionHistory, IncidentDetails
from monitor.text.words import plural, span

MAX_PADDING = 40
SLOW_MS = 100  # a shorter duration is not shown

# An ORM's five or more plain columns, which would push the filter off the screen.
_COLUMN_LIST = re.compile(r'(?<=select )(?:[\w."`]+, ?){4,}[\w."`]+(?= from )', re.IGNORECASE)


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Columns that are empty throughout are left out, and numbers stand to the right."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    widths = [min(max(map(len, column)), MAX_PADDING) for column in columns]
    aligns = [">" if column[0] in ("COUNT", "ROWS") else "<" for column in columns]
    for cells in zip(*columns, strict=True):
        padded = zip(cells, aligns, widths, strict=True)
        yield "  ".join(f"{cell:{align}{width}}" for cell, align, width in padded)


def format_rows(rows: Sequence[HistoryRow]) -> Iterator[str]:
    several_servers = len({row.server for row in rows}) > 1
    header = ("TIME (UTC)", "SERVER", "USER", "CLIENT", "APPLICATION", "SESSION", "COUNT", "ROWS")
    cells = [
        (
            _time(row.time),
            row.server if several_servers else "",
            *(it or "" for it in (row.user, row.client, row.application, row.session)),
            _number(row.count),
            _number(row.rows),
            _statement(row),
        )
        for row in rows
    ]
    return format_table((*header, "STATEMENT"), cells)


def format_totals(totals: Sequence[Total], fields: Sequence[str]) -> Iterator[str]:
    header = ("COUNT", "ROWS", "FIRST (UTC)", "LAST (UTC)", *map(str.upper, fields))
    cells = [
        (
            *(_number(it.count), _number(it.rows), _time(it.time), _time(it.last_time)),
            *(it.values[field] or "-" for field in fields),
        )
        for it in totals
    ]
    return format_table(header, cells)


def format_details(details: IncidentDetails, statements: Sequence[str]) -> Iterator[str]:
    """`statements` are the alert's own, which every worker has."""
    recorded = {row.shape for row in details.activity}
    others = [it for it in statements if it not in recorded]
    if details.activity or others:
        yield from ("", "Statements, counting only those that were flagged")
        yield from (f"  {line}" for line in (*format_rows(details.activity), *others))
    flagged = {(row.text, row.error) for row in details.activity}
    for connection in details.connections:
        yield from ("", _heading(connection))
        for key, run in groupby(connection.events, key=lambda it: (it.text, it.error)):
            rows = list(run)
            mark, text = ">" if key in flagged else " ", _COLUMN_LIST.sub("…", _statement(rows[0]))
            yield f"  {mark} {_time(rows[0].time)}  {text}{_outcome(rows)}"
        if connection.more:
            since = f"{connection.events[-1].time:%Y-%m-%dT%H:%M:%S}"
            yield f"    and more: txmon search --events --since {since}"
    if details.next_steps:
        yield from ("", "What to check next")
    for step in details.next_steps:
        yield from (f"  {step.question}", f"    {step.command}")


def _heading(it: ConnectionHistory) -> str:
    parts = (("", it.session), ("of ", it.user), ("from ", it.client), ("with ", it.application))
    return " ".join(["Connection", *(word + value for word, value in parts if value)])


def _outcome(run: Sequence[HistoryRow]) -> str:
    parts = [f"{len(run)} times"] if len(run) > 1 else []
    if rows := [it.rows for it in run if it.rows is not None]:
        parts.append(plural(sum(rows), "row"))
    if (slowest := max(it.duration_ms or 0 for it in run)) >= SLOW_MS:
        parts.append(span(slowest / 1000))
    return f"  ({', '.join(parts)})" if parts else ""


def _statement(row: HistoryRow) -> str:
    return f"[failed: {row.error}] {row.text}" if row.error else row.text


def _time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def _number(number: int | None) -> str:
    return "" if number is None else f"{number:,}"
