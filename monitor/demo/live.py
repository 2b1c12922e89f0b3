"""After the tour: the simulation goes on in real time, and the real daemon follows its log."""

import signal
import threading
import time
from itertools import chain, cycle, repeat
from pathlib import Path

import yaml

from monitor.admin.audit_log import local_author
from monitor.config import Config, load_config
from monitor.daemon import service
from monitor.demo.shop import Shop
from monitor.demo.story import SERVER
from monitor.demo.tour import Tour, append, narrate, say
from monitor.demo.troubles import TROUBLES
from monitor.web.tokens import ensure_token, login_link

WRITE_SECONDS = 0.5
FIRST_TROUBLE_SECONDS = 5
FIRST_ROUND_SECONDS = 120  # between troubles: longer than any of them lasts
LATER_SECONDS = 1800  # much sooner, and a repeat would only join its incident, which is still open


def go_live(tour: Tour, shop: Shop, log: Path, directory: Path, listen: str) -> None:
    """Returns when signalled. The config and the state go in `directory`."""
    config_file = directory / "monitor.yml"
    sections = {
        "sources": [{"type": "file", "path": str(log.absolute()), "server": SERVER}],
        "state_directory": str(directory / "state"),
        "web": {"listen": listen},
        "logging": {"level": "warning"},
    }
    config_file.write_text(yaml.safe_dump(sections), encoding="utf-8")
    config = load_config(config_file)
    tour.read(shop.log_until(time.time()))
    tour.save(config.state_directory)
    token = ensure_token(Path(config.state_directory))
    link = login_link(f"http://{listen}/", token, local_author())

    say("\nThe shop now runs in real time, with new trouble now and then. Ctrl-C stops it.")
    say(f"  Status page  {link}", bold=True)
    say(f"  Metrics      {config.web.page_url}metrics")
    say(f"  For `txmon incidents` and `txmon accept`:  export TXMON_CONFIG={config_file}\n")

    def hang_up() -> Config:
        """To the daemon SIGHUP means reload, but a demo should end with its terminal."""
        signal.raise_signal(signal.SIGTERM)
        return config

    closing = threading.Event()
    trading = threading.Thread(target=_trade, args=(shop, log, closing), name="shop")
    trading.start()
    try:
        service.run(config, reread=hang_up)
    finally:
        closing.set()
        trading.join()


def _trade(shop: Shop, log: Path, closing: threading.Event) -> None:
    troubles = cycle(TROUBLES)
    gaps = chain(repeat(FIRST_ROUND_SECONDS, len(TROUBLES) - 1), repeat(LATER_SECONDS))
    trouble_at = time.time() + FIRST_TROUBLE_SECONDS
    while not closing.wait(WRITE_SECONDS):
        now = time.time()
        if now >= trouble_at:
            trouble, trouble_at = next(troubles), now + next(gaps)
            narrate(now, f"{trouble.caption}\n")
            trouble.start(shop, now)
        append(log, shop.log_until(now))
