"""txmon's own audit trail: who changed what, when and why. Entries are never changed."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from monitor.policies.overrides import Override, Silence

AuditAction = Literal["accept", "silence", "withdraw", "forget", "rename"]


class AuditEntry(Struct, frozen=True, kw_only=True):
    id: str
    time: datetime
    action: AuditAction
    author: str = ""  # empty for what release 0.2.0 saved
    comment: str = ""
    override: Override | None = None  # the one that was added or withdrawn
    server: str | None = None  # None is every server
    user: str | None = None  # the account to forget; None is the whole server
    new_name: str | None = None

    @property
    def details(self) -> tuple[str, ...]:
        """What its override covers."""
        if isinstance(self.override, Silence):
            return (self.override.terms,)
        return self.override.scope if self.override else ()

    @property
    def summary(self) -> str:
        """Completes "the author ..."."""
        match self.action:
            case "forget" if self.user:
                return f"made txmon forget account {self.user} on {self.server or 'every server'}"
            case "forget":
                return f"made txmon forget server {self.server}"
            case "rename":
                return f"renamed server {self.server} to {self.new_name}"
            case "withdraw":
                return f"withdrew {self.override}"
            case _:
                return f"added {self.override}"
