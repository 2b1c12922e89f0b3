"""What to tell someone whose records are in no format that txmon reads."""

import re
from collections.abc import Sequence

from monitor.formats.catalogue import FORMATS, TEXT_EXPORT, parser_for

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


def advice_on(records: Sequence[bytes]) -> str:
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
