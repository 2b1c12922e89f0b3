"""Joins the statements of one message, or a statement and another that it runs."""

from collections.abc import Iterable

from msgspec.structs import replace

from monitor.records.analysis import MAX_ITEMS, NO_SQL, Analysis, Ending, merged
from monitor.sql.statement import MAX_TABLES, Statement
from monitor.sql.tokens import word_set

_HOUSEKEEPING = word_set("BEGIN COMMIT ROLLBACK SAVEPOINT RELEASE SET RESET DISCARD USE SHOW")


def including(outer: Statement, inner: Statement) -> Statement:
    """`outer`, with what a statement that it runs does."""
    analysis = merged(outer.analysis, _labelled(inner, outer.shape))
    return replace(outer, tables=distinct_tables(outer.tables + inner.tables), analysis=analysis)


def _labelled(part: Statement, shape: str) -> Analysis:
    """The part's analysis, for an event of this shape."""
    if part.shape == shape or not part.analysis.risks:
        return part.analysis
    risks = [replace(it, statement=it.statement or part.shape) for it in part.analysis.risks]
    return replace(part.analysis, risks=tuple(risks))


def combined(parts: list[Statement], shape: str) -> Statement:
    """Of several statements, the first to change anything gives the operation."""
    if not parts:
        return Statement(shape, None, ())
    defined: dict[str, Statement] = {}
    runs: list[str] = []
    distinct: dict[int, Statement] = {}
    for part in parts:
        runs += [key for key in part.runs if key not in defined]
        bodies = [defined[key] for key in part.runs if key in defined]
        distinct.update((id(it), it) for it in (part, *bodies))
        defined.update(part.defines)
    ranked = sorted(distinct.values(), key=_rank)
    stems = [at for at, part in enumerate(parts) if part.analysis.stem]
    stem = parts[stems[0]].analysis if stems else NO_SQL
    followed = bool(stems) and any(
        part.operation not in _HOUSEKEEPING and part.shape != parts[stems[0]].shape
        for part in parts[stems[0] :]
    )
    whole = Analysis(
        statements=len(parts),
        ends=_last_ending(parts),
        stem=stem.stem,
        extended=stem.extended or followed,
    )
    return Statement(
        shape,
        ranked[0].operation,
        distinct_tables(table for part in ranked for table in part.tables),
        merged(whole, *(_labelled(part, shape) for part in ranked)),
        tuple(defined.items())[:MAX_ITEMS],
        tuple(dict.fromkeys(runs))[:MAX_ITEMS],
    )


def _rank(part: Statement) -> tuple[bool, bool, bool]:
    return part.operation is None, part.operation in _HOUSEKEEPING, part.operation == "SELECT"


def _last_ending(parts: list[Statement]) -> Ending | None:
    """A rollback counts only if nothing in the message can have outlasted it."""
    endings = [at for at, part in enumerate(parts) if part.analysis.ends]
    if any(parts[at].analysis.ends == "commit" for at in endings):
        return "commit"
    undone = endings and all(part.operation in _HOUSEKEEPING for part in parts[endings[-1] :])
    return "rollback" if undone else None


def distinct_tables(tables: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tables))[:MAX_TABLES]
