"""What a log has shown so far, and from that what its settings keep from txmon."""

from collections.abc import Iterable

from monitor.records.event import Event

NO_STATEMENTS = (
    "This PostgreSQL log holds no statements. Set log_min_duration_statement = 0 and "
    "log_connections = on, keep lc_messages in English, and reload the server."
)
NO_TIME = "The lines carry no time. Start log_line_prefix with %m, and reload the server."
NOT_ENGLISH = (
    "The server's messages are not in English, so its durations, errors and logins go unseen. Set "
    "lc_messages = 'C', and reload the server."
)
OTHER_PREFIX = (
    "Lines do not match the given log_line_prefix. Copy the value from SHOW log_line_prefix, or "
    "leave it out to have it inferred."
)
_AMBIGUOUS_PREFIX = (
    "The fields before each message cannot be told apart for sure, so users, clients or "
    "applications may be missing or wrong. Give the value of SHOW log_line_prefix with "
    "--log-line-prefix, or as `log_line_prefix` in the config."
)
_MISREAD = {"translated": NOT_ENGLISH, "ambiguous prefix": _AMBIGUOUS_PREFIX}

# What a complete log shows, and what is lost without each.
_WITHOUT = {
    "user": "Statements name no user, so all accounts are judged as one. Add %u@%d to "
    "log_line_prefix, or log to jsonlog.",
    "client": "Statements name no client, so a new network goes unseen. Add %h to "
    "log_line_prefix, or log to jsonlog.",
    "application": "Statements name no application, so a new tool goes unseen. Add %a to "
    "log_line_prefix, and have clients set application_name.",
    "duration": "Statements have no duration, so slowdowns and errors that come after 2 seconds "
    "go unseen. Set log_min_duration_statement = 0.",
    "reads": "Quick reads are not logged, so most access to data goes unseen. Set "
    "log_min_duration_statement = 0.",
    "rows": "Statements have no row counts, so a bulk read or write shows only in its shape and "
    "duration. Load pgaudit with pgaudit.log = 'read, write, ddl, role, misc_set' and "
    "pgaudit.log_rows = on.",
    "login": "No successful login has been logged. Set log_connections = on.",
}
# A setting whose records are rare may be on although none has come yet.
_RARELY_SEEN = {
    "audit SET": "misc_set in pgaudit.log (a session that turns its logging off)",
    "audit ROLE": "role in pgaudit.log (role changes while other logging is off)",
    "audit DDL": "ddl in pgaudit.log (schema changes inside functions)",
    "lock wait": "log_lock_waits (who blocks whom)",
    "replication": "log_replication_commands (base backups)",
}
_ONE_CLIENT = (
    "All statements come from one address. If that is PgBouncer, set application_name_add_host "
    "= 1 there, and read its log too for the logins that it refuses."
)
_POOLED = (
    "Clients come through PgBouncer, which refuses bad logins by itself: read its log too, under "
    "the same server name."
)


class Coverage:
    def __init__(self, evidence: Iterable[str]) -> None:
        self.evidence = set(evidence)
        self._first_client: str | None = None
        self._sample_size = 1000  # events to look at closely; later, one from each batch

    def note(self, events: list[Event]) -> None:
        sample = events[: max(self._sample_size, 1)]
        self._sample_size -= len(sample) if "statement" in self.evidence else 0
        for event in sample:
            if event.kind == "statement" and not event.error:
                self._note_statement(event)

    def _note_statement(self, event: Event) -> None:
        self._first_client = self._first_client or event.client
        shown = {
            "statement": True,
            "user": event.user,
            "client": event.client,
            "clients": event.client != self._first_client,
            "application": event.application,
            "duration": event.duration_ms is not None,
            "reads": event.operation == "SELECT" and (event.duration_ms or 0.0) < 1,
            "rows": event.rows is not None,
        }
        self.evidence.update(name for name, seen in shown.items() if seen)

    def diagnosis(self) -> str | None:
        if "statement" in self.evidence:
            return None
        return NOT_ENGLISH if "translated" in self.evidence else NO_STATEMENTS

    def blind_spots(self) -> list[str]:
        if "statement" not in self.evidence:
            return []
        spots = [advice for name, advice in _MISREAD.items() if name in self.evidence]
        spots += [loss for name, loss in _WITHOUT.items() if name not in self.evidence]
        if unseen := [it for name, it in _RARELY_SEEN.items() if name not in self.evidence]:
            spots.append(f"No record shows that these are on, so check them: {'; '.join(unseen)}.")
        if "pooled" in self.evidence:
            spots.append(_POOLED)
        elif "client" in self.evidence and "clients" not in self.evidence:
            spots.append(_ONE_CLIENT)
        return spots
