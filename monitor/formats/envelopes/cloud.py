"""The JSON documents in which AWS, Azure, Google Cloud and OpenTelemetry deliver log lines."""

import re
import zlib
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

import msgspec
from msgspec import Raw, Struct, field

from monitor.formats.envelopes.otlp import otlp_lines
from monitor.formats.envelopes.sender import Sender

MAX_INFLATED_BYTES = 32 * 1024 * 1024
MAX_NESTING = 6  # of lists and encodings
GZIP = b"\x1f\x8b"

Lines = Iterable[tuple[Sender, bytes]]

_NOT_A_DOCUMENT = (msgspec.DecodeError, ValueError, RecursionError)
_RDS_GROUP = re.compile(r"/aws/rds/(?:instance|cluster)/([^/]++)/")
_UNINDENTED = re.compile(r"\n(?=[^\t])")

_decode_values = msgspec.json.Decoder(Raw).decode_lines
_decode_list = msgspec.json.Decoder(list[Raw]).decode
_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode


class _CloudWatchEvent(Struct, gc=False, rename="camel"):
    message: str
    timestamp: int
    log_stream_name: str = ""


class _Subscription(Struct, gc=False, rename="camel"):
    log_events: list[_CloudWatchEvent]
    message_type: str = ""
    log_group: str = ""
    log_stream: str = ""


class _InsightsField(Struct, gc=False):
    field: str
    value: str = ""


class _AzureProperties(Struct, frozen=True, gc=False, rename="camel"):
    message: str = ""
    prefix: str = ""
    error_level: str = "LOG"
    process_id: int | str = 0
    statement: str | None = None


class _AzureRecord(Struct, gc=False, rename="camel"):
    time: str
    category: str = ""
    resource_id: str = ""
    properties: Raw = Raw(b"{}")


class _MonitoredResource(Struct, frozen=True, gc=False):
    labels: dict[str, str] = field(default_factory=dict)


class _LogEntry(Struct, gc=False, rename="camel"):
    log_name: str
    resource: _MonitoredResource
    text_payload: str = ""
    json_payload: Raw = Raw(b"")


class _Encoded(Struct, gc=False):
    data: str  # in base64, which gcloud writes URL-safe


class _Dated(Struct, gc=False):
    timestamp: datetime | None = None
    insights: datetime | None = field(default=None, name="@timestamp")


def lines_in(text: bytes, depth: int = 0) -> list[tuple[Sender, bytes]] | None:
    """The log lines of one or more documents, or None if the text is no such thing."""
    try:
        if text.startswith(GZIP):
            text = zlib.decompressobj(wbits=31).decompress(text, MAX_INFLATED_BYTES)
        # Firehose writes its documents one after another, with nothing between them.
        return _each(_decode_values(text.decode(errors="replace")), depth)
    except (*_NOT_A_DOCUMENT, zlib.error):
        return None


def _each(documents: list[Raw], depth: int) -> list[tuple[Sender, bytes]]:
    """Among known documents, an unknown one is passed on as a line, to be counted."""
    lines, unknown = list[tuple[Sender, bytes]](), 0
    for text in map(bytes, documents):
        try:
            lines += list(_document(text, depth + 1))
        except _NOT_A_DOCUMENT:
            lines.append((Sender(), text))
            unknown += 1
    if documents and unknown == len(documents):
        raise ValueError("no known document")
    return lines


def _document(text: bytes, depth: int) -> Lines:
    if depth > MAX_NESTING:
        raise RecursionError
    if text.startswith(b"["):
        return _each(_oldest_first(_decode_list(text)), depth)
    fields = _decode_fields(text)
    for key, read in _READERS.items():
        if key in fields:
            return read(text)
    for key in ("events", "records", "receivedMessages"):
        if key in fields:
            return _document(bytes(fields[key]), depth)
    # As Lambda, Pub/Sub and Firehose hand over a message.
    encoded = fields.get("awslogs") or fields.get("message") or text
    data = b64decode(msgspec.json.decode(encoded, type=_Encoded).data, altchars=b"-_")
    if (lines := lines_in(data, depth)) is None:
        raise ValueError("no known document")
    return lines


