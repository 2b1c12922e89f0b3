"""Takes log lines out of what a shipper or a container runtime wrapped them in."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct, defstruct

from monitor.formats.catalogue import recognise
from monitor.formats.envelopes.headers import SYSLOG_HEADER
from monitor.formats.envelopes.sender import Sender
from monitor.formats.jsonlines import UNREADABLE

_SHIPPERS_FIELDS = frozenset(("source_type", "@metadata", "log", "kubernetes", "__CURSOR"))
# Records with one of these are a database's own, whatever else they hold.
_OWN_FIELDS = frozenset(("error_severity", "kind", "payload", "op", "__op", "__deleted", "action"))
_CRI_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT\S++ (std(?:out|err)) ([PF]) ?")
# Docker cuts at 16 KiB, and writes three bytes for each of a character that the cut has broken.
_DOCKER_PART_BYTES = range(16 * 1024, 16 * 1024 + 16)


class _Nested(Struct, gc=False):
    name: str = ""
    server: str = ""
    path: str = ""
    pod_name: str = ""
    file: "_Nested | str" = ""


class Envelope(Struct, gc=False):
    """The fields of Vector, Fluent Bit, Filebeat, Docker and journald."""

    message: str | None = None
    log: str | _Nested | None = None
    journal_message: str | None = msgspec.field(default=None, name="MESSAGE")
    server: str = ""
    fields: _Nested | None = None
    host: str | _Nested = ""
    hostname: str = ""
    journal_host: str = msgspec.field(default="", name="_HOSTNAME")
    kubernetes: _Nested | None = None
    file: str | _Nested = ""
    path: str = ""
    stream: object = ""  # a container's stdout or stderr
    # Each carrier has its own way to say that the line goes on in the next record.
    logtag: str = ""
    fluent_bit_tag: str = msgspec.field(default="", name="_p")
    partial_last: object = ""
    journal_partial: str = msgspec.field(default="", name="CONTAINER_PARTIAL_MESSAGE")

    def take_line(self) -> str | None:
        """Leaves an envelope that equals any other from the same sender."""
        line, self.message = self.message, None
        if isinstance(self.log, str):
            line, self.log = self.log if line is None else line, None
        if self.journal_message is not None:
            line, self.journal_message = self.journal_message if line is None else line, None
        return line

    def is_partial(self, line: str) -> bool:
        if tag := self.logtag or self.fluent_bit_tag:
            return tag == "P"
        if self.partial_last or self.journal_partial:
            return self.partial_last == "false" or self.journal_partial == "true"
        is_open = bool(self.stream) and not line.endswith("\n")
        return is_open and len(line.encode()) in _DOCKER_PART_BYTES

    def sender(self) -> Sender:
        host, file = self.host, self.log.file if isinstance(self.log, _Nested) else self.file
        pod = self.kubernetes.pod_name if self.kubernetes else ""
        path = (file if isinstance(file, str) else file.path) or self.path
        return Sender(
            self.server or (self.fields.server if self.fields else ""),
            pod
            or (host if isinstance(host, str) else host.name)
            or self.hostname
            or self.journal_host,
            f"{path} stdout" if self.stream == "stdout" else path,
        )


_decode = msgspec.json.Decoder(Envelope).decode


def unwrap(records: list[bytes]) -> tuple[list[Envelope], list[bytes], set[int]]:
    """The envelopes, their lines, and the indexes of the lines that go on in a later record.

    A record in no envelope is its own line.
    """
    try:
        envelopes = list(map(_decode, records))
    except UNREADABLE:
        envelopes = list(map(_envelope_of, records))
    texts = list(map(Envelope.take_line, envelopes))
    lines = [
        record if text is None else text.rstrip("\r\n").encode()
        for record, text in zip(records, texts, strict=True)
    ]
    partial = {
        index
        for index, it in enumerate(envelopes)
        if (it.stream or it.partial_last or it.journal_partial)
        and it.is_partial(texts[index] or "")
    }
    for index, header in enumerate(map(_CRI_HEADER.match, lines)):
        if header:
            lines[index], envelopes[index].stream = lines[index][header.end() :], header[1].decode()
            if header[2] == b"P":
                partial.add(index)
    return envelopes, lines, partial


def _envelope_of(record: bytes) -> Envelope:
    try:
        return _decode(record)
    except UNREADABLE:
        record = record.removeprefix(BOM_UTF8)
        header = SYSLOG_HEADER.match(record)
        try:
            return _decode(record[header.end() if header else 0 :].decode(errors="replace"))
        except UNREADABLE:
            return Envelope()


def is_wrapped(record: bytes) -> bool:
    """Flat records may have a `message` too, so it takes a known line or a shipper's own fields."""
    try:
        fields = msgspec.json.decode(record, type=dict[str, Any])
    except UNREADABLE:
        fields = {}
    [line] = unwrap([record])[1]
    if line == record or not _OWN_FIELDS.isdisjoint(fields):
        return False
    return not _SHIPPERS_FIELDS.isdisjoint(fields) or recognise(line) is not None


def field_reader(path: str) -> Callable[[bytes], str]:
    """What reads a JSON record's field, such as `host.name`, whether that is nested or one key."""
    first, *inner = path.split(".")
    kind: Any = str | int
    for name in reversed(inner):
        kind = defstruct("Nested", [("value", kind | None, None)], rename={"value": name})
    fields: list[Any] = [("value", kind | None, None)]
    names = {"value": first}
    if inner:
        fields.append(("flat", str | int | None, None))
        names["flat"] = path
    decode = msgspec.json.Decoder(defstruct("Named", fields, rename=names)).decode

    def read(record: bytes) -> str:
        try:
            value: Any = decode(record.decode("utf-8-sig", "replace"))
        except UNREADABLE:
            return ""
        value = getattr(value, "flat", None) or value
        while isinstance(value, Struct):
            value = getattr(value, "value", None)
        return "" if value is None else str(value)

    return read
