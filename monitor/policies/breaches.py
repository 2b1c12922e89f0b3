"""Which policies an event breaks."""

from collections.abc import Hashable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from monitor.policies.actions import Action, actions_of
from monitor.policies.matchers import CONNECTION_FIELDS, names_table, value_matches
from monitor.policies.settings import Condition, Policy
from monitor.records.event import Event

MAX_CACHED = 20_000


class _Candidate(NamedTuple):
    """A policy that is broken unless the event's rows or time say otherwise."""

    policy: Policy
    exclusions: list[list[Condition]]  # for each matching action, those that may still excuse it

    def is_breached(self, event: Event) -> bool:
        return _fits_rows_and_time(self.policy.match, event) and not all(
            any(_fits_rows_and_time(condition, event) for condition in conditions)
            for conditions in self.exclusions
        )


class PolicySet:
    """Falsy when empty. Only rows and time are compared anew for each event."""

    def __init__(self, policies: Iterable[Policy] = ()) -> None:
        self.policies = tuple(policies)
        self._cache: dict[Hashable, list[_Candidate]] = {}
        self._matching = lru_cache(MAX_CACHED)(self._find_matching)

    def __bool__(self) -> bool:
        return bool(self.policies)

    def breaches(self, event: Event) -> Sequence[Policy]:
        """In the order of the config."""
        if not self.policies:
            return ()
        key = (
            event.analysis, event.tables, event.operation, event.kind,
            event.user, event.client, event.application, event.database, event.server,
        )  # fmt: skip
        if (candidates := self._cache.get(key)) is None:
            if len(self._cache) >= MAX_CACHED:
                self._cache.clear()
            candidates = self._cache[key] = self._candidates(event)
        return [it.policy for it in candidates if it.is_breached(event)] if candidates else ()

    def _candidates(self, event: Event) -> list[_Candidate]:
        found = (_candidate(*it, event) for it in self._matching(actions_of(event)))
        return [it for it in found if it]

    def _find_matching(self, actions: tuple[Action, ...]) -> list[tuple[Policy, list[Action]]]:
        """Each policy that is about some of these actions, with those."""
        found = [(it, _actions_matching(it, actions)) for it in self.policies]
        return [(policy, matching) for policy, matching in found if matching]


def matching_tables(policy: Policy, event: Event) -> list[str]:
    """The event's tables that the policy is about."""
    actions = _actions_matching(policy, actions_of(event))
    return list(dict.fromkeys(it.table for it in actions if it.table))


def _actions_matching(policy: Policy, actions: Iterable[Action]) -> list[Action]:
    return [action for action in actions if fits_action(policy.match, action)]


def _candidate(policy: Policy, matching: list[Action], event: Event) -> _Candidate | None:
    match = policy.match
    if event.kind == "server" and not (match.operation or match.risk):
        return None  # a restart or a lock wait is nobody's access
    if not _fits_connection(match, event):
        return None
    applicable = [it for it in policy.exclude if _fits_connection(it, event)]
    exclusions = [[it for it in applicable if fits_action(it, action)] for action in matching]
    undecided = [them for them in exclusions if all(it.min_rows or it.window for it in them)]
    return _Candidate(policy, undecided) if undecided else None


def _fits_connection(condition: Condition, event: Event) -> bool:
    return all(
        any(value_matches(field, pattern, getattr(event, field)) for pattern in patterns)
        for field in CONNECTION_FIELDS
        if (patterns := getattr(condition, field))
    )


@lru_cache(maxsize=MAX_CACHED)
def fits_action(condition: Condition, action: Action) -> bool:
    if condition.table and not (action.table and names_table(condition.table, action.table)):
        return False
    operations = [pattern.upper() for pattern in condition.operation]
    return _any_fits(operations, action.operations) and _any_fits(condition.risk, action.risks)


def _any_fits(patterns: Sequence[str], names: Sequence[str]) -> bool:
    return not patterns or any(fnmatchcase(name, it) for it in patterns for name in names)


def _fits_rows_and_time(condition: Condition, event: Event) -> bool:
    if condition.min_rows and (event.rows or 0) < condition.min_rows:
        return False
    return condition.window is None or condition.window.contains(event.time)
