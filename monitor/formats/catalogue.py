"""Every format, in the order in which they are asked to recognise a record."""

import functools
import pkgutil
import re
from difflib import get_close_matches

from monitor.formats.parser import Parser
from monitor.records.errors import TxmonError

FORMATS = {
    "postgres-jsonlog": "postgres.jsonlog:Jsonlog",
    "postgres-cloudnativepg": "postgres.cloudnativepg:CloudNativePG",
    "postgres-cloudsql": "postgres.cloudsql:CloudSQL",
    "postgres-csvlog": "postgres.csvlog:Csvlog",
    "postgres-syslog": "postgres.syslog:Syslog",
    "postgres-stderr": "postgres.stderr:Stderr",
    "pgbouncer": "postgres.pgbouncer:PgBouncer",
    "events": "events:Events",
    "mysql-slow": "mysql.slow:SlowLog",
    "mysql-general": "mysql.general:GeneralLog",
    "mysql-error": "mysql.error_log:ErrorLog",
    "mysql-azure": "mysql.azure:AzureLog",
    "mariadb-audit": "mysql.mariadb_audit:MariadbAudit",
    "mysql-enterprise-audit": "mysql.json_audit:EnterpriseAudit",
    "percona-audit": "mysql.json_audit:PerconaAudit",
    "canal": "cdc.canal:Canal",
    "debezium": "cdc.debezium:Debezium",
    "debezium-avro": "cdc.avro:DebeziumAvro",
    "wal2json": "cdc.wal2json:Wal2json",
    "maxwell": "cdc.maxwell:Maxwell",
    "mapped": "mapped.parser:Mapped",
}

# These find their signs anywhere in a line, and so would find them in a line that is only quoted.
_TEXT_FORMATS = frozenset(("postgres-syslog", "postgres-stderr", "pgbouncer", "mariadb-audit"))
_JSON = re.compile(
    rb'(?:\xef\xbb\xbf)?(?:[\s\[]*+\{\s*+"|\s*+\[\s*+"|\s++")'
    rb'|(?:(?!:  )[^{\']){1,400}+(?<= )\{"'  # behind a header
)
# The text output of aws logs, a CSV from its console, and the YAML of gcloud.
TEXT_EXPORT = re.compile(rb"EVENTS\t|\d{13},|\s*+(?:textPayload|message): ")


@functools.cache
def parser_for(name: str) -> type[Parser]:
    if name not in FORMATS:
        nearest = [known for known in FORMATS if name in known] or get_close_matches(name, FORMATS)
        hint = f" Did you mean {nearest[0]}?" if nearest else ""
        raise TxmonError(f"There is no format {name!r}.{hint} Choose from: {', '.join(FORMATS)}.")
    parser: type[Parser] = pkgutil.resolve_name(f"monitor.formats.{FORMATS[name]}")
    return parser


def recognise(record: bytes) -> str | None:
    is_quoted = _JSON.match(record) or TEXT_EXPORT.match(record)
    names = (name for name in FORMATS if not (is_quoted and name in _TEXT_FORMATS))
    return next((name for name in names if parser_for(name).recognises(record)), None)
