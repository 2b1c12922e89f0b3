"""`txmon search`: who did what."""

from pathlib import Path
from typing import Any

import click

from monitor.cli.connection import Api, connect, connection_options, iso_period
from monitor.cli.options import period_options
from monitor.cli.output import print_json_lines, print_lines, print_notes
from monitor.history.query import parse_query
from monitor.history.text import format_rows, format_totals
from monitor.web.api import operations, records

DEFAULT_LIMIT = 200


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
@connection_options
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
    url: str | None,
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
    patterns = parse_query(terms).patterns
    if by and (events or "session" in patterns):
        raise click.UsageError("--by totals the hourly counts, so not with --events or a session.")
    start, end = iso_period(since, until, timezone)
    fields: dict[str, Any] = {**patterns, "since": start, "until": end}
    with connect(config_path, state, url) as api:
        limit = limit or (None if as_json else DEFAULT_LIMIT)
        if by:
            names = tuple(by.lower().replace(",", " ").split())
            totals = records.TotalsQuery(by=names, limit=limit or api.max_limit, **fields)
            _print_totals(api, totals, as_json)
        elif limit:
            latest = records.SearchQuery(events=events, order="newest", limit=limit, **fields)
            _print_latest(api, latest, as_json)
        else:
            query = records.SearchQuery(events=events, limit=1, **fields)
            print_json_lines(api.all_rows(query))
            print_notes(api.call(operations.search_history, query).gaps)


def _print_latest(api: Api, query: records.SearchQuery, as_json: bool) -> None:
    found = api.call(operations.search_history, query)
    rows = found.rows[::-1]
    if as_json:
        print_json_lines(rows)
    else:
        print_lines(format_rows(rows))
    _note_length(len(rows), found.more, "These are the latest. Narrow it, total it with --by, or")
    print_notes(found.gaps)


def _print_totals(api: Api, query: records.TotalsQuery, as_json: bool) -> None:
    found = api.call(operations.total_history, query)
    if as_json:
        print_json_lines(it.as_record() for it in found.totals)
    else:
        print_lines(format_totals(found.totals, query.by))
    _note_length(len(found.totals), found.more, "These are the largest. Narrow it, or")
    print_notes(found.gaps)


def _note_length(shown: int, more: bool, advice: str) -> None:
    if not shown:
        click.echo("Nothing matches.", err=True)
    elif more:
        click.echo(f"There are more than {shown:,} lines. {advice} raise --limit.", err=True)
