"""Text that a carrier puts before each line of a log."""

import re
from codecs import BOM_UTF8

from monitor.formats.catalogue import recognise
from monitor.formats.envelopes.sender import Sender

_ISO_TIME = rb"\d{4}-\d\d-\d\dT[\d:.]{8,18}+(?:Z|[-+]\d\d:?\d\d)"
_SYSLOG = rb"(?:<\d++>)?(?:[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d|%b) " % _ISO_TIME

SYSLOG_HEADER = re.compile(
    _SYSLOG + rb"(?P<host>\S++) (?P<program>\S{1,400}?)(?:\[\d++\])?:(?: |$)"
)
_HEADERS = {
    # CloudWatch's export to S3, and the --timestamps of docker logs and kubectl logs
    "timestamp": re.compile(_ISO_TIME + rb" (?P<host>)(?P<program>)"),
    # aws logs tail
    "stream": re.compile(_ISO_TIME + rb" (?P<host>[^\s.]++)\S*+ (?P<program>)"),
    "syslog": SYSLOG_HEADER,
}
_STARTS_A_RECORD = re.compile(rb"\d{4}-\d\d-\d\d[ T]|\d{6}(?:\d\d)? |\d{16},|# [A-Z]|\{\"")


def header_kind(record: bytes) -> str | None:
    """Which header stands before a known record here, if one does."""
    record = record.removeprefix(BOM_UTF8)
    for kind, pattern in _HEADERS.items():
        if (header := pattern.match(record)) and _STARTS_A_RECORD.match(record, header.end()):
            # A format that a server itself sends to syslog reads that header.
            is_own_format = kind == "syslog" and recognise(record)
            if not is_own_format and recognise(_after(header)):
                return kind
    return None


def without_header(kind: str, record: bytes, previous: Sender) -> tuple[Sender, bytes]:
    """A line with no header continues the one before it, which `previous` sent."""
    header = _HEADERS[kind].match(record.removeprefix(BOM_UTF8))
    if not header:
        return previous, record
    host, program = (header[name].decode(errors="replace") for name in ("host", "program"))
    return Sender("", host, program), _after(header)


def _after(header: re.Match[bytes]) -> bytes:
    line = header.string[header.end() :]
    return line.replace(b"#011", b"\t") if header["program"] else line  # as rsyslog escapes it