def _oldest_first(elements: list[Raw]) -> list[Raw]:
    """`gcloud logging read` and Logs Insights list the newest entry first."""
    try:
        ends = [msgspec.json.decode(it, type=_Dated) for it in elements[:1] + elements[-1:]]
        first, last = (end.timestamp or end.insights for end in ends)
        return elements[::-1] if first and last and first > last else elements
    except (msgspec.ValidationError, ValueError, TypeError):  # no times, or not comparable ones
        return elements


def cloudwatch_sender(group: str, stream: str) -> Sender:
    """RDS names a stream after its instance, and then numbers it: "shop.0"."""
    rds = _RDS_GROUP.search(group)
    return Sender(rds[1] if rds else "", stream.partition(".")[0], group)


def _subscription(text: bytes) -> Lines:
    batch = msgspec.json.decode(text, type=_Subscription)
    sender = cloudwatch_sender(batch.log_group, batch.log_stream)
    events = () if batch.message_type == "CONTROL_MESSAGE" else batch.log_events
    return [(sender, event.message.encode()) for event in events]


def _cloudwatch_event(text: bytes) -> Lines:
    event = msgspec.json.decode(text, type=_CloudWatchEvent)
    return [(cloudwatch_sender("", event.log_stream_name), event.message.encode())]


def _insights_row(row: dict[str, str]) -> tuple[Sender, bytes]:
    sender = cloudwatch_sender(row.get("@log", ""), row.get("@logStream", ""))
    return sender, row.get("@message", "").encode()


def _insights_download(text: bytes) -> Lines:
    fields = _decode_fields(text)
    row = {key: msgspec.json.decode(fields[key]) for key in fields if key.startswith("@")}
    return [_insights_row({key: value for key, value in row.items() if isinstance(value, str)})]


def _insights_results(text: bytes) -> Lines:
    results = msgspec.json.decode(_decode_fields(text)["results"], type=list[list[_InsightsField]])
    rows = [{it.field: it.value for it in result} for result in results]
    if rows and rows[0].get("@timestamp", "") > rows[-1].get("@timestamp", ""):
        rows.reverse()
    return map(_insights_row, rows)


def _rds_log_file(text: bytes) -> Lines:
    return [(Sender(), msgspec.json.decode(_decode_fields(text)["LogFileData"], type=str).encode())]


def _azure_record(text: bytes) -> Lines:
    record = msgspec.json.decode(text, type=_AzureRecord)
    sender = Sender("", record.resource_id.rpartition("/")[2].lower(), record.category)
    if record.category.startswith("MySql"):
        return [(sender, _on_one_line(text))]
    if record.category != "PostgreSQLLogs":
        return []
    properties = msgspec.json.decode(record.properties, type=_AzureProperties)
    entries = _azure_entries(record.time, properties)
    return [(sender, _UNINDENTED.sub("\n\t", entry).encode()) for entry in entries]


def _azure_entries(time: str, properties: _AzureProperties) -> Iterator[str]:
    """The entries as PostgreSQL wrote them. Azure may have moved the prefix out of the message."""
    level, statement = f"{properties.error_level}:  ", properties.statement
    prefix, found, message = properties.message.partition(level)
    if properties.prefix or not found:
        prefix = properties.prefix or f"{time} [{properties.process_id}] "
        message = properties.message.removeprefix(prefix).removeprefix(level)
    yield prefix + level + message
    if statement:
        label = f"{prefix}STATEMENT:  "
        yield label + statement.removeprefix(label)


def _log_entry(text: bytes) -> Lines:
    entry = msgspec.json.decode(text, type=_LogEntry)
    payload = entry.text_payload.encode() or _on_one_line(bytes(entry.json_payload))
    if entry.log_name.endswith("postgres.log") or not payload:
        return [(Sender(), _on_one_line(text))]  # postgres-cloudsql reads the whole entry
    labels = entry.resource.labels
    host = labels.get("database_id") or labels.get("pod_name", "")
    return [(Sender("", host, entry.log_name), payload)]


def _on_one_line(text: bytes) -> bytes:
    return msgspec.json.format(text, indent=-1) if b"\n" in text else text


# By a key that only this kind of document has.
_READERS: dict[str, Callable[[bytes], Lines]] = {
    "resourceLogs": otlp_lines,
    "logEvents": _subscription,
    "logStreamName": _cloudwatch_event,
    "ingestionTime": _cloudwatch_event,
    "@message": _insights_download,
    "results": _insights_results,
    "LogFileData": _rds_log_file,
    "operationName": _azure_record,
    "metricName": _azure_record,
    "logName": _log_entry,
}
