"""python -m benchmarks.holdout FOLDER [--seed N]"""

from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from benchmarks.holdout import changes, incidents, ordinary
from benchmarks.holdout.site import Site


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", default=1, show_default=True, help="The same seed gives the same log.")
def main(folder: Path, seed: int) -> None:
    """Write 14 days of invented PostgreSQL log, and its model-labelled incidents, to FOLDER."""
    start = datetime(2026, 10, 7, tzinfo=ZoneInfo("Asia/Kolkata"))  # a Wednesday
    site = Site("utility", "grid", start, audit=True, seed=seed)
    pools = ordinary.plan(site)
    changes.plan(site, pools)
    incidents.plan_abuse(site, pools)
    incidents.plan_accidents(site)
    site.write(folder)


main()
