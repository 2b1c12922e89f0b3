"""The shop's ordinary life: two applications, a nightly job and an analyst."""

import math
import random
from bisect import bisect_left
from itertools import count
from operator import attrgetter

from monitor.demo.postgres_log import Failure, Session, Step, log_lines

HOUR = 3600
DAY = 24 * HOUR

WEB_HOSTS = ("10.0.1.11", "10.0.1.12", "10.0.1.13")
ANALYST_HOST = "10.0.8.23"
ORDER_HISTORY = "SELECT id, total, status FROM orders WHERE customer_id = {} ORDER BY id DESC"

# What the analyst combines into queries: tables, each with its groupings and its measures.
ANALYSES = {
    "orders": (("status", "country", "created_at::date"), ("count(*)", "sum(total)", "avg(total)")),
    "order_items": (("product_id", "quantity"), ("count(*)", "sum(price)", "max(price)")),
    "products": (("category_id", "brand", "active"), ("count(*)", "avg(price)", "min(price)")),
    "daily_sales": (("day", "country"), ("sum(revenue)", "avg(revenue)", "max(orders)")),
}


class Client:
    """One connection, whose statements follow each other in time."""

    def __init__(self, shop: "Shop", session: Session) -> None:
        self.shop = shop
        self.session = session
        self.time = session.started

    def run(self, sql: str, ms: float, rows: int = 0, failure: Failure | None = None) -> None:
        """`ms` is the typical duration; each run strays from it, as real ones do."""
        ms *= self.shop.random.lognormvariate(0, 0.3)
        self.time += ms / 1000 + 0.002
        self.shop.planned.append(Step(self.time, self.session, sql, ms, rows, failure))

    def wait(self, seconds: float) -> None:
        self.time += seconds * self.shop.random.uniform(0.5, 1.5)


