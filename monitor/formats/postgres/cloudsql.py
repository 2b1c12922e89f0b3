"""Google Cloud SQL: Cloud Logging entries that hold the text log, or pgaudit's fields."""

import re

import msgspec
from msgspec import Struct

from monitor.formats.jsonlines import decode_records
from monitor.formats.postgres.audit import AUDIT_END, audit_start
from monitor.formats.postgres.chunks import ChunkedEntry, ChunkedLog
from monitor.formats.postgres.record import Records
from monitor.records.batch import Batch

_STATEMENT_LINE = re.compile(rb"\n(?=[^\t\n][^\n]{0,600}?STATEMENT:  )")


class _Labels(Struct, frozen=True, gc=False):
    database_id: str = ""


class _InstanceResource(Struct, frozen=True, gc=False):
    labels: _Labels = _Labels()


class _AuditRequest(Struct, gc=False, rename="camel"):
    audit_class: str = ""
    chunk_index: int = 1
    chunk_count: int = 1
    command: str = ""
    database: str = ""
    database_session_id: int | str = ""
    statement: str = ""
    statement_id: int | str = ""
    substatement_id: int | str = ""
    user: str = ""


class _Payload(Struct, gc=False):
    request: _AuditRequest | None = None


class _CloudSQLEntry(Struct, gc=False, rename="camel"):
    timestamp: str
    text_payload: str = ""
    proto_payload: _Payload | None = None
    resource: _InstanceResource = _InstanceResource()


_DECODER = msgspec.json.Decoder(_CloudSQLEntry)


class CloudSQL(ChunkedLog):
    @staticmethod
    def recognises(record: bytes) -> bool:
        is_audit = b'"auditClass"' in record and (b"cloudsql" in record or b"cloud.sql" in record)
        return record.startswith(b"{") and (
            is_audit or b"cloudsql.googleapis.com%2Fpostgres.log" in record
        )

    @staticmethod
    def ends_record(line: bytes) -> bool:
        return line.endswith(b"}")

    def records(self, batch: Batch) -> Records:
        for position, entry in decode_records(batch, _DECODER, self.context):
            server = entry.resource.labels.database_id
            audit = entry.proto_payload.request if entry.proto_payload else None
            text = entry.text_payload.encode()
            if audit and audit.audit_class and not text:
                self._read_audit(position, entry.timestamp, server, audit)
            elif not text:
                self.context.stats.skip("other_program")
            elif text[:1] == b"\t":
                self.extend(server, b"\n" + text)
            else:
                for part in _STATEMENT_LINE.split(text, 1) if b"\n" in text else (text,):
                    self.begin(ChunkedEntry(position, entry.timestamp, server, "", server, part))
        return self.whole_records()

    def _read_audit(self, position: int, timestamp: str, server: str, audit: _AuditRequest) -> None:
        """Puts back together the line that Cloud SQL took apart."""
        ids = str(audit.statement_id), str(audit.substatement_id)
        key = server, audit.database_session_id, ids
        is_last = audit.chunk_index >= audit.chunk_count
        text = audit.statement.replace('"', '""') + (AUDIT_END if is_last else "")
        if audit.chunk_index > 1:
            entry = self.extend(key, text.encode(), audit.chunk_index)
        else:
            prefix = f"[{audit.database_session_id}]: db={audit.database},user={audit.user} LOG:  "
            text = prefix + audit_start(*ids, audit.audit_class, audit.command) + text
            entry = ChunkedEntry(position, timestamp, server, "", key, text.encode(), chunk=1)
            self.begin(entry)
        if entry:
            entry.lacks_chunks = not is_last
