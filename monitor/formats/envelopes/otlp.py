"""OTLP logs in JSON, as the OpenTelemetry Collector's Kafka and file exporters write them."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from monitor.formats.envelopes.sender import Sender

# Resource attributes, the most telling first. The first two are Cloud SQL's.
_HOST_KEYS = ("gcp.label.database_id", "gcp.database_id", "k8s.pod.name", "host.name")
_FILE_KEYS = ("log.file.path", "log.file.name", "cloud.resource_id", "gcp.log_name")


class _Value(Struct, frozen=True, gc=False, rename="camel"):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    bytes_value: bytes | None = None
    kvlist_value: "_Pairs | None" = None
    array_value: "_Values | None" = None

    def plain(self) -> Any:
        if self.kvlist_value:
            return _as_dict(self.kvlist_value.values)
        if self.array_value:
            return [value.plain() for value in self.array_value.values]
        if self.bytes_value:
            return self.bytes_value.decode(errors="replace")
        scalars = self.string_value, self.int_value, self.double_value, self.bool_value
        return next((scalar for scalar in scalars if scalar is not None), None)


class _Pair(Struct, gc=False):
    key: str
    value: _Value = _Value()


class _Pairs(Struct, gc=False):
    values: list[_Pair] = []


class _Values(Struct, gc=False):
    values: list[_Value] = []


class _Resource(Struct, frozen=True, gc=False):
    attributes: tuple[_Pair, ...] = ()


class _OtlpRecord(Struct, gc=False):
    body: _Value = _Value()
    attributes: list[_Pair] = []


class _ScopeLogs(Struct, gc=False, rename="camel"):
    log_records: list[_OtlpRecord] = []


class _ResourceLogs(Struct, gc=False, rename="camel"):
    resource: _Resource = _Resource()
    scope_logs: list[_ScopeLogs] = []


class _ExportRequest(Struct, gc=False, rename="camel"):
    resource_logs: list[_ResourceLogs]


# Not strict, as OTLP writes integers as strings.
_decode = msgspec.json.Decoder(_ExportRequest, strict=False).decode


def otlp_lines(text: bytes) -> Iterator[tuple[Sender, bytes]]:
    for logs in _decode(text).resource_logs:
        resource = {pair.key: pair.value.string_value for pair in logs.resource.attributes}
        attributes, sender = None, Sender()
        for record in (record for scope in logs.scope_logs for record in scope.log_records):
            if record.attributes != attributes:
                attributes = record.attributes
                sender = _sender(resource | {it.key: it.value.string_value for it in attributes})
            body = record.body.string_value or record.body.plain() or ""
            yield sender, body.encode() if isinstance(body, str) else msgspec.json.encode(body)


def _sender(attributes: dict[str, str | None]) -> Sender:
    def first(*keys: str) -> str:
        return next(filter(None, map(attributes.get, keys)), "")

    return Sender(first("server"), first(*_HOST_KEYS, "service.name"), first(*_FILE_KEYS))


def _as_dict(pairs: list[_Pair]) -> dict[str, Any]:
    return {pair.key: pair.value.plain() for pair in pairs}
