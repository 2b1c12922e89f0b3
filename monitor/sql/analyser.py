"""Works out what each statement of a message does."""

import re

from msgspec.structs import replace

from monitor.records.analysis import (
    MAX_ACCESSES,
    Access,
    Analysis,
    Ending,
    Risk,
    distinct_risks,
    merged,
    overflow_risks,
)
from monitor.sql import splitting
from monitor.sql.combining import combined, distinct_tables, including
from monitor.sql.command import QUERIES, Command
from monitor.sql.lexer import END_LOST
from monitor.sql.redaction import looks_broken, redacted, redacted_in_doubt
from monitor.sql.risks import risks_of
from monitor.sql.shape import capped, normalised, shape_of, stem_of, unless_pasted
from monitor.sql.statement import Statement
from monitor.sql.tokens import END, Literals, Syntax, Tokens, word_set
from monitor.sql.vocabulary import is_builtin, is_catalog

MAX_CODE = 500_000  # characters of one statement, without its literals and comments
MAX_WRAPPING = 6  # of statements in statements, as in a DO block that executes a string

_CONTROL_FLOW = word_set("IF ELSE WHILE PRINT END")
_WRAPPERS = word_set("EXPLAIN DESCRIBE DESC ANALYZE PREPARE DECLARE SET")
_EXPLAINABLE = QUERIES | word_set("EXECUTE CREATE DECLARE REFRESH")
_RUNS_STRING = word_set("query_to_xml query_to_xml_and_xmlschema ts_stat sp_executesql")
_READS_NAMED_TABLE = word_set("table_to_xml table_to_xml_and_xmlschema")
_TABLE_NAME = re.compile(r'(?:[\w$.]++|"[^"]++")++')
_MORE_THAN_CONDITIONS = word_set("OR SELECT CASE UNION")


def analyse(code: str, ambiguous: bool, literals: Literals, syntax: Syntax) -> Statement:
    """`code` is normalised. If it is `ambiguous`, some of it may be the inside of a literal."""
    return _Analyser(syntax, literals).message(code, ambiguous)


def with_shape(alike: Statement, code: str) -> Statement:
    """The statement for normalised code that is known to do what `alike` does."""
    shape = shape_of(code)
    analysis = replace(alike.analysis, stem=stem_of(shape, alike.tables))
    return Statement(capped(shape), alike.operation, alike.tables, analysis)


class _Analyser:
    def __init__(
        self, syntax: Syntax, literals: Literals, depth: int = 0, procedural: bool = False
    ) -> None:
        self._syntax = syntax
        self._literals = literals
        self._depth = depth
        self._procedural = procedural

    def message(self, text: str, ambiguous: bool) -> Statement:
        self._procedural |= self._syntax.needs_semicolons and splitting.opens_block(text)
        by_keyword = self._procedural or not self._syntax.needs_semicolons
        pieces = splitting.statements(text, self._syntax, by_keyword)
        if len(pieces) == 1:
            return self._statement(text, 0, ambiguous)

        parts: list[Statement] = []
        shapes: dict[str, str] = {}  # each once, with the spaces and semicolon around it
        known: dict[str, Statement] = {}
        first_literal = 0
        for piece in pieces:
            if not (bare := piece.strip("; ")):
                continue
            consulted = len(self._literals.consulted)
            part = known.get(bare) or self._statement(bare, first_literal, ambiguous)
            if len(self._literals.consulted) == consulted:
                known[bare] = part
            parts.append(part)
            before, _, after = piece.partition(bare)
            shapes.setdefault(part.shape, before + part.shape + after)
            first_literal += self._syntax.count_literals(bare)
        return combined(parts, capped("".join(shapes.values()).strip("; ")))

    def _statement(self, code: str, first_literal: int, ambiguous: bool) -> Statement:
        shape = shape_of(code)
        if len(code) > MAX_CODE:
            return self._oversize(shape, ambiguous)
        tokens = Tokens(code, self._syntax, self._literals, first_literal)
        statement = self._read(tokens, 0, shape, self._depth)
        if not (statement.operation or self._procedural or tokens.words[0] in _CONTROL_FLOW):
            return redacted(replace(statement, shape=unless_pasted(statement.shape)), parsed=False)
        if ambiguous or looks_broken(shape):
            return redacted_in_doubt(statement)
        return statement

    def _oversize(self, shape: str, ambiguous: bool) -> Statement:
        """Reads the shape, whose lists are folded. That it may have missed something is a risk."""
        is_cut = len(shape) > MAX_CODE
        code = self._syntax.lexer.code(shape[: MAX_CODE - 10] + f" {END_LOST}" if is_cut else shape)
        literals = Literals(code)
        analyser = _Analyser(self._syntax, literals, self._depth, self._procedural)
        statement = analyser.message(normalised(code.text)[:MAX_CODE], ambiguous)
        missed = Analysis(risks=(Risk("oversize"),) if is_cut or literals.consulted else ())
        return replace(statement, analysis=merged(statement.analysis, missed))

    def _read(self, tokens: Tokens, start: int, shape: str, depth: int) -> Statement:
        may_wrap = tokens.words[start] in _WRAPPERS and depth < MAX_WRAPPING
        if may_wrap and (wrapped := self._read_wrapper(tokens, start, shape, depth + 1)):
            return wrapped
        command = Command(tokens, start, self._procedural)
        tables = distinct_tables(command.tables)
        statement = Statement(
            capped(shape),
            command.operation,
            tables,
            _analysis(command, stem_of(shape, tables)),
            runs=_names_run(command) if command.verb in ("EXECUTE", "FETCH") else (),
        )
        if command.calls or command.verb in ("DO", "EXECUTE"):
            for sql in (*map(tokens.string, _strings_run(command)), *_table_exports(command)):
                statement = including(statement, self._read_string(tokens, sql, depth + 1))
        return statement

    def _read_wrapper(self, tokens: Tokens, start: int, shape: str, depth: int) -> Statement | None:
        """Reads a command that holds another statement. None if this one holds none."""
        words = tokens.words
        verb, name = words[start], tokens.name(start + 1)
        if verb == "PREPARE":
            if words[start + 2] == "FROM":
                body = self._read_string(tokens, tokens.string(start + 3), depth)
            elif at := tokens.after("AS", start):
                body = self._read(tokens, at, shape, depth)
            else:
                return None
            return Statement(
                capped(shape), verb, body.tables, defines=((f"prepared {name}", body),)
            )
        if verb == "DECLARE":
            if not tokens.after("CURSOR", start) or not (at := tokens.after("FOR", start)):
                return None
            body = self._read(tokens, at, shape, depth)
            return replace(body, operation=verb, defines=((f"cursor {name}", body),))
        if verb == "SET":  # MariaDB's SET STATEMENT a = 1 FOR ...
            if words[start + 1] != "STATEMENT" or not (at := tokens.after("FOR", start)):
                return None
            own = Analysis(risks=tuple(risks_of(Command(tokens, start))))
            body = self._read(tokens, at, shape, depth)
            return replace(body, analysis=merged(body.analysis, own))
        at = next((at for at in range(start + 1, tokens.end) if words[at] in _EXPLAINABLE), 0)
        if not at or (verb == "ANALYZE" and words[at] == "TABLE"):
            return None
        options = words[start:at]
        while words[at - 1] == "(":
            at -= 1
        body = self._read(tokens, at, shape, depth)
        if not _explain_runs(options):
            return Statement(capped(shape), "EXPLAIN", body.tables)
        return replace(body, operation="EXPLAIN") if body.operation == "SELECT" else body

    def _read_string(self, tokens: Tokens, sql: str | None, depth: int) -> Statement:
        """Reads a string that the server will run as SQL."""
        if not sql or depth >= MAX_WRAPPING:
            return Statement("", None, ())
        code = self._syntax.lexer.code(sql)
        is_block = tokens.words[0] == "DO"
        analyser = _Analyser(self._syntax, Literals(code), depth, is_block)
        return analyser.message(normalised(code.text), code.ambiguous)


