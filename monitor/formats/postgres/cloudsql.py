"""Google Cloud SQL: Cloud Logging entries that hold the text log, or pgaudit's fields."""

import re

import msgspec
from msgspec import Struct

from monitor.formats.jsonlines import decoded
from monitor.formats.postgres.audit import audit_message
from monitor.formats.postgres.chunks import ChunkedLog, Entry
from monitor.formats.postgres.record import Records
from monitor.records.batch import Batch

_STATEMENT_LINE = re.compile(rb"\n(?=[^\t\n][^\n]{0,600}?STATEMENT:  )")


class _Labels(Struct, frozen=True, gc=False):
    database_id: str = ""


class _Resource(Struct, frozen=True, gc=False):
    labels: _Labels = _Labels()


class _Audit(Struct, gc=False, rename="camel"):
    audit_class: str = ""
    chunk_index: int = 1
    database: str = ""
    database_session_id: int | str = ""
    statement: str = ""
    statement_id: int | str = ""
    substatement_id: int | str = ""
    user: str = ""


class _Payload(Struct, gc=False):
    request: _Audit | None = None


class _Entry(Struct, gc=False, rename="camel"):
    timestamp: str
    text_payload: str = ""
    proto_payload: _Payload | None = None
    resource: _Resource = _Resource()


_DECODER = msgspec.json.Decoder(_Entry)


class CloudSQL(ChunkedLog):
    @staticmethod
    def recognises(record: bytes) -> bool:
        signs = (b"cloudsql.googleapis.com%2Fpostgres.log", b"cloud.sql.audit.v1.PgAuditEntry")
        return record.startswith(b"{") and any(sign in record for sign in signs)

    @staticmethod
    def ends_record(line: bytes) -> bool:
        return line.endswith(b"}")

    def records(self, batch: Batch) -> Records:
        for position, entry in decoded(batch, _DECODER, self.context):
            server = entry.resource.labels.database_id
            audit = entry.proto_payload.request if entry.proto_payload else None
            text = entry.text_payload or (_as_text(audit) if audit else "")
            if not text:
                self.context.stats.skip("other_program")
            elif text[0] == "\t":
                self.extend(f"{server}/", text.encode())
            elif "\n" not in text:
                self.begin(Entry(position, entry.timestamp, server, f"{server}/", text.encode()))
            else:
                for part in _STATEMENT_LINE.split(text.encode(), 1):
                    self.begin(Entry(position, entry.timestamp, server, f"{server}/", part))
        return self.whole_records()


def _as_text(audit: _Audit) -> str:
    """The line that Cloud SQL took apart. Of a statement in several chunks, the first is read."""
    if not audit.audit_class or audit.chunk_index > 1:
        return ""
    ids = str(audit.statement_id), str(audit.substatement_id)
    message = audit_message(*ids, audit.audit_class, audit.statement)
    return f"[{audit.database_session_id}]: db={audit.database},user={audit.user} LOG:  {message}"
