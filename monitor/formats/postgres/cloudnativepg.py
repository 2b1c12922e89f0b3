"""CloudNativePG: the instance manager's JSON, with each csvlog row under `record`."""

import msgspec
from msgspec import Struct, field

from monitor.formats.jsonlines import decode_records
from monitor.formats.postgres.audit import AUDIT_END, audit_start
from monitor.formats.postgres.log import PostgresLog
from monitor.formats.postgres.record import LogRecord, Records
from monitor.records.batch import Batch


class _PodAudit(Struct, gc=False):
    statement_id: str = ""
    substatement_id: str = ""
    group: str = field(default="", name="class")
    command: str = ""
    statement: str = ""
    rows: str = ""


class _Row(Struct, gc=False):
    log_time: str = ""
    user_name: str = ""
    database_name: str = ""
    connection_from: str = ""
    session_id: str = ""
    virtual_transaction_id: str = ""
    error_severity: str = ""
    sql_state_code: str = ""
    message: str = ""
    detail: str = ""
    context: str = ""
    query: str = ""
    application_name: str = ""
    audit: _PodAudit | None = None


class _PodLine(Struct, gc=False):
    logging_pod: str = ""
    record: _Row | None = None


_DECODER = msgspec.json.Decoder(_PodLine)


class CloudNativePG(PostgresLog):
    by_line = True

    @staticmethod
    def recognises(record: bytes) -> bool:
        return record.startswith(b"{") and (
            b'"logging_pod"' in record or (b'"record"' in record and b'"log_time"' in record)
        )

    def records(self, batch: Batch) -> Records:
        for position, line in decode_records(batch, _DECODER, self.context):
            row = line.record
            if row is None or not row.log_time:
                self.context.stats.skip("other_program")
                continue
            if it := row.audit:
                start = audit_start(it.statement_id, it.substatement_id, it.group, it.command)
                sql, rows = it.statement.replace('"', '""'), it.rows and f",{it.rows}"
                row.message = start + sql + AUDIT_END + rows
            record = LogRecord(
                row.message,
                row.log_time,
                row.error_severity,
                row.session_id,
                row.user_name,
                row.database_name,
                row.connection_from.rpartition(":")[0] or row.connection_from,
                row.application_name,
                row.virtual_transaction_id,
                row.sql_state_code,
                row.query,
                line.logging_pod.rpartition("-")[0],  # the cluster, which outlives a failover
                row.detail,
                row.context,
            )
            yield position, record
