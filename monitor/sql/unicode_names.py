"""PostgreSQL lets a quoted name be spelled with escapes: U&"c\\0061rds" is "cards"."""

import re
from collections.abc import Callable

# Other quoted names are matched too, so that nothing inside one is taken for an escaped name.
_NAME = re.compile(r'(?i)(?<![\w$])u&"((?:[^"]|"")*+)"( ?uescape ?\?)?|"[^"]*+"|\?')


def with_plain_names(code: str, string: Callable[[int], str | None]) -> tuple[str, set[int]]:
    """Also returns the numbers of the literals that went, each an UESCAPE clause's.

    `string` gives the content of the code's literal of a number, counted from 0.
    """
    removed: set[int] = set()
    literals = 0

    def plain(match: re.Match[str]) -> str:
        nonlocal literals
        escape = "\\"
        if match[2]:
            escape = (string(literals) or escape)[0]
            removed.add(literals)
        literals += bool(match[2]) or match[0] == "?"
        return match[0] if match[1] is None else f'"{_unescaped(match[1], escape)}"'

    return _NAME.sub(plain, code), removed


def _unescaped(name: str, escape: str) -> str:
    def character(match: re.Match[str]) -> str:
        number = int(match[1], 16) if match[1] else ord(escape)
        return chr(min(number, 0x10FFFF)).replace('"', '""')

    mark = re.escape(escape)
    text = re.sub(rf"(?ai){mark}(?:(\+[\da-f]{{6}}|[\da-f]{{4}})|{mark})", character, name)
    # Two escapes may be the halves of one character.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return " ".join(text.split("\n"))
