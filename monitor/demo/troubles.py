"""What goes wrong in the shop. The captions are for the viewer: the detector never sees them."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.demo.postgres_log import Failure
from monitor.demo.shop import ANALYST_HOST, WEB_HOSTS, Shop


class Trouble(NamedTuple):
    caption: str
    start: Callable[[Shop, float], None]


def _guess_passwords(shop: Shop, time: float) -> None:
    host = f"203.0.113.{shop.random.randint(2, 250)}"
    refusal = Failure("28P01", 'password authentication failed for user "postgres"')
    for _ in range(60):
        shop.connect(time, "postgres", host, "psql", refusal)
        time += shop.random.uniform(0.3, 0.9)


def _lose_an_index(shop: Shop, time: float) -> None:
    for host in WEB_HOSTS:
        web = shop.connect(time, "storefront", host, "gunicorn")
        for _ in range(8):
            shop.serve_customer(web, history_ms=2800)
            web.wait(12)


def _forget_the_filter(shop: Shop, time: float) -> None:
    analyst = shop.connect(time, "analyst", ANALYST_HOST, "DBeaver")
    analyst.wait(5)
    analyst.run("DELETE FROM order_items", 5400, 186_000 + shop.key() // 10)


def _steal_cards(shop: Shop, time: float) -> None:
    thief = shop.connect(time, "storefront", f"198.51.100.{shop.random.randint(2, 250)}", "psql")
    thief.wait(4)
    thief.run("SELECT * FROM payment_methods", 1900, 41_200)
    thief.wait(10)
    thief.run("SELECT * FROM customers", 1400, 39_800)


def _plant_a_role(shop: Shop, time: float) -> None:
    worker = shop.connect(time, "fulfilment", "10.0.2.21", "celery")
    worker.wait(2)
    worker.run("CREATE ROLE backup_sync LOGIN PASSWORD 'swordfish-4821'", 6)
    worker.wait(3)
    worker.run("GRANT pg_read_all_data TO backup_sync", 2)


PASSWORD_GUESSING = Trouble("Somebody guesses at the superuser's password.", _guess_passwords)
SLOW_QUERY = Trouble("A bad plan makes a routine query crawl.", _lose_an_index)
MASS_DELETE = Trouble("The analyst runs a DELETE and forgets its WHERE.", _forget_the_filter)
STOLEN_CARDS = Trouble("A leaked password is used to copy the card table.", _steal_cards)
BACK_DOOR = Trouble("A hijacked worker plants a role that can read everything.", _plant_a_role)

TROUBLES = (STOLEN_CARDS, SLOW_QUERY, PASSWORD_GUESSING, MASS_DELETE, BACK_DOOR)
