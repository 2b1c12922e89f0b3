"""Connections and statements that were lately found ordinary, and need not be scored again."""

from msgspec import Struct

from monitor.activity.actor import Actor
from monitor.activity.counting import WindowCounter
from monitor.profiles.account import AccountProfile
from monitor.profiles.clock import hour_of
from monitor.profiles.store import ProfileStore

MAX_CONNECTIONS = 20_000
MAX_STATEMENTS = 20_000

ConnectionKey = tuple[str | None, ...]  # user, client, pooler, application, database
Limits = tuple[float, float, float]  # the age until which it holds, rows, milliseconds


class RoutineState(Struct, gc=False):
    connections: dict[ConnectionKey, tuple[str, float, float]] = {}  # as in `Connection`
    statements: dict[str, dict[str, Limits]] = {}  # by account and `StatementInfo.identity`
    added: int = 0


class Connection(Struct, gc=False):
    until: float  # the age at which its hour, or its account's visit, ends
    account: AccountProfile
    actor: Actor
    statements: dict[str, Limits]
    verified_until: float  # before this, it may be renewed unscored at any of its usual hours


class Routine:
    def __init__(self, state: RoutineState, profiles: ProfileStore, counter: WindowCounter) -> None:
        self.connections: dict[ConnectionKey, Connection] = {}
        self._state, self._profiles, self._counter = state, profiles, counter
        for key, (name, *ages) in state.connections.items():
            self.add_connection(key, profiles.accounts[name], *ages)

    def add_connection(
        self, key: ConnectionKey, account: AccountProfile, until: float, verified_until: float
    ) -> None:
        if len(self.connections) >= MAX_CONNECTIONS:
            self.connections.clear()
        actor, statements = self._counter.actor(account.name), self._statements(account)
        self.connections[key] = Connection(until, account, actor, statements, verified_until)

    def add_statement(self, identity: str, account: AccountProfile, limits: Limits) -> None:
        if self._state.added >= MAX_STATEMENTS:
            self.clear()
        statements = self._statements(account)
        self._state.added += identity not in statements
        statements[identity] = limits

    def renew(self, key: ConnectionKey) -> bool:
        """Whether the connection is still routine, if need be for one more of its usual hours."""
        connection, clock = self.connections.get(key), self._profiles.clock
        if connection is None or clock.age >= connection.verified_until:
            return False
        if clock.age >= connection.until:
            hour = str(hour_of(clock.now))
            if not connection.account.has_habit("hour", hour, clock):
                return False
            connection.account.learn("hour", hour, clock)
            self._profiles.note_visit(connection.account)
            connection.until = clock.age + clock.rest_of_visit
        return True

    def clear(self) -> None:
        self.connections.clear()
        self._state.statements, self._state.added = {}, 0

    def state(self) -> RoutineState:
        self._state.connections = {
            k: (it.account.name, it.until, it.verified_until) for k, it in self.connections.items()
        }
        return self._state

    def _statements(self, account: AccountProfile) -> dict[str, Limits]:
        return self._state.statements.setdefault(account.name, {})