class Shop:
    """Plans its days an hour at a time. The same seed gives the same activity."""

    def __init__(self, start: float, seed: int, deploy_at: float = math.inf) -> None:
        self.random = random.Random(seed)
        self.deploy_at = deploy_at
        self.planned: list[Step] = []
        self._next_hour = start
        self._pids = count(4000)

    def log_until(self, end: float) -> list[bytes]:
        """The lines that PostgreSQL has written since the last call, up to this time."""
        while self._next_hour < end:
            self._plan_hour(self._next_hour)
            self._next_hour += HOUR
        self.planned.sort(key=attrgetter("time"))
        due = bisect_left(self.planned, end, key=attrgetter("time"))
        steps, self.planned = self.planned[:due], self.planned[due:]
        return [line for step in steps for line in log_lines(step)]

    def connect(
        self, time: float, user: str, host: str, application: str, failure: Failure | None = None
    ) -> Client:
        session = Session(user, host, application, next(self._pids), time)
        self.planned.append(Step(time, session, failure=failure))
        return Client(self, session)

    def key(self) -> int:
        return self.random.randrange(1, 40_000)

    def _plan_hour(self, start: float) -> None:
        hour = int(start % DAY // HOUR)
        busyness = 0.6 - 0.45 * math.cos((hour - 3) / 24 * math.tau)  # quietest at 03:00
        pool = [self.connect(start, "storefront", host, "gunicorn") for host in WEB_HOSTS]
        for time in self._moments(start, 90 * busyness):
            client = self.random.choice(pool)
            client.time = max(client.time, time)
            self.serve_customer(client)

        worker = self.connect(start, "fulfilment", "10.0.2.21", "celery")
        for time in self._moments(start, 14 * busyness):
            worker.time = max(worker.time, time)
            self._ship_order(worker)

        if hour == 2:
            self._close_the_day(self.connect(start + 600, "nightly", "10.0.3.5", "cron"))
        if 9 <= hour < 17 and self.random.random() < 0.7:
            time = start + self.random.uniform(0, HOUR / 2)
            self._analyse(self.connect(time, "analyst", ANALYST_HOST, "DBeaver"))

    def _moments(self, start: float, per_hour: float) -> list[float]:
        number = round(per_hour * self.random.uniform(0.8, 1.2))
        return sorted(start + self.random.uniform(0, HOUR) for _ in range(number))

    def serve_customer(self, web: Client, history_ms: float | None = None) -> None:
        """Given `history_ms`, the customer looks at their orders, and it takes that long."""
        chance, rows = self.random.random, self.random.randint
        customer, product = self.key(), self.key()
        web.run(f"SELECT id, name, price FROM products WHERE category_id = {rows(1, 60)}", 3, 24)
        if web.time < self.deploy_at:
            web.run(f"SELECT name, price, brand FROM products WHERE id = {product}", 0.4, 1)
        else:
            web.run(f"SELECT name, price, brand, rating FROM products WHERE id = {product}", 0.4, 1)
            web.run(f"SELECT stars, body FROM reviews WHERE product_id = {product}", 1, rows(0, 12))
        if chance() < 0.4 or history_ms:
            web.run(f"SELECT id, name FROM customers WHERE email = 'c{customer}@example.com'", 1, 1)
            web.run(ORDER_HISTORY.format(customer), history_ms or 2, rows(0, 15))
        if chance() < 0.4:
            web.run(f"INSERT INTO cart_items VALUES ({customer}, {product}, 1)", 0.8, 1)
        if chance() < 0.15:
            self._check_out(web, customer, product)

    def _check_out(self, web: Client, customer: int, product: int) -> None:
        price = round(self.random.uniform(5, 200), 2)
        web.run("BEGIN", 0.02)
        web.run(f"INSERT INTO orders (customer_id, total) VALUES ({customer}, {price})", 1.2, 1)
        web.run(f"INSERT INTO order_items VALUES (lastval(), {product}, 1, {price})", 0.8, 1)
        web.run(f"DELETE FROM cart_items WHERE customer_id = {customer}", 0.6, 1)
        web.run("COMMIT", 2)

    def _ship_order(self, worker: Client) -> None:
        order = self.key()
        worker.run("SELECT id, customer_id FROM orders WHERE status = 'new' LIMIT 1", 2, 1)
        worker.run(f"SELECT token FROM payment_methods WHERE customer_id = {self.key()}", 0.5, 1)
        worker.run(f"UPDATE stock SET units = units - 1 WHERE product_id = {self.key()}", 1, 1)
        worker.run(f"UPDATE orders SET status = 'shipped' WHERE id = {order}", 1, 1)

    def _close_the_day(self, job: Client) -> None:
        rows = self.random.randint
        job.run(
            "INSERT INTO daily_sales SELECT created_at::date, country, sum(total), count(*) "
            "FROM orders WHERE created_at >= current_date - 1 GROUP BY 1, 2",
            4200,
            rows(20, 30),
        )
        job.run("DELETE FROM cart_items WHERE added_at < current_date - 30", 900, rows(250, 400))
        job.run("SELECT * FROM orders WHERE created_at >= current_date - 1", 350, rows(170, 220))
        job.run("VACUUM ANALYZE orders", 12_000)

    def _analyse(self, analyst: Client) -> None:
        pick = self.random.choice
        for _ in range(self.random.randint(3, 9)):
            analyst.wait(120)
            table = pick(list(ANALYSES))
            group, measure = map(pick, ANALYSES[table])
            ending = pick(("", " ORDER BY 1", " ORDER BY 2 DESC", " ORDER BY 2 DESC LIMIT 50"))
            sql = f"SELECT {group}, {measure} FROM {table} GROUP BY 1{ending}"
            if self.random.random() < 0.07:
                typo = Failure("42601", 'syntax error at or near "1"')
                analyst.run(sql.replace("GROUP BY", "GROUP"), 0.1, failure=typo)
                analyst.wait(10)
            analyst.run(sql, pick((40, 200, 900)), self.random.randint(2, 50))
