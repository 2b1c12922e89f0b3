"""Finds the queries in a statement: their tables, filters and function calls.

This walks the words once and is no parser: it has to give an answer for any dialect's
extensions, for syntax errors and for statements cut short.
"""

from collections.abc import Callable, Iterator
from typing import Literal

from monitor.sql.conditions import Conditions, Span
from monitor.sql.tokens import END, Tokens, word_set
from monitor.sql.vocabulary import KEYWORDS

MAX_NESTING = 10_000  # PostgreSQL's own parser gives up here, and the others sooner
MAX_BRANCHES = 100  # of a UNION, as far as its rows are followed

ROW_WRITES = word_set("INSERT UPDATE DELETE MERGE REPLACE")
_BEFORE_NAME = word_set("""ONLY LATERAL TABLE TABLES INTO IF NOT EXISTS IGNORE LOW_PRIORITY DELAYED
    HIGH_PRIORITY QUICK CONCURRENTLY FULL FREEZE VERBOSE ANALYZE ANALYSE MATERIALIZED VIEW TEMP
    TEMPORARY UNLOGGED BINARY""")
_NOT_A_TABLE = word_set("""DUAL STDIN STDOUT PROGRAM OUTFILE DUMPFILE ALL SCHEMA DATABASE FUNCTION
    PROCEDURE SEQUENCE COLUMN CURRENT_DATE CURRENT_TIMESTAMP CURRENT_USER SELECT WITH VALUES FROM
    WHERE SET JOIN USING AS TO ON INSERT UPDATE DELETE GROUP ORDER LIMIT UNION FOR""")
_SUMMARIES = word_set("COUNT COUNT_BIG SUM MIN MAX AVG BOOL_AND BOOL_OR EVERY STDDEV VARIANCE")
# These return every row that they are given, as one value.
_COLLECTORS = word_set("""STRING_AGG ARRAY_AGG JSON_AGG JSONB_AGG JSON_OBJECT_AGG JSONB_OBJECT_AGG
    XMLAGG GROUP_CONCAT JSON_ARRAYAGG JSON_OBJECTAGG LISTAGG""")
_NOT_BEFORE_CALL = word_set("AS : INTO ) WITH RECURSIVE TABLE INDEX KEY USING REFERENCES")

_MAY_FOLLOW_AS = ROW_WRITES | word_set("( SELECT TABLE")  # any other keyword there is an alias
_ACTIONS = word_set("INSERT UPDATE DELETE")
_BEGINS_BRANCH = word_set("( ALL DISTINCT SELECT TABLE VALUES WITH")

Clause = Literal["", "columns", "from", "on", "where", "set", "rest"]


class QueryBlock:
    """One SELECT, INSERT, UPDATE, DELETE or MERGE. A subquery is another."""

    narrowed = False  # by a filter, a limit or a summary, so that not every row comes of it
    summarises = False
    collects = False  # all its rows into one value
    joins = False
    every_row = False  # of its tables is written, or reaches the statement's result
    where: Span | None = None
    columns: Span = (0, 0)
    assignment = 0  # the index of the first column that an UPDATE sets
    actions: tuple[str, ...] = ()  # of a MERGE: INSERT, UPDATE, DELETE

    def __init__(self, verb: str, at: int, depth: int) -> None:
        self.verb = verb
        self.at = at
        self.depth = depth
        self.targets: list[int] = []  # the indexes of the names of tables
        self.sources: list[int] = []
        self.inputs: list[QueryBlock] = []  # the subqueries whose rows it passes on


