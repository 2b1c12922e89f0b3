"""What SQL injection leaves in a statement, told apart from the idioms of query builders."""

from collections.abc import Iterator
from itertools import pairwise

from monitor.records.analysis import Risk
from monitor.sql.command import Command
from monitor.sql.conditions import MAX_DEPTH, Span
from monitor.sql.risks.rules import on_call, on_command, on_keyword
from monitor.sql.tokens import word_set
from monitor.sql.vocabulary import is_catalog

_SUBSTRINGS = word_set("SUBSTR SUBSTRING MID LEFT RIGHT")


@on_keyword("OR")
def tautology(command: Command) -> Iterator[Risk]:
    """A later alternative that is always true."""
    conditions = command.queries.conditions
    for span, in_brackets in _later_operands(command, "OR"):
        sides = conditions.constants_compared(span)
        holds = conditions.truth(span)
        if sides and in_brackets:
            holds = holds and not _repeats_value(command, span[0] - 2, sides[0])
        elif sides and holds is None:  # perhaps the text is a shape, and its values are gone
            holds = all(
                _is_value(command, at) and command.tokens.literal(at) == "?" for at in sides
            )
        if holds:
            yield Risk("tautology")
            return


def _repeats_value(command: Command, earlier: int, at: int) -> bool:
    """An optional filter, with its parameter filled in twice: `(kind = 'any' OR 'any' = 'any')`."""
    literal = command.tokens.literal
    return _is_value(command, earlier, at) and literal(earlier) == literal(at)


@on_keyword("AND")
def probe(command: Command) -> Iterator[Risk]:
    """Two constants compared right after an inlined value: `id = 7 AND 1 = 2`."""
    words, tokens = command.words, command.tokens
    for span, _ in _later_operands(command, "AND"):
        sides = command.queries.conditions.constants_compared(span)
        before = span[0] - 2
        before -= words[before] == ")"
        if sides and words[before - 2] != "?" and all(map(tokens.is_inlined, (before, *sides))):
            yield Risk("probe")
            return


@on_call("extractvalue updatexml")
def error_probe(command: Command, at: int) -> Iterator[Risk]:
    """Given a constant for a document, these serve only to put a value in an error message."""
    if command.words[at + 2] in ("?", "NULL", "RAND"):
        yield Risk("probe")


@on_call("ascii ord unicode substr substring mid")
def blind_extraction(command: Command, at: int) -> Iterator[Risk]:
    words = command.words
    inner = at + 2
    while words[inner] == "(":
        inner += 1
    of_subquery = words[inner] == "SELECT"
    of_one_character = words[at] not in _SUBSTRINGS and words[inner] in _SUBSTRINGS
    closing = command.queries.conditions.closing.get(at + 1, at)
    is_tested = words[closing + 1] in ("=", "<", ">", "!", "BETWEEN", "IN", "LIKE", "&")
    if (of_subquery or of_one_character) and is_tested:
        yield Risk("blind_extraction")


@on_call("pg_sleep pg_sleep_for pg_sleep_until sleep benchmark receive_message")
def sleep(command: Command, at: int) -> Iterator[Risk]:
    yield Risk("sleep")


@on_command("WAITFOR")
def wait(command: Command) -> Iterator[Risk]:
    if command.has("DELAY", "TIME"):
        yield Risk("sleep")


@on_keyword("UNION")
def union(command: Command) -> Iterator[Risk]:
    """A UNION right after an inlined value, that selects other columns than the query before it."""
    words = command.words
    queries = sorted(command.queries.found, key=lambda query: query.at)
    outermost = [query for query in queries if query.depth == 0]
    for first, second in pairwise(outermost):
        if not first.where or words[first.where[1]] != "UNION":
            continue
        last = first.where[1] - 1
        while words[last] == ")":
            last -= 1
        if not command.tokens.is_inlined(last):
            continue
        if all(is_catalog(command.tokens.name(at)) for at in first.sources):
            continue  # as psql and pg_dump write
        if words[slice(*first.columns)] != words[slice(*second.columns)]:
            yield Risk("union")
            return


def _is_value(command: Command, *places: int) -> bool:
    return all(command.words[at] == "?" for at in places)


def _later_operands(command: Command, joiner: str) -> Iterator[tuple[Span, bool]]:
    """What follows each AND or OR in the filters, and whether it stands within brackets."""
    conditions = command.queries.conditions
    if all(conditions.tests_column(at + 1) for at in command.tokens.places(joiner)):
        return
    pending = [(span, 0) for span in command.queries.filters]
    while pending:
        span, depth = pending.pop()
        inner = conditions.unbracketed(span)
        depth += inner != span
        if command.words[inner[0]] == "SELECT" or depth > MAX_DEPTH:
            continue
        for word in ("OR", "AND"):
            operands = conditions.operands(inner, word)
            if len(operands) > 1:
                pending += [(operand, depth) for operand in operands]
                if word == joiner:
                    yield from ((_first_test(command, it), depth > 0) for it in operands[1:])
                break


def _first_test(command: Command, span: Span) -> Span:
    """The query's own conditions may go on after the injected one: `OR 1 = 1 AND active`."""
    return command.queries.conditions.operands(span, "AND")[0]
