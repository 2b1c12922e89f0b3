"""The dangerous things that a statement can do. `monitor.sql` finds them."""

from typing import Literal, NamedTuple

# takeover: gives lasting control or hides what follows, so it alerts whoever does it.
# data: reads or destroys one table's rows. admin: a DBA's ordinary work.
# injection: people type this all day, so it tells only when an application sends it.
Family = Literal["takeover", "data", "admin", "injection"]


class RiskKind(NamedTuple):
    family: Family
    weight: float  # its score from an account that never does such a thing
    action: str  # completes "the account ..."
    attempt: str  # completes "the account tried to ..."
    technique: str | None = None  # MITRE ATT&CK


# fmt: off
RISKS: dict[str, RiskKind] = {
    "outside_access": RiskKind("takeover", 5.0, "reached outside the database", "reach outside the database", "T1059"),
    "full_privileges": RiskKind("takeover", 5.0, "granted sweeping privileges", "grant sweeping privileges", "T1098"),
    "safeguard_change": RiskKind("takeover", 5.0, "changed logging or a safeguard", "change logging or a safeguard", "T1562"),
    "credential_read": RiskKind("takeover", 4.2, "read password hashes", "read password hashes", "T1003"),
    "privileged_code": RiskKind("takeover", 4.2, "installed privileged code", "install privileged code", "T1505.001"),
    "replication": RiskKind("data", 4.2, "copied the whole server", "copy the whole server", "T1005"),
    "destruction": RiskKind("data", 4.2, "dropped or emptied {table}", "drop or empty {table}", "T1485"),
    "unfiltered_write": RiskKind("data", 3.8, "changed every row of {table}", "change every row of {table}", "T1565.001"),
    "export": RiskKind("data", 3.6, "exported {table}", "export {table}", "T1213"),
    "bulk_read": RiskKind("data", 3.4, "read all of {table}", "read all of {table}", "T1213"),
    "secret_read": RiskKind("data", 2.0, "read secret columns of {table}", "read secret columns of {table}", "T1552"),
    "privilege_change": RiskKind("admin", 3.4, "changed roles or privileges", "change roles or privileges", "T1098"),
    "setting_change": RiskKind("admin", 3.2, "changed a server setting", "change a server setting"),
    "code_change": RiskKind("admin", 3.0, "installed or ran server-side code", "install or run server-side code", "T1505.001"),
    "file_listing": RiskKind("admin", 3.0, "listed files on the server", "list files on the server", "T1083"),
    "session_kill": RiskKind("admin", 3.0, "ended other sessions", "end other sessions"),
    "role_switch": RiskKind("admin", 2.9, "switched to another role", "switch to another role", "T1078"),
    "schema_change": RiskKind("admin", 2.0, "changed the schema", "change the schema"),
    "table_lock": RiskKind("admin", 2.4, "locked {table}", "lock {table}"),
    "maintenance": RiskKind("admin", 1.0, "ran maintenance", "run maintenance"),
    "oversize": RiskKind("admin", 3.4, "sent a statement too long to analyse in full", "send a statement too long to analyse in full", "T1027"),
    "tautology": RiskKind("injection", 3.4, "used a condition that is always true", "use a condition that is always true", "T1190"),
    "blind_extraction": RiskKind("injection", 3.4, "tested a value a character at a time", "test a value a character at a time", "T1190"),
    "sleep": RiskKind("injection", 3.1, "told the server to sleep", "make the server sleep", "T1190"),
    "probe": RiskKind("injection", 2.6, "compared two constants", "compare two constants", "T1190"),
    "union": RiskKind("injection", 2.4, "appended a UNION to a query", "append a UNION to a query", "T1190"),
    "catalog_read": RiskKind("injection", 2.2, "read the catalog", "read the catalog", "T1082"),
}
# fmt: on
