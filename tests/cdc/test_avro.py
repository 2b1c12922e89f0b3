"""Messages are framed by Confluent's wire format, and a small HTTP server plays the registry."""

import base64
import json
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from uuid import UUID

import fastavro
import pytest
from msgspec.structs import replace

from monitor.formats.cdc import registry as client
from monitor.formats.cdc.settings import RowValues, SchemaRegistry
from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from tests.formats.reading import read
from tests.servers.support import wait_for
from tests.servers.txmon import daemon


def record(name, /, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": k, "type": v} for k, v in fields.items()],
    }


MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}
MOMENT = {"type": "long", "logicalType": "timestamp-millis"}
ROW = record("Value", id="int", status="string", total=MONEY, ends=MOMENT)
SOURCE = record(
    "Source", name="string", ts_ms="long", schema="string", table="string", txId=["null", "long"]
)
ENVELOPE = record(
    "Envelope", before=["null", ROW], after=["null", "Value"], source=SOURCE, op="string"
)
UPDATE = {
    "before": {"id": 1, "status": "new", "total": Decimal("19.99"), "ends": 2**62},
    "after": {"id": 1, "status": "paid", "total": Decimal("19.99"), "ends": 2**62},
    "source": {"name": "shop", "ts_ms": 1772366400000, "schema": "s", "table": "orders", "txId": 7},
    "op": "u",
}
GUID = UUID(int=5)
SCHEMAS = {
    "/schemas/ids/1": {"schema": json.dumps(ENVELOPE)},
    f"/schemas/guids/{GUID}": {"schema": json.dumps(ENVELOPE)},
    "/schemas/ids/2": {"schema": "{}", "schemaType": "JSON"},
    "/schemas/ids/3": {"schema": "message M {}", "schemaType": "PROTOBUF"},
    "/apis/ccompat/v7/schemas/ids/1": {"schema": json.dumps(ENVELOPE)},
    "/apis/registry/v2/ids/globalIds/7?dereference=true": ENVELOPE,
    "/apis/registry/v3/ids/globalIds/7?references=DEREFERENCE": ENVELOPE,
    "/apis/registry/v3/ids/contentIds/1": ENVELOPE,
}


def avro(value, schema=ENVELOPE):
    stream = BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def framed(number, payload):
    return b"\0" + number.to_bytes(4) + payload


@pytest.fixture
def registry(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            known = self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:pw').decode()}"
            status = 401 if not known else 200 if self.path in SCHEMAS else 404
            self.send_response(server.outage.pop() if server.outage else status)
            self.end_headers()
            self.wfile.write(json.dumps(SCHEMAS.get(self.path, {"error_code": 40403})).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setattr(client, "RETRY_AFTER_SECONDS", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.outage = [], []
        url = f"http://127.0.0.1:{server.server_port}"
        server.settings = SchemaRegistry(url=url, user="me", password="pw")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def read_topic(messages, registry, **settings):
    return read(
        messages, keys=[None] * len(messages), schema_registry=registry.settings, **settings
    )


def test_avro_and_json_schema_give_the_same_event_and_each_schema_is_fetched_once(registry):
    as_json = json.dumps(UPDATE, default=str).encode()
    messages = [framed(1, avro(UPDATE)), b"", framed(2, as_json), framed(1, avro(UPDATE))]
    first, *others = read_topic(messages, registry, row_values=RowValues(numeric=("total",))).events
    assert (first.server, first.transaction, first.columns) == ("shop", "7", ("status",))
    assert first.numbers == {"total": 19.99}
    assert others == [first, first]
    assert registry.paths == ["/schemas/ids/1", "/schemas/ids/2"]


def test_the_schemas_id_in_a_header(registry):
    batch = Batch("t/0", [avro(UPDATE)], [0], [None], [[("__value_schema_id", b"\1" + GUID.bytes)]])
    (event,) = Reader(FormatSettings(schema_registry=registry.settings), "default").read(batch)
    assert event.tables == ("s.orders",)


APICURIO = {
    "8 bytes": (b"\0" + (7).to_bytes(8), []),
    "4 bytes": (framed(1, b""), []),
    "global id": (b"", [("apicurio.value.globalId", (7).to_bytes(8))]),
    "content id": (b"", [("apicurio.value.contentId", (1).to_bytes(8))]),
}


def read_apicurio(form, settings):
    prefix, headers = APICURIO[form]
    reader = Reader(FormatSettings(schema_registry=settings), "default")
    events = reader.read(Batch("t/0", [prefix + avro(UPDATE)], [0], [None], [headers]))
    return [event.columns for event in events], reader.diagnosis()


@pytest.mark.parametrize(
    ("form", "path"),
    [
        *((form, "/apis/registry/v3") for form in APICURIO),
        *((form, "/apis/ccompat/v7") for form in ("8 bytes", "4 bytes", "global id")),
        ("global id", "/apis/registry/v2/"),
    ],
)
def test_apicurios_ids(registry, form, path):
    settings = replace(registry.settings, url=registry.settings.url + path)
    assert read_apicurio(form, settings) == ([("status",)], None)


@pytest.mark.parametrize("form", ["8 bytes", "global id"])
def test_apicurios_ids_ask_for_its_url(registry, form):
    assert "/apis/registry/v2" in read_apicurio(form, registry.settings)[1]
    assert "schema_registry" in read_apicurio(form, None)[1]


def test_bad_messages_are_set_aside(registry):
    good = framed(1, avro(UPDATE))
    cut = [good[:length] for length in range(5, len(good))]
    result = read_topic([*cut, framed(3, b"x"), framed(9, b"x"), good], registry)
    assert len(result.events) == 1
    assert result.stats.rejected == {"malformed": len(cut), "unknown_schema": 2}


def test_an_outage_is_retried_and_then_stops_the_reading_rather_than_lose_records(registry):
    registry.outage = [503, 503]
    assert read_topic([framed(1, avro(UPDATE))], registry).events
    registry.outage = [503] * 3
    with pytest.raises(TxmonError, match="registry answered 503"):
        read_topic([framed(1, avro(UPDATE))], registry)


def test_the_daemon_reads_what_an_outage_kept_from_it(registry, broker, topic, tmp_path):
    broker.produce(topic, [framed(1, avro(UPDATE))] * 5)
    account = {"url": registry.settings.url, "user": "me", "password": "pw"}
    source = {"type": "kafka", "brokers": broker.bootstrap, "topics": topic, "group": topic}
    config = {"sources": [source | {"schema_registry": account}]}
    registry.outage = [403]
    with daemon(tmp_path, config, wait=False) as txmon:
        assert txmon.process.wait(60) == 1
        assert "registry answered 403" in txmon.output
        txmon.start()
        wait_for(lambda: txmon.metric("txmon_events_total") == 5, "the five changes")


def test_avro_with_no_registry_asks_for_one():
    assert "schema_registry" in read([framed(1, avro(UPDATE))], keys=[None]).diagnosis
