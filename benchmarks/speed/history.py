"""Time commands on a state directory's history, and on ten times as much."""

import resource
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import click

from benchmarks.markdown import print_table
from monitor.admin.backup import back_up
from monitor.history.query import Query
from monitor.history.rows import HOUR_MS
from monitor.history.search import search_totals
from monitor.history.sums import sum_past_days
from monitor.store import Store
from monitor.store.retention import history_bytes
from tests.servers.txmon import COMMAND

ROUNDS = 3


def commands(store: Store) -> list[list[str]]:
    """About the busiest account and table, which is the worst case, and about the median ones."""
    users, tables = (
        [it.values[field] for it in search_totals(store, Query(), [field]) if it.values[field]]
        for field in ("user", "table")
    )
    (incident,) = store.incidents(limit=1, worst_first=True)
    return [
        ["search"],
        ["search", f"table={tables[len(tables) // 2]}", "--by", "user"],
        ["search", f"table={tables[0]}", "--by", "user"],
        ["search", f"user={users[len(users) // 2]}", "--json"],
        ["search", f"user={users[0]}", "--by", "table"],
        ["search", "shape=*union*", "--by", "shape"],
        ["search", f"session={incident.session}"],
        ["search", "--by", "user"],
        ["search", "--by", "table"],
        ["search", "--by", "user,table"],
        ["incidents", "show", incident.id],
        ["audit"],
    ]


def repeat_history(path: Path, times: int) -> None:
    """Copy its hours into the time before them."""
    with closing(sqlite3.connect(path)) as database, database:
        first, last = database.execute("SELECT min(hour), max(hour) FROM hours").fetchone()
        for copy in range(1, times):
            values = {"first": first, "shift": copy * (last - first + 1)}
            for statement in (
                "INSERT INTO hours (hour, stored_at)"
                " SELECT hour - :shift, stored_at FROM hours WHERE hour >= :first",
                "INSERT INTO counts SELECT hour - :shift, origin, shape, count, rows, first, last"
                " FROM counts WHERE hour >= :first",
                f"INSERT INTO events SELECT NULL, time - :shift * {HOUR_MS}, origin, shape,"
                f" session, rows, duration_ms FROM events WHERE time >= :first * {HOUR_MS}",
            ):
                database.execute(statement, values)


def seconds(words: list[str], state: Path) -> str:
    """CPU time, start-up included. The best of a few runs."""
    best = float("inf")
    for _ in range(ROUNDS):
        began = _child_seconds()
        subprocess.run([*COMMAND, *words, "--state", str(state)], capture_output=True, check=True)
        best = min(best, _child_seconds() - began)
    return f"{best:.2f} s"


def _child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@click.command(help=__doc__)
@click.argument("state", type=click.Path(file_okay=False, exists=True, path_type=Path))
def main(state: Path) -> None:
    with Store(state) as store, tempfile.TemporaryDirectory() as scratch:
        with store.reading() as database:
            (events,) = database.execute("SELECT sum(count) FROM counts").fetchone()
            print(f"{events:,} events, {history_bytes(database) / events:.1f} MB a million.\n")
        repeat_history(back_up(store, Path(scratch)), 10)
        with Store(scratch) as longer:
            for it in (store, longer):
                sum_past_days(it)
        print_table(
            ["Command", "As it is", "Ten times as long"],
            (
                [f"`{' '.join(words)}`", seconds(words, state), seconds(words, Path(scratch))]
                for words in commands(store)
            ),
        )


if __name__ == "__main__":
    main()
