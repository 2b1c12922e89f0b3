"""A rule says what calls it up, so that an ordinary statement runs hardly any."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from monitor.records.analysis import Access, Risk
from monitor.sql.command import Command
from monitor.sql.queries import QueryBlock
from monitor.sql.vocabulary import is_catalog

R = TypeVar("R")


class _Rules(dict[str, list[R]], Generic[R]):
    def __call__(self, keys: str) -> Callable[[R], R]:
        """Decorates a rule for each of the keys, which spaces separate."""

        def register(rule: R) -> R:
            for key in keys.split():
                self.setdefault(key, []).append(rule)
            return rule

        return register


# By the statement's verb: "GRANT".
on_command = _Rules[Callable[[Command], Iterable[Risk]]]()
# By a keyword anywhere in a statement that runs queries: "UNION".
on_keyword = _Rules[Callable[[Command], Iterable[Risk]]]()
# By a function or procedure that it calls, without its schema: "pg_sleep". Given the name's index.
on_call = _Rules[Callable[[Command, int], Iterable[Risk]]]()
# By the verb of an access to an application's table: "read". Or "catalog", for any to the server's.
on_access = _Rules[Callable[[Command, Access], Iterable[Risk]]]()
# By part of the name of a column that a query selects: "passw". Given the table and the column.
on_column = _Rules[Callable[[str, str], Iterable[Risk]]]()


def risks_of(command: Command) -> list[Risk]:
    risks: list[Risk] = []
    for rule in on_command.get(command.verb, ()):
        risks += rule(command)
    if not command.runs_queries:
        return risks
    for at in command.calls:
        for call_rule in on_call.get(command.tokens.last_name(at), ()):
            risks += call_rule(command, at)
    for access in dict.fromkeys(command.accesses):
        key = "catalog" if is_catalog(access.table) else access.verb
        for access_rule in on_access.get(key, ()):
            risks += access_rule(command, access)
    if not on_keyword.keys().isdisjoint(command.words):
        for keyword in sorted(on_keyword.keys() & command.words):
            for rule in on_keyword[keyword]:
                risks += rule(command)
    for part in filter(command.tokens.code.lower().__contains__, on_column):
        for query in command.queries.found:
            risks += _column_risks(command, query, part) if query.sources else ()
    return risks


def _column_risks(command: Command, query: QueryBlock, part: str) -> Iterator[Risk]:
    tables, upper = dict(command.aliases(query)), part.upper()
    for at in command.queries.own_words(query.columns):
        if upper not in command.words[at]:
            continue
        qualifier, _, column = command.tokens.name(at).lower().rpartition(".")
        table = command.tokens.name(tables.get(qualifier, query.sources[0]))
        if part in column and not is_catalog(table):
            for rule in on_column[part]:
                yield from rule(table, column)
