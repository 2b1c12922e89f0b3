"""The interface of a signal, and what it is given to judge."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from math import inf
from typing import Any, ClassVar

from msgspec import Struct

from monitor.policies.matchers import names_table
from monitor.profiles.account import AccountProfile
from monitor.profiles.clock import DAY, HOUR, WEEK, Clock
from monitor.profiles.statement import StatementInfo
from monitor.profiles.store import ProfileStore
from monitor.records.event import Event, Kind
from monitor.records.finding import Finding, Text, key_of
from monitor.text.words import listing

SENSITIVE = 1.7  # multiplies the scores for a table in `sensitive_tables`
KNOWN_TO_PEERS = 0.5
NEWCOMER = 0.75  # once the week's jobs and people have all been seen
DEPLOY_SECONDS = 3 * HOUR


class Bounds(Struct, frozen=True, gc=False):
    """How long, and up to what size, an account's next runs of a statement may go unscored."""

    seconds: float = DAY
    rows: float = inf
    duration_ms: float = inf


class ScoringContext(Struct, gc=False):
    """One event and its account's record."""

    event: Event
    statement: StatementInfo
    account: AccountProfile
    profiles: ProfileStore
    clock: Clock
    quarantined: Container[str]  # finding keys
    alerted: Container[str]  # those too that have raised an alert and were then learned
    sensitive_tables: Sequence[str]  # patterns
    findings: list[Finding]  # those of the signals that come earlier in the table

    def is_new(self, kind: str, value: str) -> bool:
        """Whether the account has not had the value before, or only in an incident."""
        return (
            not self.account.knows(kind, value, self.clock)
            or key_of(self.account.name, kind, value) in self.quarantined
        )

    def surprise(self, kind: str, value: str) -> float:
        """From 0 to 1: a new value, discounted by how often the account has new ones.

        A newcomer has no record, so it is held to that of its peers and of the server's people.
        """
        if not self.is_new(kind, value):
            return 0.0
        account, clock, is_shared = self.account, self.clock, self.is_known_to_peers(kind, value)
        if not account.is_newcomer(clock):
            return account.stability(kind, clock) * (KNOWN_TO_PEERS if is_shared else 1.0)
        if is_shared or self.profiles.people.knows(kind, value, clock):
            return 0.0
        return NEWCOMER * min(1.0, clock.age / WEEK)

    def is_known_to_peers(self, kind: str, value: str) -> bool:
        """However lately, so that a change which a group makes together is one change."""
        return any(peer.seen(kind, value) for peer in self.profiles.peers_of(self.account))

    def peers_with_habit(self, kind: str, value: str) -> int:
        peers = self.profiles.peers_of(self.account)
        return sum(peer.has_habit(kind, value, self.clock) for peer in peers)

    def usual(self, kind: str, besides: str) -> str | None:
        others = [it for it in self.account.commonest(kind, 4, self.clock) if it != besides]
        return listing(others[:3]) if others else None

    def is_sensitive(self, table: str) -> bool:
        return bool(self.sensitive_tables) and names_table(self.sensitive_tables, table)

    def was_just_created(self, table: str) -> bool:
        """Whether a table, by its folded name, is too young for anyone to have habits about it."""
        created = self.profiles.everyone.seen("created", table)
        return created is not None and self.clock.age - created.first < WEEK

    @property
    def is_administrator(self) -> bool:
        return self.account.knows("risk", "admin", self.clock)

    @property
    def follows_deploy(self) -> bool:
        return self.clock.age - self.profiles.everyone.deployed_at < DEPLOY_SECONDS


class Signal(ABC):
    """Scores an event, and then learns from it. List a new one in `signals/table.py`."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]] = ("statement", "change")  # the events that it is given
    per_connection: ClassVar[bool] = False  # it looks at no statement, so is asked far less often
    learns_failed_logins: ClassVar[bool] = False  # which have no account, and are not scored

    def __init__(self, weights: Mapping[str, float], state: bytes | None = None) -> None:
        self.weights = weights

    @abstractmethod
    def score(self, context: ScoringContext) -> list[Finding]:
        """Changes nothing."""

    @staticmethod
    @abstractmethod
    def describe(finding: Finding) -> Text:
        """One of its findings in words."""

    def learn(self, context: ScoringContext) -> None:
        """Not called for silenced events."""
        return

    def bounds(self, context: ScoringContext) -> Bounds | None:
        """Narrower bounds than the default, if the same statement could score otherwise."""
        return None

    def prepare(self, events: Sequence[Event]) -> None:
        """These are about to be judged: a chance to work on them together."""
        return

    def refit(self, decay: float) -> None:
        """Called every few hours. `decay` is how much older evidence should fade."""
        return

    def snapshot(self) -> bytes | None:
        """State of its own, which comes back as the constructor's `state`."""
        return None

    def finding(
        self, context: ScoringContext, name: str, object: str, share: float, **fields: Any
    ) -> Finding:
        """A finding about the account, which scores `share` of the weight of its name."""
        score = self.weights[name] * share
        subject = context.account.name
        return Finding(self.name, name, subject, object, score, context.event, **fields)


def usually(finding: Finding) -> str:
    return f" (usually {finding.usual})" if finding.usual else ""
