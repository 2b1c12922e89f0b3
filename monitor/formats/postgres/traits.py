"""No record says how the server is set to log, so this is learned from what it writes."""

from msgspec import Struct, field

QUICK_MS = 1.0  # a log that times a statement this quick times them all
MAX_MISSED_AUDITS = 20  # prepared reads in a row with no audit record, after which none is expected
MAX_USERS = 10_000


class LogTraits(Struct):
    timed: dict[str, bool] = {}  # by user, as a role can have its own settings
    mostly_timed: bool = False  # for users not seen yet
    announces_reads: bool = False  # log_statement is "all"
    audit_waits_left: int = field(default=MAX_MISSED_AUDITS, name="patience")

    def logs_durations(self, user: str | None) -> bool:
        """Whether each of this user's statements gets a duration."""
        return self.timed.get(user or "", self.mostly_timed)

    def logs_all(self, user: str | None) -> bool:
        """Whether the server itself logs each of this user's statements."""
        return self.announces_reads or self.logs_durations(user)

    def note_timing(self, user: str | None, timed: bool) -> None:
        if len(self.timed) >= MAX_USERS:
            self.timed.clear()
        self.timed[user or ""] = self.mostly_timed = timed
