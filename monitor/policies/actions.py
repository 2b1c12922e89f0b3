"""Splits an event into the separate things that it did, so that one cannot hide another."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from monitor.records.analysis import Analysis, Risk, Verb
from monitor.records.event import Event, Kind
from monitor.sql import POSTGRES

MAX_CACHED = 1024

_OPERATIONS: dict[Verb, tuple[str, ...]] = {
    "read": ("SELECT", "READ"),
    "insert": ("INSERT", "WRITE"),
    "update": ("UPDATE", "WRITE"),
    "delete": ("DELETE", "WRITE"),
    "call": ("CALL",),
}
_ROW_OPERATIONS = {names[0]: names for names in _OPERATIONS.values()}
_READING_RISKS = ("bulk_read", "secret_read", "credential_read", "export")


class Action(NamedTuple):
    table: str | None
    operations: tuple[str, ...]  # each name that it goes by: ("DROP TABLE", "DROP")
    risks: tuple[str, ...] = ()


def actions_of(event: Event) -> tuple[Action, ...]:
    """Each access, each risk, and whatever else the event names. There is always one."""
    analysis = replace(event.analysis, stem=None)  # so that more shapes share their actions
    return _actions(event.kind, event.operation, event.tables, analysis)


@lru_cache(MAX_CACHED)
def _actions(
    kind: Kind, operation: str | None, tables: tuple[str, ...], analysis: Analysis
) -> tuple[Action, ...]:
    event = Event(0, kind, "", operation=operation, tables=tables, analysis=analysis)
    operations = _names_of("LOGIN" if event.kind == "login" else event.operation)
    actions = [*_accesses(event, operations)]
    actions += [
        Action(risk.table, _operations_of(risk, operations), (risk.name,))
        for risk in event.analysis.risks
    ]
    covered = {action.table for action in actions}
    actions += [
        Action(table, operations, _risks_on(event, table))
        for table in event.tables
        if table not in covered
    ]
    if not actions or not set(operations) <= {name for it in actions for name in it.operations}:
        table = next(iter(event.tables), None)
        actions.append(Action(table, operations, _risks_on(event, table)))
    return tuple(actions)


def _accesses(event: Event, operations: tuple[str, ...]) -> Iterator[Action]:
    # A lone COPY or MERGE also goes by that name. An INSERT's read is no insert.
    shared = event.analysis.statements == 1 and event.operation not in _ROW_OPERATIONS
    for access in event.analysis.accesses:
        names = _OPERATIONS[access.verb] + (operations if shared else ())
        yield Action(access.table, names, _risks_on(event, access.table))


def _risks_on(event: Event, table: str | None) -> tuple[str, ...]:
    """Among several statements, a risk may be a neighbour's."""
    if event.analysis.statements > 1:
        return ()
    return tuple(risk.name for risk in event.analysis.risks if risk.table in (table, None))


def _operations_of(risk: Risk, of_event: tuple[str, ...]) -> tuple[str, ...]:
    # Every dialect reads a shape's opening words alike.
    names = _names_of(risk.statement and POSTGRES.statement(risk.statement).operation) or of_event
    if risk.name not in _READING_RISKS:
        return names
    # An INSERT that reads all of a table does not write to that table.
    return _OPERATIONS["read"] + (() if names in _ROW_OPERATIONS.values() else names)


def _names_of(operation: str | None) -> tuple[str, ...]:
    if not operation:
        return ()
    if operation == "TRUNCATE":
        return operation, "WRITE"
    return _ROW_OPERATIONS.get(operation) or (operation, operation.partition(" ")[0])
