"""What a message's SQL does, worked out once from its tokens, before its shape is cut."""

from typing import Literal

from msgspec import Struct

Verb = Literal["read", "insert", "update", "delete", "call"]


class Access(Struct, frozen=True, array_like=True, gc=False):
    """One use of a table's rows, or one call of a function or procedure that is not built in."""

    verb: Verb
    table: str  # spelled as in `Event.tables`; for a call, the routine
    filtered: bool = True  # False only where the text shows that every row is meant


class Risk(Struct, frozen=True, array_like=True, gc=False):
    """One dangerous thing that a statement does."""

    name: str  # a key of `RISKS`
    table: str | None = None
    detail: str | None = None  # a keyword or a name, never a value: "SUPERUSER", "pgaudit.log"
    statement: str | None = None  # its own shape, where the event's shape says more or less


class Analysis(Struct, frozen=True, cache_hash=True, gc=False, omit_defaults=True):
    """Covers every statement of a message. The server's own catalog is left out of `accesses`."""

    accesses: tuple[Access, ...] = ()
    risks: tuple[Risk, ...] = ()
    statements: int = 1
    creates: tuple[str, ...] = ()  # tables that it makes, and that did not exist
    ends: Literal["commit", "rollback"] | None = None  # how it leaves its last transaction
    # A digest of the statement up to the first value in its filter, and whether more than plain
    # conditions follow. Injected SQL keeps the stem of the query that it was added to.
    stem: str | None = None
    extended: bool = False


NO_SQL = Analysis()
