"""Made-up summaries and incidents, and the real HTTP server over them."""

import random
import threading
import time
from datetime import UTC, datetime

import httpx
from prometheus_client import CollectorRegistry, Gauge

from monitor.history.recorder import Recorder
from monitor.records.alert import SEVERITIES, Alert, Evidence, Measure
from monitor.records.event import Event
from monitor.records.status import ChannelStatus, DaemonStatus
from monitor.records.summary import AccountSummary, Aspect, ModelSummary, Period, Progress
from monitor.store import Changes, Store
from monitor.web.backend import Backend
from monitor.web.server import WebServer
from monitor.web.tokens import login_link, read_token

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
HOURS = 168
USUAL_SHAPE = "SELECT * FROM cards WHERE id = ?"
MARKUP = "\"'></title></svg></select></script><img src=x onerror=alert(1)><blink>&amp;{{7*7}}"


def incident(number, server="db-0", **fields):
    started = datetime.fromtimestamp(START + HOURS * 3600 - 600 * (number + 1), UTC)
    user = f"user-{number % 7}"
    usual = {
        "id": f"{number:06x}beef",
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
        "window_seconds": 3600.0,
        "measures": (Measure("rows read", 41200, 300, 900, 2000), Measure("statements", 8, 9, 40)),
        "scope": (f"{user} reading cards",),
    }
    return Alert(**usual | fields)


def summary(server="db-0", accounts=7, text=None):
    """`text`, if given, stands wherever a log's text can."""
    rng = random.Random(server)

    def habits(number):
        return AccountSummary(
            account=text or f"user-{number}",
            events=10_000 // (number + 1),
            first_time=START,
            last_time=START + HOURS * 3600,
            exploratory=number == 1,
            hours=(482, 3559, *(rng.randint(0, 3000) for _ in range(22))),
            networks={text or "10.0.1.0/24": 9, "10.0.2.0/24": 1},
            applications={text or "gunicorn": 1},
            tables={text or f"{server}_table_{n}": 20 - n for n in range(20)},
            totals={"tables": 57},
            peers=(text or "user-9",),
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
        open_incidents={},
        suppressed={},
        wrong_times=0,
        partial=False,
    )
    return ModelSummary(
        progress=progress,
        accounts=tuple(map(habits, range(accounts))),
        timeline=tuple(
            Period(START + n * 3600, 3600, rng.randint(0, 900), rng.expovariate(1))
            for n in range(HOURS)
        ),
    )


class Daemon:
    """The real HTTP server and store, around a status that the test controls."""

    def __init__(self, directory, summaries, settings, status, policies):
        self.status = status
        self.busy = threading.Lock()  # while a test holds it, no summary can be had
        self._summaries = {it.progress.server: it for it in summaries}
        self.store = Store(directory, owner=True)
        registry = CollectorRegistry()
        Gauge("sample", "A metric.", registry=registry).set(7)
        backend = Backend(
            store=self.store,
            status=self._status,
            summary=self._summary,
            policies=lambda: policies,
        )
        self.server = WebServer(settings, backend, registry)

    def _summary(self, server):
        with self.busy:
            return self._summaries.get(server)

    def _status(self):
        healthy = {
            "started_at": time.time() - 7200,
            "cycled_at": time.time(),
            "ready": True,
            "servers": tuple(it.progress for it in self._summaries.values()),
            "channels": (ChannelStatus(name="on-call", delivered=3),),
        }
        return DaemonStatus(**healthy | self.status)

    def add(self, *incidents):
        self.store.write(Changes(incidents={it.id: it for it in incidents}))

    def record(self, alert, text=None):
        """A day of the account's traffic, another account's, and the incident's own connection."""
        began = alert.started.timestamp()
        origin = {"server": alert.server, "user": alert.user, "client": alert.client}
        origin |= {"kind": "statement", "application": text or "psql", "tables": alert.tables}
        usual = [
            Event(began - 3600 * n, **origin | {"user": user}, shape=text or USUAL_SHAPE, rows=1)
            for n in range(24, 0, -1)
            for user in (alert.user, text or "billing")
        ]
        session = [
            Event(began + second, **origin, session=text or "65f1c0de.1a2b", shape=shape, rows=rows)
            for second, shape, rows in (
                (-5, text or "SELECT version()", 1),
                (0, alert.shape, 41200),
            )
        ]
        recorder = Recorder()
        recorder.record(usual + session, 0, is_person=lambda user: False)
        recorder.add_evidence([(alert.id, session[-1])])
        self.store.write(Changes(history=[recorder.take_batch()]))

    def stop(self):
        self.server.__exit__()

    @property
    def url(self):
        return f"http://{self.server.address}/"

    @property
    def token(self):
        return read_token(self.store.directory)

    @property
    def login_link(self):
        return login_link(self.url, self.token, "ann")

    def request(self, method, path, **options):
        """As a stranger, unless the options hold credentials."""
        return httpx.request(
            method, self.url + path, trust_env=False, timeout=60, verify=False, **options
        )

    def call(self, method, path, headers=(), **options):
        """With the token."""
        headers = {"Authorization": f"Bearer {self.token}", **dict(headers)}
        return self.request(method, path, headers=headers, **options)
