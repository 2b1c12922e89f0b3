"""What to tell someone whose records are in no format that txmon reads."""

import re

from monitor.formats.catalogue import FORMATS, TEXT_EXPORT, parser_for
from monitor.formats.cdc.schema_id import NO_REGISTRY, split_message
from monitor.records.batch import Batch

_FOREIGN = {
    "an RDS activity stream": rb"DatabaseActivityMonitoringRecord|databaseActivityEventList",
    "a MongoDB log": rb'"\$date".{0,200}"ctx"',
    "an Oracle audit trail": rb"^Audit (?:file|trail)|^ACTION ?:|^DATABASE USER ?:",
    "a SQL Server audit log": rb"MSSQL|audit_schema_version|server_principal_name",
}
_MAPPING = (
    "txmon can read any flat JSON or CSV records through a field mapping: name their time, actor "
    "and other fields under `mapping:` in the config (see docs/mapping.md)."
)


def advice_on(batch: Batch) -> str:
    records = batch.records
    schema_id, _ = split_message(records[0], batch.headers[0] if batch.headers else ())
    if schema_id and schema_id.value and batch.keys is not None:
        return NO_REGISTRY
    sample = b"\n".join(record[:20_000] for record in records[:50])
    for name, sign in _FOREIGN.items():
        if re.search(sign, sample, re.MULTILINE):
            return f"This looks like {name}, for which there is no parser. {_MAPPING}"
    if any(map(TEXT_EXPORT.match, records)):
        return (
            "This is a cloud's log exported as text, CSV or YAML. Export it as JSON: "
            "`aws logs ... --output json`, or `gcloud logging read --format=json`."
        )
    for name in FORMATS:
        if advice := parser_for(name).advice(records):
            return advice
    if b"\0" in sample:
        return "The records are not UTF-8 text. Give txmon the log as the server wrote it."
    return f"The records are in no known format ({', '.join(FORMATS)}). {_MAPPING}"