class Queries:
    """`found` lists each query after those that feed it."""

    def __init__(self, tokens: Tokens, start: int) -> None:
        self.found: list[QueryBlock] = []
        self.calls: list[int] = []  # the indexes of the names of functions
        self.into: list[int] = []  # and of the tables that SELECT INTO makes
        self.filters: list[Span] = []  # what follows each WHERE and ON
        self.into_file = False
        self.complete = True
        self._tokens = tokens
        self._words = words = tokens.words
        self._start = start
        self._has_or = "OR" in words
        self._closing: dict[int, int] = {}
        self.conditions = Conditions(tokens, self._closing)
        self._named: dict[str, list[QueryBlock]] = {}  # common table expressions
        self._outer: list[tuple[int, QueryBlock | None, Clause, int, list[QueryBlock], bool]] = []
        # The rest describes the innermost pair of brackets.
        self._query: QueryBlock | None = None
        self._clause: Clause = ""
        self._clause_start = start
        self._results: list[QueryBlock] = []  # the queries that give its rows
        self._outer_join = False

        for at in range(start, tokens.end):
            if words[at] in _HANDLERS and (words[at - 1] != "AS" or words[at] in _MAY_FOLLOW_AS):
                _HANDLERS[words[at]](self, at)
                if not self.complete:
                    break
        while self._outer:
            self.complete = False
            self._close(tokens.end)
        self._end_query(tokens.end)

    def mark_unfiltered(self, returns_rows: bool) -> None:
        for query in self._results if returns_rows else ():
            query.every_row = not query.narrowed
        for query in reversed(self.found):
            if query.verb != "SELECT":
                query.every_row = query.verb in ("UPDATE", "DELETE") and not query.narrowed
            elif query.every_row:
                for inner in query.inputs:
                    inner.every_row = not inner.narrowed

    def own_words(self, span: Span) -> Iterator[int]:
        """The indexes in the span, but for those in its subqueries."""
        at, end = span
        while at < end:
            yield at
            at = (self._closing.get(at, at) if self._words[at + 1] == "SELECT" else at) + 1

    def _open(self, at: int) -> None:
        words, query, clause = self._words, self._query, self._clause
        before = words[at - 1]
        if before not in KEYWORDS and words[at - 2] not in _NOT_BEFORE_CALL and at > self._start:
            self._note_call(at - 1)
        self._outer.append((at, query, clause, self._clause_start, self._results, self._outer_join))
        self._results = []
        if clause == "from" and before in ("FROM", "JOIN", "(", ",", "ONLY"):
            self._take_source(at + 1)  # a join may stand in brackets
        else:
            self._query, self._clause = None, ""
        if len(self._outer) > MAX_NESTING:
            self.complete = False

    def _note_call(self, at: int) -> None:
        query = self._query
        if (query and at in query.targets[-1:]) or not self._tokens.is_name(at):
            return
        if not (self._clause == "" and self._words[at - 1] == "," and self._named):
            self.calls.append(at)

    def _close(self, at: int) -> None:
        if not self._outer:
            return
        if self._query and self._query.depth == len(self._outer):
            self._end_query(at)
        elif self._clause == "on":
            self._enter("from", at)
        inner = self._results
        opening, query, clause, start, self._results, self._outer_join = self._outer.pop()
        self._query, self._clause, self._clause_start = query, clause, start
        self._closing[opening] = at
        if clause == "columns" or not query:
            self._note_aggregate(self._words[opening - 1], at)
        if inner:
            self._pass_on(inner, opening)

    def _note_aggregate(self, function: str, closing: int) -> None:
        if function not in _SUMMARIES and function not in _COLLECTORS:
            return
        levels = [(query, clause) for _, query, clause, *_ in self._outer[-4:] if query]
        query, clause = (self._query, self._clause) if self._query or not levels else levels[-1]
        if query and clause == "columns" and self._words[closing + 1] != "OVER":
            query.collects |= function in _COLLECTORS
            query.summarises |= function in _SUMMARIES

    def _pass_on(self, inner: list[QueryBlock], opening: int) -> None:
        """Gives the rows of the queries in a pair of brackets to whatever takes them."""
        query, before = self._query, self._words[opening - 1]
        if before == "ARRAY":
            for each in inner:
                each.collects = True
        if name := self._name_defined(opening):
            self._named[name] = inner
        elif query is None or query.verb == "INSERT":
            shorter, self._results = sorted((inner, self._results), key=len)  # keeps it linear
            self._results += shorter
        elif self._clause == "from":
            self._take_input(query, inner)
        elif self._clause == "columns":
            query.inputs += [each for each in inner if each.collects]

    def _take_input(self, query: QueryBlock, inner: list[QueryBlock]) -> None:
        query.inputs += inner[:MAX_BRANCHES]
        if not self._outer_join and all(each.narrowed for each in inner[:MAX_BRANCHES]):
            query.narrowed = True

    def _name_defined(self, opening: int) -> str:
        """Recognises `WITH name [(columns)] AS [[NOT] MATERIALIZED] (`."""
        words = self._words
        at = opening - 1
        at -= words[at] == "MATERIALIZED"
        at -= words[at] == "NOT"
        if words[at] != "AS":
            return ""
        at -= 1
        if words[at] == ")":
            at -= 1
            while at > 0 and words[at] not in ("(", ")"):
                at -= 1
            at -= 1
        named = at > 0 and words[at - 1] in ("WITH", "RECURSIVE", ",")
        return self._tokens.name(at).lower() if named else ""

    def _recursive(self, at: int) -> None:
        """Here a name means the table expression even within its own definition."""
        if self._words[at - 1] == "WITH" and not self._named:
            names = (self._name_defined(opening) for opening in self._tokens.places("(", at))
            self._named = {name: [] for name in ("", *names)}

    def _begin_query(self, verb: str, at: int, clause: Clause) -> QueryBlock:
        if self._query and self._query.depth == len(self._outer):
            self._end_query(at)
        self._query = query = QueryBlock(verb, at, len(self._outer))
        self._clause, self._clause_start, self._outer_join = clause, at + 1, False
        self._results.append(query)
        return query

    def _end_query(self, at: int) -> None:
        if query := self._query:
            self._enter("", at)
            query.narrowed |= query.joins and query.verb != "SELECT"
            query.narrowed |= query.summarises and not query.collects
            self.found.append(query)
            self._query = None

    def _enter(self, clause: Clause, at: int) -> None:
        """Ends the present clause at this index."""
        query, span = self._query, (self._clause_start, at)
        if query is None:
            return
        if self._clause == "columns":
            query.columns = span
        elif self._clause == "where":
            query.where = span
            self.filters.append(span)
            query.narrowed = query.narrowed or not self._always_true(span)
        elif self._clause == "on":
            self.filters.append(span)
            if not (query.narrowed or self._outer_join) and self.conditions.has_value(span):
                query.narrowed = not self._always_true(span)
        self._clause, self._clause_start = clause, at + 1

    def _always_true(self, span: Span) -> bool:
        if not self._has_or and self.conditions.tests_column(span[0]):
            return False
        return bool(self.conditions.truth(span))

    def _select(self, at: int) -> None:
        if self._words[at] == "PERFORM" and at > self._start:
            return
        query = self._begin_query("SELECT", at, "columns")
        at += 1 + (self._words[at + 1] in ("DISTINCT", "ALL"))
        query.narrowed = (end := self._after_top(at)) > at and self._words[end] != "PERCENT"

    def _after_top(self, at: int) -> int:
        """Passes T-SQL's `TOP n` or `TOP (n)`."""
        words = self._words
        if words[at] != "TOP" or words[at + 1] not in ("?", "("):
            return at
        return at + (2 if words[at + 1] == "?" else 4)

    def _table(self, at: int) -> None:
        if at == self._start or self._words[at - 1] in ("(", ")", "AS", "UNION", "ALL", "FOR"):
            self._begin_query("SELECT", at, "rest").columns = (at, at + 1)
            self._take_source(at + 1)

    def _values(self, at: int) -> None:
        if self._words[at - 1] == "(":
            self._begin_query("SELECT", at, "rest").narrowed = True

    def _write(self, at: int) -> None:
        words = self._words
        verb, before = words[at], words[at - 1]
        if self._query and self._query.verb == "MERGE":
            if before == "THEN" and verb in _ACTIONS and verb not in self._query.actions:
                self._query.actions += (verb,)
            return
        # Not FOR UPDATE, ON DELETE, replace(...) and the like.
        if (at > self._start and before not in ("(", ")", "AS")) or words[at + 1] in (
            "(",
            ",",
            ")",
        ):
            return
        verb = "INSERT" if verb == "REPLACE" else verb
        query = self._begin_query(verb, at, "from" if verb == "UPDATE" else "set")
        name = self._after_top(at + 1)
        query.narrowed = name > at + 1
        while (name := table_at(self._tokens, name)) > 0:
            query.targets.append(name)
            name += 1 + (words[name + 1] == "*")
            if verb != "DELETE" or words[name] != ",":
                break
            name += 1

    def _from(self, at: int) -> None:
        words, query = self._words, self._query
        if not query or (words[at - 1] == "DISTINCT" and words[at - 2] in ("IS", "NOT")):
            return  # outside a query it belongs to EXTRACT, REVOKE and the like
        if self._clause == "where":
            return  # a word of a string whose quotes are broken
        self._enter("from", at)
        if query.verb == "DELETE" and not query.targets:
            if (name := table_at(self._tokens, at + 1)) > 0:
                query.targets.append(name)
        else:
            self._take_source(at + 1)

    def _join(self, at: int) -> None:
        if self._query and self._clause in ("from", "on"):
            self._enter("from", at)
            self._outer_join = self._words[at - 1] in ("LEFT", "FULL", "OUTER")
            self._query.joins |= not self._outer_join and self._words[at - 1] != "CROSS"
            self._take_source(at + 1)

    def _using(self, at: int) -> None:
        if self._query and self._query.verb in ("DELETE", "MERGE") and not self._query.sources:
            self._enter("from", at)
            self._take_source(at + 1)

    def _comma(self, at: int) -> None:
        if self._clause in ("from", "on"):
            self._enter("from", at)
            self._outer_join = False
            self._take_source(at + 1)

    def _take_source(self, at: int) -> None:
        query, words = self._query, self._words
        if query is None:
            return
        name = table_at(self._tokens, at)
        if name < 0:
            return
        if words[name + 1] == "(" and words[name + 2] != "NOLOCK":
            # A join with a function of given values picks rows as a filter does.
            query.narrowed |= words[name + 2] in ("?", "ARRAY") and not self._outer_join
        elif (
            self._named and (inner := self._named.get(self._tokens.name(name).lower())) is not None
        ):
            self._take_input(query, inner)
        else:
            query.sources.append(name)

    def _on(self, at: int) -> None:
        if self._words[at + 1] in ("CONFLICT", "DUPLICATE"):
            self._end_query(at)
        elif self._clause == "from":
            self._enter("on", at)

    def _where(self, at: int) -> None:
        self._enter("where", at)

    def _set(self, at: int) -> None:
        if self._clause in ("from", "on"):
            self._enter("set", at)
            if self._query:
                self._query.assignment = at + 1

    def _into(self, at: int) -> None:
        if self._query and self._query.verb == "SELECT":
            self._enter("rest", at)
            self.into_file |= self._words[at + 1] in ("OUTFILE", "DUMPFILE")
            if (name := table_at(self._tokens, at + 1)) > 0:
                self.into.append(name)

    def _limit(self, at: int) -> None:
        if self._words[at + 1] in ("=", ",", "FROM", END):
            return  # a column of that name
        self._enter("rest", at)
        if self._words[at + 1] not in ("ALL", "NULL"):
            for query in self._results[-MAX_BRANCHES:]:
                query.narrowed = True

    def _narrowing_clause(self, at: int) -> None:
        if self._query and self._words[at - 1] not in ("WITHIN", "FOR"):
            self._enter("rest", at)
            self._query.narrowed |= not self._query.collects

    def _other_clause(self, at: int) -> None:
        if self._clause != "columns" and self._words[at + 1] not in ("=", "JOIN"):
            self._enter("rest", at)

    def _set_operation(self, at: int) -> None:
        if self._words[at + 1] in _BEGINS_BRANCH:
            self._end_query(at)


