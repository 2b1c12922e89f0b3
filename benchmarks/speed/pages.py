"""Times each view and API call over a month of history, and over ten times that.

python -m benchmarks.speed.pages
"""

import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from prometheus_client import CollectorRegistry
from werkzeug.test import Client

from benchmarks.markdown import print_table
from monitor.detector import Detector
from monitor.history.recorder import Recorder
from monitor.history.sums import sum_past_days
from monitor.policies.settings import DetectionSettings
from monitor.records.alert import SEVERITIES, Alert
from monitor.records.event import Event
from monitor.records.status import DaemonStatus
from monitor.records.summary import ModelSummary
from monitor.store import Changes, Store
from monitor.text.words import utc
from monitor.web import app
from monitor.web.auth import Authenticator
from monitor.web.backend import Backend
from monitor.web.settings import WebSettings

DAYS, SERIES_AN_HOUR, INCIDENTS_A_DAY = 30, 300, 30
END = 1_800_000_000
TOKEN = "a-token-for-the-benchmark"
PATHS = (
    *("", "incidents", "incidents?user=user3&severity=critical", "incident?id=0000000001"),
    *("search", "search?user=user3", "search?shape=*nothing*", "search?show=events&user=user0"),
    *("search?show=user&table=table7", "search?show=user", "accounts", "rules"),
    *("api/v1/incidents", "api/v1/search?table=table7", "api/v1/search/totals?by=table"),
)


def fill(store: Store, days: int) -> ModelSummary:
    """Thirty accounts with 100 statements each, of which user0 is a person."""
    rng, recorder, events = random.Random(1), Recorder(), 0
    detector = Detector("db", DetectionSettings())
    for day in reversed(range(days)):
        start = END - (day + 1) * 86_400
        batch = [
            _event(start + 86_400 * n / (24 * SERIES_AN_HOUR), rng)
            for n in range(24 * SERIES_AN_HOUR)
        ]
        recorder.record(batch, events, lambda user: user == "user0")
        events += len(batch)
        detector.observe(batch[::10])  # enough for a timeline and the accounts
        found = {
            f"{day * INCIDENTS_A_DAY + n:010x}": event
            for n, event in enumerate(rng.sample(batch, INCIDENTS_A_DAY))
        }
        recorder.add_evidence(list(found.items()))
        incidents = {id: _incident(id, event, rng) for id, event in found.items()}
        store.write(Changes(incidents=incidents, history=[recorder.take_batch()]))
    sum_past_days(store)
    return detector.summary()


def _event(when: float, rng: random.Random) -> Event:
    user, shape = rng.randrange(30), rng.randrange(100)
    table = f"table{(user + shape) % 50}"
    text = f"SELECT id, column{shape} FROM {table} WHERE owner = ? ORDER BY id LIMIT ?"
    origin = {"user": f"user{user}", "client": f"10.0.0.{user}", "session": f"{when // 600:.0f}"}
    return Event(when, "statement", "db", tables=(table,), shape=text, rows=shape, **origin)


def _incident(id: str, event: Event, rng: random.Random) -> Alert:
    return Alert(
        id=id,
        time=utc(event.time),
        started=utc(event.time),
        status="open" if event.time > END - 86_400 else "resolved",
        severity=rng.choice(SEVERITIES),
        title=f"Unusual activity of {event.user}",
        server=event.server,
        user=event.user,
        tables=event.tables,
        shape=event.shape,
        reasons=("A reason that is about as long as the reasons of a real incident are.",) * 6,
    )


def cpu_milliseconds(store: Store, summary: ModelSummary, path: str) -> float:
    """The least of three, each on a new application so that none has to wait for its turn."""
    status = DaemonStatus(started_at=0, cycled_at=time.time(), servers=(summary.progress,))
    backend = Backend(store=store, status=lambda: status, summary=lambda _: summary, policies=tuple)
    timings = []
    for _ in range(3):
        authenticator = Authenticator(WebSettings(), TOKEN)
        client = Client(app.Application(backend, CollectorRegistry(), authenticator))
        began = time.thread_time()
        answer = client.get(f"/{path}", headers={"Authorization": f"Bearer {TOKEN}"})
        timings.append(1000 * (time.thread_time() - began))
        assert answer.status_code == 200, answer.text
    return min(timings)


def main() -> None:
    with (
        TemporaryDirectory() as scratch,
        Store(Path(scratch, "small"), owner=True) as small,
        Store(Path(scratch, "large"), owner=True) as large,
    ):
        sites = [(small, fill(small, DAYS)), (large, fill(large, 10 * DAYS))]
        print_table(
            ["Path", f"{DAYS} days, ms", f"{10 * DAYS} days, ms"],
            (
                [f"`/{path}`", *(f"{cpu_milliseconds(*it, path):.0f}" for it in sites)]
                for path in PATHS
            ),
        )


if __name__ == "__main__":
    main()
