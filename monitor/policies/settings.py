"""The `detection` and `policies` sections of the config."""

from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta, Struct

from monitor.policies.matchers import check_matchers
from monitor.policies.schedule import WeeklyWindow, parse_window
from monitor.records.alert import Severity
from monitor.records.risks import RISKS

Sensitivity = Literal["low", "normal", "high"]
# Any one of them may fit. An empty list is refused, as it would read as "no condition".
Patterns = Annotated[tuple[str, ...], Meta(min_length=1)]


class SensitivityRule(Struct, frozen=True, forbid_unknown_fields=True):
    sensitivity: Sensitivity
    server: str = "*"
    user: str = "*"


class DetectionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    sensitivity: Sensitivity = "normal"
    sensitive_tables: tuple[str, ...] = ()  # names or glob patterns
    daily_budget: Annotated[int, Meta(ge=1)] = 20  # warnings a day for each server
    sensitivity_rules: tuple[SensitivityRule, ...] = ()

    def sensitivity_for(self, server: str, user: str | None) -> Sensitivity:
        """That of the first rule that fits, or else the general one."""
        for rule in self.sensitivity_rules:
            if fnmatchcase(server, rule.server) and fnmatchcase(user or "", rule.user):
                return rule.sensitivity
        return self.sensitivity


class Condition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    """Holds when everything that it names does."""

    server: Patterns = ()
    database: Patterns = ()
    user: Patterns = ()
    client: Patterns = ()
    application: Patterns = ()
    table: Patterns = ()
    operation: Patterns = ()
    risk: Patterns = ()
    min_rows: Annotated[int, Meta(ge=1)] | None = None
    days: Patterns = ()
    hours: str | None = None
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        _ = self.window
        for pattern in self.client:
            check_matchers({"client": pattern})
        for pattern in self.risk:
            if not any(fnmatchcase(name, pattern) for name in RISKS):
                raise ValueError(f"risk is not known. Use one of: {', '.join(sorted(RISKS))}")

    @cached_property
    def window(self) -> WeeklyWindow | None:
        if not (self.days or self.hours):
            return None
        return parse_window(",".join(self.days), self.hours, self.timezone)


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Something that must not happen: whatever fits `match` and none of `exclude`."""

    name: Annotated[str, Meta(min_length=1, max_length=100)]
    match: Condition
    exclude: tuple[Condition, ...] = ()
    severity: Severity = "warning"
    description: str = ""

    def __post_init__(self) -> None:
        if self.match == Condition():
            raise ValueError("match is empty. Name a table, a user or the like; server: '*' is all")
        if Condition() in self.exclude:
            raise ValueError("an empty entry in exclude would exclude everything; remove it")