def table_at(tokens: Tokens, at: int) -> int:
    """The index of the table that is named here, perhaps after some keywords, or else -1."""
    words = tokens.words
    limit = min(at + 8, tokens.end)
    while at < limit and words[at] in _BEFORE_NAME:
        at += 1
    return at if at < tokens.end and words[at] not in _NOT_A_TABLE and tokens.is_name(at) else -1


_HANDLERS: dict[str, Callable[[Queries, int], None]] = {
    word: handler
    for words, handler in {
        "(": Queries._open,
        ")": Queries._close,
        ",": Queries._comma,
        "SELECT PERFORM": Queries._select,
        "TABLE": Queries._table,
        "VALUES": Queries._values,
        "INSERT UPDATE DELETE MERGE REPLACE": Queries._write,
        "RECURSIVE": Queries._recursive,
        "FROM": Queries._from,
        "JOIN STRAIGHT_JOIN": Queries._join,
        "USING": Queries._using,
        "ON": Queries._on,
        "WHERE": Queries._where,
        "SET": Queries._set,
        "INTO": Queries._into,
        "LIMIT FETCH": Queries._limit,
        "GROUP HAVING TABLESAMPLE": Queries._narrowing_clause,
        "ORDER OFFSET FOR WINDOW RETURNING OPTION": Queries._other_clause,
        "UNION INTERSECT EXCEPT MINUS": Queries._set_operation,
    }.items()
    for word in words.split()
}
CLAUSE_WORDS = frozenset(filter(str.isidentifier, _HANDLERS))
