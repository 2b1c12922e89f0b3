"""What can be known of an event from its shape alone, worked out once for each shape."""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from monitor.features.effects import DESTRUCTION, Effect, effects_of
from monitor.features.names import LONGEST_NAME, without_serials
from monitor.records.event import Kind

MAX_TABLES = 16
LONGEST_TEXT = 4000
READ, INSERT, UPDATE, DELETE = "read", "insert into", "update", "delete from"
ROW_VERBS = {
    "INSERT": INSERT,
    "REPLACE": INSERT,
    "UPDATE": UPDATE,
    "MERGE": UPDATE,
    "DELETE": DELETE,
}
PAST_TENSE = {READ: "read", INSERT: "inserted into", UPDATE: "updated", DELETE: "deleted from"}

_READS = ("SELECT", "TABLE", "WITH", "DECLARE")
_SYSTEM = ("pg_", "information_schema.", "performance_schema.", "mysql.", "sys.")
_SPLICED = re.compile(r"\b(?:or|select|case)\b|;.|\w\(")
_CREATES = re.compile(r"create (?:\w+ ){0,2}table (?!if not exists)")
_COLUMN = re.compile(
    r"(?:alter table .{1,200}? add(?: column)?(?: if not exists)?|update \S+ set) ([\w#]+)"
)
_HOUSEKEEPING = re.compile(r"(?:begin|start transaction|commit|rollback|end|discard|deallocate)\b")


class Access(NamedTuple):
    verb: str
    table: str
    phrase: str  # the two together, as a repertoire holds them


class _Targets(NamedTuple):
    """A statement's tables in lower case, without the server's own."""

    names: tuple[str, ...]  # with their schemas, where they have them
    bare: tuple[str, ...]
    folded: tuple[str, ...]
    schemas: tuple[str, ...]
    schema: str | None  # the first that is not the default


class Form(Struct, frozen=True, gc=False):
    key: str  # the same for every partition and every tenant's schema
    tables: tuple[str, ...]  # folded likewise, and without the server's own
    accesses: tuple[Access, ...]
    effects: tuple[Effect, ...] = ()
    schema: str | None = None
    stem: str | None = None  # the statement up to the first value in its filter
    spliced: bool = False  # more than plain conditions follow the stem
    creates: bool = False  # makes its first table
    column: str | None = None  # the "table column" that it adds, or sets first
    trivial: bool = False  # says nothing about its author: a login, BEGIN, a ping
    writes: bool = False  # to its first table


@lru_cache(maxsize=32768)
def form_of(kind: Kind, shape: str | None, operation: str | None, tables: tuple[str, ...]) -> Form:
    if kind == "login":
        return Form("login", (), (), trivial=True)
    names, bare, folded, schemas, schema = _targets(tables[:MAX_TABLES])
    text = (shape or f"{operation or 'event'} {', '.join(names)}").lower()
    text = text[:LONGEST_TEXT].replace('"', "").replace("`", "").rstrip("; ")
    is_sql = shape is not None and not (kind == "change" and operation in ROW_VERBS)
    effects = effects_of(text, bare) if is_sql else ()
    if operation == "TRUNCATE":
        effects = (DESTRUCTION,)
    for qualifier in schemas:
        text = text.replace(f"{qualifier}.", "")
    if text.startswith("set search_path"):
        text = "set search_path"
    text = without_serials(text)
    column = _COLUMN.match(text)
    where = text.find(" where ")
    stem_end = text.find("?", where) + 1 if where >= 0 else 0
    verb = _verb(operation, text) if folded else None
    return Form(
        key=_abridged(text),
        tables=folded,
        accesses=_accesses(verb, folded) if verb else (),
        effects=effects,
        schema=schema,
        stem=_digest(text[:stem_end]) if stem_end else None,
        spliced=bool(stem_end and _SPLICED.search(text, stem_end)),
        creates=bool(folded and _CREATES.match(text)),
        column=f"{folded[0]} {column[1]}" if folded and column else None,
        trivial=not effects and (text == "select ?" or bool(_HOUSEKEEPING.match(text))),
        writes=verb not in (None, READ),
    )


@lru_cache(maxsize=4096)
def table_name(table: str) -> str:
    return without_serials(table.lower().rpartition(".")[2][:LONGEST_NAME])


@lru_cache(maxsize=4096)
def _targets(tables: tuple[str, ...]) -> _Targets:
    names = [name for name in map(str.lower, tables) if not name.startswith(_SYSTEM)]
    schemas = [name.rpartition(".")[0] for name in names if "." in name]
    return _Targets(
        tuple(names),
        tuple([name.rpartition(".")[2] for name in names]),
        tuple(dict.fromkeys(map(table_name, names))),
        tuple(schemas),
        next((schema[:LONGEST_NAME] for schema in schemas if schema != "public"), None),
    )


def _verb(operation: str | None, text: str) -> str | None:
    """What it does to the rows of its first table, if anything."""
    if operation == "COPY":
        return READ if " to " in text else INSERT
    return READ if operation is None or operation in _READS else ROW_VERBS.get(operation)


@lru_cache(maxsize=4096)
def _accesses(first_verb: str, tables: tuple[str, ...]) -> tuple[Access, ...]:
    verbs = [first_verb] + [READ] * (len(tables) - 1)
    return tuple(Access(v, table, f"{v} {table}") for v, table in zip(verbs, tables, strict=True))


def _abridged(text: str) -> str:
    """Short enough to keep thousands of, with both the verb and the filter still legible."""
    return text if len(text) <= 160 else f"{text[:50]} … {text[-95:]} [{_digest(text)}]"


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode('utf-8', 'replace')):08x}"
