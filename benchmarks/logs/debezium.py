"""The same updates in each form that Debezium's converters and transforms give them."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from typing import Any

from benchmarks.logs.changes import updates
from benchmarks.logs.fields import iso, json_lines
from monitor.records.event import Event

# Kafka Connect's types. A question mark makes one optional.
ROW = {"id": "int32", "name": "string?", "state": "string?", "total": "double?"}
SOURCE = {
    "version": "string",
    "connector": "string",
    "name": "string",
    "ts_ms": "int64",
    "snapshot": "string?",
    "db": "string",
    "sequence": "string?",
    "schema": "string",
    "table": "string",
    "txId": "int64?",
    "lsn": "int64?",
    "xmin": "int64?",
}
TRANSACTION = {"id": "string", "total_order": "int64", "data_collection_order": "int64"}
ENVELOPE = {
    "before?": ROW,
    "after?": ROW,
    "source": SOURCE,
    "op": "string",
    "ts_ms": "int64?",
    "transaction?": TRANSACTION,
}
AVRO_TYPES = {"int32": "int", "int64": "long"}


def bare(events: Iterable[Event]) -> bytes:
    return json_lines(_records(events))


def with_schema(events: Iterable[Event]) -> bytes:
    schema = _connect_schema("Envelope", ENVELOPE)
    return json_lines({"schema": schema, "payload": record} for record in _records(events))


def flattened(events: Iterable[Event]) -> bytes:
    """After ExtractNewRecordState, with the added fields that the manual asks for."""
    added = ("name", "db", "schema", "table", "txId")
    return json_lines(
        record["after"]
        | {"__op": record["op"], "__source_ts_ms": record["source"]["ts_ms"]}
        | {f"__{name}": record["source"][name] for name in added}
        for record in _records(events)
    )


def cloud_events(events: Iterable[Event]) -> bytes:
    schema = _connect_schema("Data", {"before?": ROW, "after?": ROW})

    def cloud_event(record: dict[str, Any]) -> dict[str, Any]:
        source, rows = record["source"], {side: record[side] for side in ("before", "after")}
        return {
            "id": f"name:{source['name']};lsn:{source['lsn']};txId:{source['txId']}",
            "source": f"/debezium/postgresql/{source['name']}",
            "specversion": "1.0",
            "type": "io.debezium.connector.postgresql.DataChangeEvent",
            "time": iso(source["ts_ms"] / 1000),
            "datacontenttype": "application/json",
            "iodebeziumop": record["op"],
            **{f"iodebezium{k.replace('_', '')}": v and str(v) for k, v in source.items()},
            "data": {"schema": schema, "payload": rows},
        }

    return json_lines(map(cloud_event, _records(events)))


def avro(events: Iterable[Event]) -> Iterator[bytes]:
    """Kafka messages, whose schema is the one that `registry` serves."""
    import fastavro

    schema = fastavro.parse_schema(_avro_envelope())
    for record in _records(events):
        message = BytesIO()
        fastavro.schemaless_writer(message, schema, record)
        yield b"\0\0\0\0\1" + message.getvalue()


@contextmanager
def registry() -> Iterator[str]:
    """The address of a stand-in for a schema registry."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response_only(200)
            self.end_headers()
            schema = json.dumps(_avro_envelope())
            self.wfile.write(json.dumps({"schema": schema}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _records(events: Iterable[Event]) -> Iterator[dict[str, Any]]:
    for event, ms, before, after in updates(events):
        source = {
            "version": "3.0.0.Final",
            "connector": "postgresql",
            "name": event.server,
            "ts_ms": ms,
            "snapshot": "false",
            "db": event.database,
            "sequence": f'["{ms}","{ms}"]',
            "schema": "public",
            "table": event.tables[0],
            "txId": ms,
            "lsn": ms,
            "xmin": None,
        }
        rows = {"before": before, "after": after}
        yield rows | {"source": source, "op": "u", "ts_ms": ms + 5, "transaction": None}


def _connect_schema(name: str, kind: Any) -> dict[str, Any]:
    if isinstance(kind, str):
        return {"type": kind.rstrip("?"), "optional": "?" in kind}
    fields = [_connect_schema(key, it) | {"field": key.rstrip("?")} for key, it in kind.items()]
    named = {"optional": "?" in name, "name": f"io.debezium.{name.rstrip('?')}"}
    return {"type": "struct", "fields": fields} | named


def _avro_envelope() -> Any:
    schema = _avro_schema("Envelope", ENVELOPE)
    schema["fields"][1]["type"] = ["null", "before"]  # the row is defined once, and then named
    return schema


def _avro_schema(name: str, kind: Any) -> Any:
    if isinstance(kind, str):
        plain = AVRO_TYPES.get(kind.rstrip("?"), kind.rstrip("?"))
        return ["null", plain] if "?" in kind else plain
    fields = [{"name": key.rstrip("?"), "type": _avro_schema(key, it)} for key, it in kind.items()]
    record = {"type": "record", "name": name.rstrip("?"), "fields": fields}
    return ["null", record] if "?" in name else record
