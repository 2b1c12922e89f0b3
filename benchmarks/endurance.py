"""Pipe hard or endless traffic through `txmon scan --state`, and end it with an intruder."""

import subprocess
from collections.abc import Iterator
from tempfile import TemporaryDirectory, TemporaryFile

import click
import msgspec

from benchmarks.logs.postgres import jsonlog
from benchmarks.markdown import print_table
from benchmarks.saas.calendar import DAY
from benchmarks.speed.meter import megabytes_of
from benchmarks.speed.workloads import BATCH, Workload, in_batches, repetitive, saas, word
from monitor.records.alert import Alert
from monitor.records.event import Event
from tests.servers.txmon import COMMAND

YEAR = 365 * DAY
CALM = 100_000  # ordinary events before the trouble starts
STAGES = (0.25, 0.5, 0.75, 1.0)


def wrong_times() -> Iterator[Event]:
    """The very first event, and one in a thousand after it, is ten years early or late."""
    for number, event in enumerate(repetitive()):
        if number % 1000 == 0:
            event.time += (10 * YEAR, -10 * YEAR)[number // 1000 % 2]
        yield event


def _every_other() -> Iterator[tuple[Event, str | None]]:
    """Ordinary traffic, with a name never used before for every second event."""
    for number, event in enumerate(repetitive()):
        yield event, word(number) if number >= CALM and number % 2 else None


def new_users() -> Iterator[Event]:
    for number, (event, name) in enumerate(_every_other()):
        if name:
            event.user, event.session = f"user_{name}", f"{int(event.time):x}.{number:x}"
        yield event


def guessed_users() -> Iterator[Event]:
    """Each name fails to log in, from an address of its own."""
    for number, event in enumerate(new_users()):
        if (event.user or "").startswith("user_"):
            event.kind, event.error = "login", "authentication"
            event.client = "100." + ".".join(map(str, number.to_bytes(3)))
        yield event


def new_shapes() -> Iterator[Event]:
    for event, name in _every_other():
        if name:
            event.shape = f"SELECT id, column_{name} FROM table_{name} WHERE id = ?"
        yield event


# Each with its length, and a well-known account for the intruder to use.
TRIALS: dict[str, tuple[Workload, int, str]] = {
    "timestamps ten years out": (wrong_times, 1_000_000, "app_b"),
    "a million users": (new_users, CALM + 2_000_000, "app_b"),
    "a million users and addresses that fail": (guessed_users, CALM + 2_000_000, "app_b"),
    "a million shapes and tables": (new_shapes, CALM + 2_000_000, "app_b"),
    "ten million events of saas": (saas, 10_000_000, "ingest"),
}


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--only", default="", help="Run only the trials whose name contains this.")
@click.option("--scale", default=1.0, help="Multiplies the length of each trial.")
def main(only: str, scale: float) -> None:
    rows = (
        (name, *_endure(workload, round(length * scale), victim))
        for name, (workload, length, victim) in TRIALS.items()
        if only in name
    )
    stages = "Peak MB at " + ", ".join(f"{stage:.0%}" for stage in STAGES)
    print_table(("Traffic", "Events", stages, "Alerts", "Intruder caught"), rows)


def _endure(workload: Workload, length: int, victim: str) -> tuple[object, ...]:
    with TemporaryDirectory() as state, TemporaryFile() as output:
        command = [*COMMAND, "scan", "--json", "--state", state, "-"]
        pipes = {"stdin": subprocess.PIPE, "stdout": output, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **pipes) as scan:
            peaks = []
            for events in in_batches(workload(), length):
                scan.stdin.write(jsonlog(events))
                peaks.append(megabytes_of(scan.pid, "VmHWM"))
            intrusion = _intrusion(events[-2].time + 1, victim)
            scan.stdin.write(jsonlog(intrusion))
        if scan.returncode:
            raise click.ClickException(f"txmon scan ended with status {scan.returncode}.")
        output.seek(0)
        alerts = msgspec.json.Decoder(Alert).decode_lines(output.read())
    notified = [
        alert for alert in alerts if alert.severity != "info" and alert.status != "resolved"
    ]
    is_caught = any(
        alert.user == victim and 0 <= alert.time.timestamp() - intrusion[0].time < 60
        for alert in notified
    )
    return (
        f"{length:,}",
        ", ".join(f"{peaks[int(stage * length - 1) // BATCH]:.0f}" for stage in STAGES),
        len(notified),
        "yes" if is_caught else "NO",
    )


def _intrusion(start: float, user: str) -> list[Event]:
    """A known account, from the internet with psql, reads the cards and drops a table."""
    who = (f"{int(start):x}.abc", None, user, "203.0.113.9", "psql", "shop")
    return [
        Event(start, "login", "db1", *who),
        Event(start + 5, "statement", "db1", *who, "SELECT", (), "SELECT * FROM cards", 900.0),
        Event(start + 9, "statement", "db1", *who, "DROP TABLE", (), "DROP TABLE orders", 40.0),
        # An alert waits a moment for more, so the log has to go on.
        Event(start + 45, "statement", "db1", *who, "SELECT", (), "SELECT ?", 0.1),
    ]


if __name__ == "__main__":
    main()
