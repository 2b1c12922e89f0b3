"""Publishes the history to a Kafka topic, from the store, so an outage of Kafka loses none.

A record is a row of `txmon search --json` with a `type` and an `id`, which is also its key.
A count is sent again as it grows, and anything may be after a crash: keep the latest of each id.
"""

import threading
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError
from msgspec import json
from msgspec.structs import asdict

from monitor.history.rows import COUNT_COLUMNS, EVENT_COLUMNS, HistoryRow, RowBuilder
from monitor.history.settings import HistoryTopic
from monitor.kafka.connection import connect, explain
from monitor.records.errors import TxmonError
from monitor.store import Store

EVENTS_A_ROUND = 10_000
TIMEOUT_SECONDS = 30


class HistoryPublisher:
    def __init__(self, settings: HistoryTopic, store: Store, worker: str) -> None:
        self.problem: str | None = None
        self._settings, self._store, self._worker = settings, store, worker

    def run(self, stopping: threading.Event) -> None:
        """The body of a thread."""
        while not stopping.is_set():
            try:
                self.publish()
                self.problem = None
            except (KafkaError, TxmonError) as error:
                why = explain(self._settings, error)
                self.problem = f"Cannot publish the history to {self._settings.topic}. {why}"
            stopping.wait(self._settings.interval_seconds)

    def publish(self) -> None:
        """Everything that has changed since it was last published."""
        with self._store.reading() as database:
            query = "SELECT hour FROM hours WHERE revision > published ORDER BY hour"
            hours = database.execute(query).fetchall()
        options = {"acks": "all", "compression_type": "gzip", "linger_ms": 50}
        timeouts = {"max_block_ms": TIMEOUT_SECONDS * 1000}
        with closing(connect(KafkaProducer, self._settings, **options, **timeouts)) as producer:
            for (hour,) in hours:
                self._publish_hour(producer, hour)
            while self._publish_events(producer):
                pass

    def _publish_hour(self, producer: Any, hour: int) -> None:
        with self._store.reading() as database:
            marks = database.execute("SELECT revision, hour FROM hours WHERE hour = ?", (hour,))
            revisions, builder = marks.fetchall(), RowBuilder(database)
            found = database.execute(f"SELECT {COUNT_COLUMNS} FROM counts WHERE hour = ?", (hour,))
            rows = [(f"{hour}/{it[0]}/{it[1]}", builder.build(*it)) for it in found]
        self._send(producer, "count", rows)
        with self._store.transaction() as database:
            database.executemany("UPDATE hours SET published = ? WHERE hour = ?", revisions)

    def _publish_events(self, producer: Any) -> bool:
        """Returns whether there were any."""
        with self._store.reading() as database:
            found = database.execute(
                f"SELECT id, {EVENT_COLUMNS} FROM events"
                " WHERE id > (SELECT last_event FROM publishing) ORDER BY id LIMIT ?",
                (EVENTS_A_ROUND,),
            ).fetchall()
            builder = RowBuilder(database)
            rows = [(str(id), builder.build(*rest)) for id, *rest in found]
        if found:
            self._send(producer, "event", rows)
            with self._store.transaction() as database:
                database.execute("UPDATE publishing SET last_event = ?", (found[-1][0],))
        return bool(found)

    def _send(self, producer: Any, kind: str, rows: Iterable[tuple[str, HistoryRow]]) -> None:
        receipts = []
        for number, row in rows:
            id = f"{self._worker}/{kind}/{number}"
            record = json.encode({"type": kind, "id": id} | asdict(row))
            receipts.append(producer.send(self._settings.topic, record, id.encode()))
        for receipt in receipts:
            receipt.get(TIMEOUT_SECONDS)
