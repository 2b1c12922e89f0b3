"""Time each path through txmon. Each of SITES is a folder with a postgresql.json.zst.

The first must be labelled, and hold its log in all three formats.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import outlier_speed
from benchmarks.markdown import print_table
from benchmarks.speed import backlog, checkpoints, fleet, model, reading, scaling
from benchmarks.speed.meter import command_cost, cost_so_far, short_log, watching
from benchmarks.speed.sites import against_decoding
from benchmarks.speed.topics import CLIENTS, Topics, rates
from tests.servers.kafka import kafka
from tests.servers.txmon import COMMAND

PARTS = (
    "start-up", "peers", "sites", "backlog", "formats", "files", "kafka", "detector", "numeric",
    "checkpoints", "fleet",
)  # fmt: skip
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("sites", nargs=-1, type=FOLDER)
@click.option("--baseline", type=click.Path(path_type=Path), help="Another release's `txmon`.")
@click.option("--tables", type=FOLDER, help="Holds cover.npz, for the numeric detector.")
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, help="May be repeated.")
@click.option("--events", default=25_000, help="The size called 1x.")
def main(
    sites: tuple[Path, ...],
    baseline: Path | None,
    tables: Path | None,
    parts: tuple[str, ...],
    events: int,
) -> None:
    with TemporaryDirectory() as folder:
        for part in parts or PARTS:
            print(f"### {part}\n", flush=True)
            began = time.monotonic()
            _measure(part, sites, baseline, tables, events, Path(folder))
            click.echo(f"That took {time.monotonic() - began:.0f} s.\n", err=True)


def _measure(
    part: str,
    sites: tuple[Path, ...],
    baseline: Path | None,
    tables: Path | None,
    events: int,
    scratch: Path,
) -> None:
    site = sites[0] if sites else None
    match part:
        case "start-up":
            _start_up(scratch)
        case "peers" if site:
            reading.peers(site, scratch)
        case "peers":
            print("Name a site's folder to measure this.\n")
        case "sites":
            against_decoding(sites, scratch)
        case "backlog":
            backlog.backlogs(sites, baseline, events, scratch)
        case "formats":
            reading.formats(events, scratch)
        case "files":
            scaling.from_files(events, scratch)
        case "kafka":
            _kafka(site, events, scratch)
        case "detector":
            model.detector(events)
        case "numeric":
            outlier_speed.stream(tables)
        case "checkpoints":
            checkpoints.checkpoints(events, scratch)
        case "fleet":
            fleet.fleet(events // 5, scratch)


def _kafka(site: Path | None, events: int, scratch: Path) -> None:
    with kafka() as broker:
        if site:
            log = reading.unpack(site / "postgresql.json.zst", scratch)
            rates(Topics(broker), log, CLIENTS, rounds=1)
        scaling.from_kafka(Topics(broker), events, scratch)


def _start_up(scratch: Path) -> None:
    with watching({"type": "file", "path": str(scratch / "*.log")}) as running:
        ready = cost_so_far(running)
    costs = {
        "`txmon --help`": command_cost(*COMMAND, "--help"),
        "`txmon scan`, 50 events": command_cost(*COMMAND, "scan", short_log(scratch, 50)),
        "`txmon run`, until ready": ready,
    }
    rows = ((name, f"{cost.seconds:.2f}", round(cost.megabytes)) for name, cost in costs.items())
    print_table(("Command", "CPU seconds", "Peak MB"), rows)


if __name__ == "__main__":
    main()
