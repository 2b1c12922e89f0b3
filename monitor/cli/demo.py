"""`txmon demo`: a simulated shop's log, through the real pipeline."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from monitor.demo.story import Story
from monitor.demo.tour import Tour, say
from monitor.records.errors import TxmonError

HOST = "127.0.0.1"
NEXT_STEPS = {
    "demo --live": "keep going, with the status page and metrics",
    "demo --log shop.json": "keep the shop's log, and then",
    "scan shop.json --html report.html": "make a report of it, or of a log of your own",
}


@click.command("demo")
@click.option("--live", is_flag=True, help="Keep going, and serve the status page and metrics.")
@click.option(
    "--port", type=click.IntRange(1, 65535), default=9464, show_default=True, help="For --live."
)
@click.option(
    "--log",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Write the shop's log (about 50 MB) to this new file, to try `txmon scan` on.",
)
@click.option("--seed", default=1, show_default=True, help="Another number gives other traffic.")
def command(live: bool, port: int, log: Path | None, seed: int) -> None:
    """Watch txmon learn a simulated shop and explain its incidents.

    Needs no database and sends nothing. On a terminal it pauses so that you can read along.
    """
    if live:
        _require_free(port)
    with TemporaryDirectory(prefix="txmon-demo-") as scratch:
        log = _create(log or Path(scratch, "postgresql.json"))
        story = Story(time.time(), seed)
        tour = Tour(story, log)
        tour.play()
        if live:
            from monitor.demo.live import go_live  # the daemon is slow to import

            go_live(tour, story.shop, log, Path(scratch), f"{HOST}:{port}")
        else:
            _suggest()


def _require_free(port: int) -> None:
    """Better now than after the tour."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise TxmonError(f"Cannot listen on port {port}. Choose another with --port.") from None


def _create(log: Path) -> Path:
    try:
        log.touch(exist_ok=False)
    except FileExistsError:
        raise TxmonError(
            f"{log} exists, and --log writes a new file. To read a log, use `txmon scan {log}`."
        ) from None
    except OSError as error:
        raise TxmonError(f"Cannot write {log}: {error.strerror}.") from None
    return log


def _suggest() -> None:
    # `make demo` runs us from a virtual environment that is not on the PATH.
    installed = Path(sys.executable).with_name("txmon")
    on_path = shutil.which("txmon") or not installed.exists()
    program = "txmon" if on_path else min(str(installed), os.path.relpath(installed), key=len)
    say("\nTry next:")
    for arguments, purpose in NEXT_STEPS.items():
        say(f"  {program} {arguments:<{max(map(len, NEXT_STEPS))}}  # {purpose}")
