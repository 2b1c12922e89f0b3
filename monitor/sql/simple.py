"""Recognises plain statements on one table, whose analysis does not depend on their columns.

A query builder makes endless shapes of these, and one analysis serves them all.
"""

import re
from collections.abc import Hashable

from monitor.sql.queries import CLAUSE_WORDS
from monitor.sql.risks.rules import on_column, on_keyword
from monitor.sql.tokens import Syntax

MAX_LENGTH = 20_000

_RESERVED = {*CLAUSE_WORDS, *on_keyword, "ALL", "AS", "CASE", "FALSE", "NOT", "TOP", "TRUE"}


class SimpleStatements:
    def __init__(self, syntax: Syntax) -> None:
        reserved = "|".join(re.escape(word.lower()) for word in sorted(_RESERVED))
        part = rf"(?:\w++|{syntax.quoted})"
        name = rf"(?!(?:{reserved})\b){part}(?:\.{part})*+"
        column = rf"(?:{name}(?:\.\*| as {name})?|\*|count\(\*\))"
        value = rf"(?:\?|now\(\)|{name}(?: ?[-+] ?\?)?)"
        values = _list(r"\?")
        operand = rf"(?:\?|true|false|any ?\((?:\?|array\[{values}\])\))"
        test = rf"\(*+{name}(?: ?[<>!=]{{1,2}} ?{operand}| in ?\({values}\)| like \?| is null)\)*+"
        order = rf"(?: order by {_list(f'{name}(?: asc| desc)?')})?"
        where = rf" where {test}(?: and {test})*+{order}( limit \?)?(?: offset \?)?( for update)?"
        names = _list(name)
        rows = _list(rf"\({_list(value)}\)")
        self._patterns = {
            verb: re.compile(verb + pattern)
            for verb, pattern in {
                "select": rf" {_list(column)} from ({name})(?: (?:as )?{name})?{where}",
                "insert": rf" into ({name}) ?\({names}\) values ?{rows}(?: returning {names})?",
                "update": rf" ({name}) set {_list(f'{name} ?= ?{value}')}{where}",
                "delete": rf" from ({name}){where}",
            }.items()
            if syntax.needs_semicolons  # or else any name could begin another statement
        }

    def key(self, code: str) -> Hashable | None:
        """Equal for normalised statements that have the same analysis, but for its stem."""
        lowered = code.lower()
        pattern = self._patterns.get(lowered[:6])
        if not pattern or len(code) > MAX_LENGTH or not code.isascii():
            return None
        match = pattern.fullmatch(lowered)
        if not match or any(map(lowered.__contains__, on_column)):
            return None
        return lowered[:6], code[match.start(1) : match.end(1)], match.groups()


def _list(item: str) -> str:
    return f"{item}(?:, ?{item})*+"
