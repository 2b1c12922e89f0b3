"""Connections and statements that were lately found ordinary, and need not be scored again."""

from typing import NamedTuple

from msgspec import Struct

from monitor.activity.actor import Actor
from monitor.activity.counting import Counter
from monitor.profiles.account import AccountProfile
from monitor.profiles.store import ProfileStore

MAX_CONNECTIONS = 20_000
MAX_STATEMENTS = 20_000

ConnectionKey = tuple[str | None, ...]  # user, client, pooler, application, database
Limits = tuple[float, float, float]  # the age until which it holds, rows, milliseconds


class RoutineState(Struct, gc=False):
    connections: dict[ConnectionKey, tuple[str, float]] = {}  # its account, and an age
    statements: dict[str, dict[str, Limits]] = {}  # by account and `StatementInfo.identity`
    added: int = 0


class Connection(NamedTuple):
    until: float  # an age
    account: AccountProfile
    actor: Actor
    statements: dict[str, Limits]


class Routine:
    def __init__(self, state: RoutineState, profiles: ProfileStore, counter: Counter) -> None:
        self.connections: dict[ConnectionKey, Connection] = {}
        self._state, self._counter = state, counter
        for key, (name, until) in state.connections.items():
            self.add_connection(key, profiles.accounts[name], until)

    def add_connection(self, key: ConnectionKey, account: AccountProfile, until: float) -> None:
        if len(self.connections) >= MAX_CONNECTIONS:
            self.connections.clear()
        actor, statements = self._counter.actor(account.name), self._statements(account)
        self.connections[key] = Connection(until, account, actor, statements)

    def add_statement(self, identity: str, account: AccountProfile, limits: Limits) -> None:
        if self._state.added >= MAX_STATEMENTS:
            self.clear()
        statements = self._statements(account)
        self._state.added += identity not in statements
        statements[identity] = limits

    def clear(self) -> None:
        self.connections.clear()
        self._state.statements, self._state.added = {}, 0

    def state(self) -> RoutineState:
        self._state.connections = {
            k: (it.account.name, it.until) for k, it in self.connections.items()
        }
        return self._state

    def _statements(self, account: AccountProfile) -> dict[str, Limits]:
        return self._state.statements.setdefault(account.name, {})
