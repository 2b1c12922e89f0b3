"""A small site whose days are alike, for tests to add trouble to."""

from datetime import UTC, datetime
from functools import cache
from operator import attrgetter
from random import Random

from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from monitor.records.event import Event
from monitor.sql import POSTGRES

MINUTE, HOUR, DAY = 60, 3600, 86400
MONDAY = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
LEARNED = MONDAY + 9 * DAY  # a Wednesday, at midnight
NOON = LEARNED + 12 * HOUR

SEATS = {
    "web": ("10.1.1.5", "puma"),
    "mailer": ("10.1.2.5", "sidekiq"),
    "archiver": ("10.1.9.5", "pg_dump"),
    "analyst": ("10.7.0.20", "psql"),
}
FIND_USER = "SELECT id, name FROM users WHERE id = 7"
FIND_ORDERS = "SELECT id, total FROM orders WHERE user_id = 7"
WEB = [FIND_USER, *[FIND_ORDERS] * 3, "UPDATE carts SET total = 3 WHERE id = 4"]
COLUMNS = ["id", "total", "state", "user_id", "placed", "paid", "sent", "tax", "kind", "note"]


def statement(time, user, sql, **fields):
    client, application = SEATS.get(user, ("10.7.0.99", "psql"))
    parsed = POSTGRES.statement(sql)
    usual = {"client": client, "application": application, "duration_ms": 0.5, "rows": 1}
    return Event(
        time,
        "statement",
        "db",
        user=user,
        database="shop",
        operation=parsed.operation,
        tables=parsed.tables,
        shape=parsed.shape,
        analysis=parsed.analysis,
        **usual | fields,
    )


def failed_login(time, user, client):
    return Event(time, "login", "db", user=user, client=client, error="authentication")


def ordinary_day(start):
    random = Random(start)
    events = [
        statement(start + second + random.random(), "web", random.choice(WEB))
        for second in range(0, DAY, 45)
    ]
    events += [
        statement(start + second, "mailer", "UPDATE outbox SET sent = true WHERE id = 1")
        for second in range(7, DAY, 300)
    ]
    events += [
        statement(start + 2 * HOUR + step, "archiver", f"COPY {table} TO STDOUT", rows=90_000)
        for step, table in enumerate(["users", "orders"])
    ]
    for step in range(12):
        sql = f"SELECT {', '.join(random.sample(COLUMNS, 4))} FROM orders WHERE id > 5"
        time = start + 9 * HOUR + step * 35 * MINUTE
        events.append(statement(time, "analyst", sql, rows=random.randrange(200)))
    return events


def ordinary(start, days):
    return in_order(event for day in range(days) for event in ordinary_day(start + day * DAY))


def in_order(events):
    return sorted(events, key=attrgetter("time"))


@cache
def _learned_state():
    detector = Detector("db", DetectionSettings())
    detector.observe(ordinary(MONDAY, 9))
    return detector.snapshot()


def learned(**settings):
    """A detector that has seen nine ordinary days."""
    return Detector("db", DetectionSettings(**settings), _learned_state())


def watch(extra, days=1, detector=None, keep=lambda event: True):
    """What is said of the next ordinary days with these events added, resolutions aside."""
    detector = detector or learned()
    events = in_order([*filter(keep, ordinary(LEARNED, days)), *extra])
    alerts = detector.observe(events) + detector.finish()
    return [alert for alert in alerts if alert.status != "resolved"]


def warnings_in(alerts):
    return [alert for alert in alerts if alert.severity != "info" and alert.status != "resolved"]
