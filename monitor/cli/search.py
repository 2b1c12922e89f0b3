"""`txmon search`: who did what."""

import sys
from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path

import click
from msgspec import json

from monitor.cli.history_options import period_options, print_lines
from monitor.cli.options import config_option, state_directory, state_option
from monitor.history.gaps import describe_gaps
from monitor.history.query import Query, parse_query
from monitor.history.search import search, search_events, search_totals
from monitor.history.text import format_rows, format_totals
from monitor.policies.schedule import parse_zone
from monitor.store import Store
from monitor.text.times import parse_period

DEFAULT_LIMIT = 200
LINES_A_WRITE = 1000


@click.command("search")
@click.argument("terms", nargs=-1, metavar="[FIELD=PATTERN]...")
@period_options
@click.option("--by", metavar="FIELD,...", help="Totals for each value of these fields.")
@click.option("--events", is_flag=True, help="Single events, where they were kept.")
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    help=f"The latest so many lines.  [default: {DEFAULT_LIMIT}; all with --json]",
)
@click.option("--json", "as_json", is_flag=True, help="One JSON line for each row.")
@config_option
@state_option
def command(
    terms: tuple[str, ...],
    since: str | None,
    until: str | None,
    timezone: str,
    by: str | None,
    events: bool,
    limit: int | None,
    as_json: bool,
    config_path: Path | None,
    state: Path | None,
) -> None:
    """Search the history: a line for each hour, account, origin and statement.

    The fields are server, database, user, client, application, table, operation, risk, shape,
    kind, error and session. A pattern may hold * and ?, or for a client be a CIDR block. Counts
    are exact for whole hours.

    \b
      txmon search table=cards --since 7d --by user
      txmon search user=ann --since yesterday --until today
      txmon search 'shape=*pg_sleep*' --by shape
    """
    query = parse_query(terms, *parse_period(since, until, parse_zone(timezone)))
    events = events or "session" in query.patterns
    if events and by:
        raise click.UsageError("--by totals the hourly counts, so not with --events or a session.")
    limit = limit or (None if as_json else DEFAULT_LIMIT)
    with Store(state_directory(config_path, state)) as store:
        if by:
            _print_totals(store, query, by.lower().replace(",", " ").split(), limit, as_json)
        else:
            _print_rows(store, query, events, limit, as_json)
        print_lines(describe_gaps(store, query), err=True)


def _print_rows(store: Store, query: Query, events: bool, limit: int | None, as_json: bool) -> None:
    find = search_events if events else search
    with closing(find(store, query, newest_first=limit is not None)) as found:
        if limit is None:
            _print_json(found)
            return
        rows = list(islice(found, limit + 1))
    latest = rows[:limit][::-1]
    _print_json(latest) if as_json else print_lines(format_rows(latest))
    _note_length(len(rows), limit, "These are the latest. Narrow it, total it with --by, or")


def _print_totals(
    store: Store, query: Query, fields: list[str], limit: int | None, as_json: bool
) -> None:
    totals = search_totals(store, query, fields)
    if as_json:
        _print_json(it.as_record() for it in totals[:limit])
    else:
        print_lines(format_totals(totals[:limit], fields))
    _note_length(len(totals), limit, "These are the largest. Narrow it, or")


def _print_json(records: Iterable[object]) -> None:
    records, encode = iter(records), json.Encoder().encode_lines
    while lines := encode(islice(records, LINES_A_WRITE)):
        sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def _note_length(found: int, limit: int | None, advice: str) -> None:
    if not found:
        click.echo("Nothing matches.", err=True)
    elif limit and found > limit:
        click.echo(f"There are more than {limit:,} lines. {advice} raise --limit.", err=True)
