"""Turns SQL into events as txmon's readers would, without the cost of parsing a log."""

from functools import cache

from benchmarks.literals import fill
from monitor.records.analysis import Analysis
from monitor.sql import POSTGRES


@cache
def summarise(sql: str) -> tuple[str | None, tuple[str, ...], str, Analysis]:
    """The operation, tables, shape and analysis, in the order of an event's fields."""
    statement = POSTGRES.statement(fill(sql))
    return statement.operation, statement.tables, statement.shape, statement.analysis
