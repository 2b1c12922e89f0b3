"""Endless traffic, from the kindest to the hardest for a cache."""

from collections.abc import Callable, Iterator
from itertools import chain, count, islice, product
from random import Random

from benchmarks.saas.calendar import EVALUATE_FROM
from benchmarks.saas.site import Site
from monitor.records.event import Event

SERVER = "db1"
RATE = 100  # statements a second
BATCH = 2000
TABLES = (
    "accounts", "orders", "items", "payments", "shipments", "reviews", "coupons", "addresses",
    "stock", "suppliers", "carts", "returns", "invoices", "messages", "tickets", "sessions",
)  # fmt: skip
TEMPLATES = (
    ("SELECT", "SELECT id, name, state, total, created_at FROM {} WHERE id = ?"),
    ("SELECT", "SELECT id, name FROM {} WHERE owner_id = ? AND state = ? ORDER BY id LIMIT ?"),
    ("UPDATE", "UPDATE {} SET state = ?, updated_at = now() WHERE id = ?"),
    ("INSERT", "INSERT INTO {} (owner_id, name, state, total) VALUES (?)"),
)
SESSIONS = 32
USERS = 4
LETTERS = str.maketrans("0123456789", "bcdfghjklm")

Workload = Callable[[], Iterator[Event]]


def repetitive() -> Iterator[Event]:
    """Four applications send 64 shapes, with other literals each time."""
    random = Random(0)
    clients = [
        (f"{int(EVALUATE_FROM):x}.{1000 + n:x}", None, f"app_{word(n % USERS)}", f"10.0.1.{10 + n}")
        for n in range(SESSIONS)
    ]
    statements = [
        (operation, (table,), sql.format(table))
        for table, (operation, sql) in product(TABLES, TEMPLATES)
    ]
    for client in clients:
        yield Event(EVALUATE_FROM, "login", SERVER, *client, "service", "shop")
    for number in count(1):
        moment, duration = EVALUATE_FROM + number / RATE, round(random.lognormvariate(-1, 0.5), 3)
        client, statement = random.choice(clients), random.choice(statements)
        yield Event(moment, "statement", SERVER, *client, "service", "shop", *statement, duration)


def mostly_new() -> Iterator[Event]:
    """Four statements in five have a shape never seen before, as from a query builder."""
    for number, event in enumerate(repetitive()):
        if event.shape and number % 5:
            event.shape = event.shape.replace("state", f"state_{word(number)}", 1)
        yield event


def saas() -> Iterator[Event]:
    """The simulated site of the detection benchmark."""
    return chain.from_iterable(Site().batches())


WORKLOADS: dict[str, Workload] = {"repetitive": repetitive, "saas": saas, "mostly new": mostly_new}


def word(number: int) -> str:
    """A name with no digits in it, which nothing can fold into its neighbours."""
    return str(number).translate(LETTERS)


def in_batches(events: Iterator[Event], total: int) -> Iterator[list[Event]]:
    events = islice(events, total)
    while batch := list(islice(events, BATCH)):
        yield batch
