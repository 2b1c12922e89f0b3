"""A statement with its varying names folded, worked out once for each shape."""

import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from monitor.profiles.names import MAX_NAME, table_name, without_serials
from monitor.records.analysis import Access, Analysis, Risk, Verb
from monitor.records.event import Kind

MAX_KEY = 160
_SESSION_CONTROL = ("BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "DISCARD", "DEALLOCATE")


class TableUse(NamedTuple):
    verb: Verb
    table: str  # folded
    habit: str  # both, as an account's profile knows them


class StatementInfo(Struct, frozen=True, gc=False):
    key: str  # the shape, the same for every partition and every tenant's schema
    identity: str  # also tells apart calls of one function that did different things
    accesses: tuple[TableUse, ...] = ()
    schema: str | None = None  # the first that is not the default
    writes: bool = False
    is_trivial: bool = False  # says nothing about its author: a login, BEGIN, a ping
    bounds_transaction: bool = False


LOGIN = StatementInfo("login", "login", is_trivial=True)


@lru_cache(maxsize=8192)
def statement_info(
    kind: Kind,
    shape: str | None,
    operation: str | None,
    tables: tuple[str, ...],
    analysis: Analysis,
) -> StatementInfo:
    if kind == "login":
        return LOGIN
    effects = _effects(tables, analysis.accesses, analysis.risks)
    key = shape_key(shape or f"{operation or 'event'} {', '.join(tables)}", effects.schemas)
    does_nothing = not (analysis.accesses or analysis.risks)
    return StatementInfo(
        key,
        _digest(f"{key} {effects.summary}"),
        effects.accesses,
        effects.schema,
        effects.writes,
        is_trivial=does_nothing and (key == "select ?" or operation in _SESSION_CONTROL),
        bounds_transaction=operation == "BEGIN" or analysis.ends is not None,
    )


class _Effects(Struct, frozen=True, gc=False):
    accesses: tuple[TableUse, ...]
    schemas: list[str]
    schema: str | None
    writes: bool
    summary: str  # it goes into saved identities


@lru_cache(maxsize=1024)
def _effects(
    tables: tuple[str, ...], accesses: tuple[Access, ...], risks: tuple[Risk, ...]
) -> _Effects:
    """A query builder's endless shapes share a few of these."""
    schemas = schemas_of(tables)
    folded = tuple(dict.fromkeys([(it.verb, table_name(it.table)) for it in accesses]))
    schema = next((it[:MAX_NAME] for it in schemas if it != "public" and accesses), None)
    verbs = {verb for verb, _ in folded}
    # What a routine does for an account is no precedent for doing the same directly.
    how = " by routine" if "call" in verbs else ""
    uses = [TableUse(verb, it, f"{verb} {it}{how * (verb != 'call')}") for verb, it in folded]
    summary = str((folded, schema, [(risk.name, risk.detail) for risk in risks]))
    return _Effects(tuple(uses), schemas, schema, not verbs <= {"read", "call"}, summary)


def schemas_of(tables: tuple[str, ...]) -> list[str]:
    return [table.lower().rpartition(".")[0] for table in tables if "." in table]


def shape_key(shape: str, schemas: list[str], fold: Callable[[str], str] = without_serials) -> str:
    """Short enough to keep thousands of, with both the verb and the filter still legible."""
    text = shape.lower().replace('"', "").replace("`", "").rstrip("; ")
    if text.startswith("set search_path"):
        return "set search_path"
    for schema in schemas:
        text = text.replace(f"{schema}.", "")
    text = fold(text)
    return text if len(text) <= MAX_KEY else f"{text[:50]} … {text[-95:]} [{_digest(text)}]"


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode('utf-8', 'replace')):08x}"
