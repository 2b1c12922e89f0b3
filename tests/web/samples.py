"""Made-up portraits and incidents, and the real HTTP server over them."""

import random
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Gauge

from monitor.records.alert import SEVERITIES, Alert, Evidence
from monitor.records.status import ChannelStatus, DaemonStatus
from monitor.records.summary import (
    AccountSummary,
    Aspect,
    ModelSummary,
    Period,
    Progress,
)
from monitor.web.feed import Feed
from monitor.web.server import WebServer
from monitor.web.settings import WebSettings

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
HOURS = 168


def incident(number, server="db-0", **fields):
    started = datetime.fromtimestamp(START + HOURS * 3600 - 600 * (number + 1), UTC)
    user = f"user-{number % 7}"
    usual = {
        "id": f"{number:06x}",
        "time": started,
        "started": started,
        "status": "resolved" if number > 2 else "open",
        "severity": SEVERITIES[::-1][number % 3],
        "title": f"{user} read a table that it never reads, from a new network",
        "server": server,
        "user": user,
        "client": "192.0.2.7",
        "tables": ("cards",),
        "shape": "SELECT * FROM cards",
        "score": 7.5,
        "reasons": ("from 192.0.2.7 (usually 10.0.1.0/24)", "41,200 rows (usually under 30)"),
        "evidence": (
            Evidence("rows", 41200.0, 30.0, "rows"),
            Evidence("network", "192.0.2.0/24", "10.0.1.0/24"),
            Evidence("table", "cards"),
        ),
        "scope": (f"{user} reading cards",),
    }
    return Alert(**usual | fields)


def portrait(server="db-0", accounts=7, text=None):
    """`text`, if given, stands wherever a log's text can."""
    rng = random.Random(server)

    def habits(number):
        return AccountSummary(
            account=text or f"user-{number}",
            events=10_000 // (number + 1),
            first_time=START,
            last_time=START + HOURS * 3600,
            exploratory=number == 1,
            hours=tuple(rng.random() for _ in range(24)),
            networks={text or "10.0.1.0/24": 9, "10.0.2.0/24": 1},
            applications={text or "gunicorn": 1},
            tables={text or f"{server}_table_{n}": 20 - n for n in range(20)},
            shapes={text or f"SELECT a, b FROM table_{n} WHERE id = ?": 20 - n for n in range(20)},
        )

    progress = Progress(
        server=server,
        events=123_456,
        first_time=START,
        last_time=START + HOURS * 3600,
        aspects=(Aspect("shape", 1, ""), Aspect("hour", 0.4, "3 more days")),
        accounts=accounts,
        cells=200,
        refits=3,
        refitted_at=START,
        score_counts=(),
        score_sum=0,
        open_incidents={"critical": 1, "warning": 1} if server == "db-0" else {},
        suppressed={},
        wrong_times=0,
        partial=False,
    )
    return ModelSummary(
        progress=progress,
        habits=tuple(map(habits, range(accounts))),
        timeline=tuple(
            Period(START + n * 3600, 3600, rng.randint(0, 900), rng.expovariate(1))
            for n in range(HOURS)
        ),
    )


@contextmanager
def serving(portraits=(), incidents=(), settings=None, **condition):
    """Yield the page's URL. `condition` overrides the vitals of a healthy daemon."""

    def vitals():
        healthy = {
            "started_at": time.time() - 7200,
            "cycled_at": time.time(),
            "ready": True,
            "servers": tuple(each.progress for each in portraits),
            "channels": (ChannelStatus(name="on-call", delivered=3),),
        }
        return DaemonStatus(**healthy | condition)

    feed = Feed(
        vitals=vitals,
        portrait={each.progress.server: each for each in portraits}.get,
        incidents=lambda server, limit: [a for a in incidents if server in (None, a.server)][
            :limit
        ],
        incident={alert.id: alert for alert in incidents}.get,
    )
    registry = CollectorRegistry()
    Gauge("sample", "A metric.", registry=registry).set(7)
    with WebServer(settings or WebSettings(listen="127.0.0.1:0"), feed, registry) as server:
        yield f"http://127.0.0.1:{server.address.rpartition(':')[2]}/"