def _explain_runs(options: list[str]) -> bool:
    pairs = zip(options, [*options[1:], END], strict=True)
    return any(a in ("ANALYZE", "ANALYSE") and b not in ("FALSE", "OFF") for a, b in pairs)


def _names_run(command: Command) -> tuple[str, ...]:
    tokens = command.tokens
    kind, at = ("cursor", tokens.end - 1) if command.verb == "FETCH" else ("prepared", command.rest)
    return (f"{kind} {tokens.name(at)}",) if tokens.is_name(at) else ()


def _arguments_of(command: Command, routines: frozenset[str]) -> list[int]:
    """The index of the first argument, in each call of one of these."""
    starts = [at + 1 for at in command.calls if command.tokens.last_name(at) in routines]
    return [at + (command.words[at] == "(") for at in starts]


def _table_exports(command: Command) -> list[str]:
    """As SQL, the reads by functions that take a table's name as a string."""
    names = map(command.tokens.string, _arguments_of(command, _READS_NAMED_TABLE))
    return [f"TABLE {name}" for name in names if name and _TABLE_NAME.fullmatch(name)]


def _strings_run(command: Command) -> list[int]:
    """The indexes of the literals that are whole statements, which it runs."""
    tokens, words = command.tokens, command.words
    starts = _arguments_of(command, _RUNS_STRING)
    if command.verb == "DO":
        language = tokens.after("LANGUAGE")
        if not language or tokens.last_name(language) == "plpgsql":
            return list(tokens.places("?"))[:1]
    elif command.verb == "EXECUTE":
        starts.append(command.rest + (words[command.rest] == "IMMEDIATE"))
    starts = [at + (words[at] == "(") for at in starts]
    return [at for at in starts if words[at] == "?" and words[at + 1] not in ("|", "+")]


def _analysis(command: Command, stem: str | None) -> Analysis:
    accesses = []
    if command.runs_queries:
        accesses = [access for access in command.accesses if not is_catalog(access.table)]
        names = map(command.tokens.name, command.calls)
        accesses += [Access("call", name) for name in names if not is_builtin(name)]
    distinct = tuple(dict.fromkeys(accesses))
    risks = risks_of(command) + overflow_risks(distinct)
    return Analysis(
        distinct[:MAX_ACCESSES],
        distinct_risks(risks) if risks else (),
        1,
        tuple(command.creates),
        _ending(command) if command.verb in ("COMMIT", "ROLLBACK") else None,
        stem,
        stem is not None and _is_extended(command),
    )


def _ending(command: Command) -> Ending | None:
    if command.has("TO", "PREPARED"):
        return None
    return "commit" if command.verb == "COMMIT" else "rollback"


def _is_extended(command: Command) -> bool:
    """Whether more than plain conditions follow the first value in its filter."""
    end = command.tokens.after("?", command.tokens.after("WHERE"))
    return (
        not _MORE_THAN_CONDITIONS.isdisjoint(command.words[end:])
        or max(command.calls, default=0) >= end
    )
