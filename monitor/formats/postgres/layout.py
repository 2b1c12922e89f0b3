"""Finds the fields in the text that log_line_prefix puts before a message.

Each line is looked at by itself, with its digits turned to zeros. Lines of one kind then look
alike, so the search is done once and kept as a set of slices.
"""

import functools
import re
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

from monitor.formats.postgres.prefix import (
    ACTIVITY,
    BACKEND_TYPE,
    EPOCH,
    SESSION,
    TIME,
    prefix_pattern,
)

Span = tuple[int, int]

# As in LogRecord, after the message.
FIELDS = (
    *("timestamp", "level", "session", "user", "database"),
    *("host", "application", "transaction", "state"),
)
LEVELS = (
    "LOG|ERROR|FATAL|PANIC|STATEMENT|WARNING|NOTICE|INFO|DEBUG|DETAIL|HINT|CONTEXT|QUERY|LOCATION"
    "|BACKTRACE"
)
MAX_PREFIX = 600

_LABELS = {
    "user": "u|usr|user(?:_?name)?|usename|role|login|db_?user",
    "database": "d|db(?:_?name)?|database(?:_?name)?|datname",
    "application": r"a|app\w*",
    "host": "h|r|ip|addr|from|connection_(?:source|from)"
    "|(?:client|remote|host)(?:_?(?:host|addr|ip|name))?",
    "pid": "p|pid|proc|process(?:_?id)?",
    "session": "sid|sess|session(?:_?id)?",
    "transaction": "vxid|vtid",
    "state": "sql_?state|sql_error_code",
}
_LABEL = re.compile("(?i)" + "|".join(f"(?P<{name}>{it})" for name, it in _LABELS.items()))
_ADDRESS = r"\[local\]|\b0+(?:\.0+){3}\b|(?<![\w:])(?=[0a-f:]*::|(?:[0a-f]+:){7})[0a-f:]*[0a-f.]+"
_NAME = r"(?:\[unknown\]|[\w$.+-]*+)"
_COLON_LABEL = (
    rf"(?<! - )(?i:{'|'.join(_LABELS.values())}|time\w*|local\w*|server\w*)(?<=\w\w)(?=:)"
)
# "user=", "user = " or "user: ". Before a colon, only a word that is known to be a label.
_KEY = rf"(?<![\w@.])(?P<key>[^\W\d]\w*+(?= ?=)|{_COLON_LABEL})(?: = |=|: ?)"
_NEXT_LABEL = rf"[,;| ]++(?:[^\W\d]\w*+ ?=|{_COLON_LABEL})"
_PIECE = re.compile(
    "|".join(
        (
            _KEY,
            f"(?P<timestamp>{TIME}|{EPOCH})",
            r"\[(?P<pid>0+)\]|\[(?P<numbered_pid>0+)-0+\]",
            rf"(?<![\w$.+-])(?P<user>{_NAME}(?:@{_NAME}(?=@))?)@(?:(?!{_ADDRESS})(?P<database>{_NAME}))?",
            rf"(?P<host>{_ADDRESS}|(?<![\w.-])[\w.-]++(?=\(0+\)))(?P<port>\(0+\))?",
            rf"(?P<session>{SESSION})|\b(?P<transaction>0+/0+)\b",
        )
    )
)
_PLACEHOLDER = r"\[(?:local|unknown|none)\]"
_WORD = r"((?:[^\s,;|\]()]|\(0+\))*+)"
_ENCLOSED = (
    rf"({TIME})|\[({_PLACEHOLDER})\]|({_PLACEHOLDER})"
    r"""|(?:"(.*?)"|'(.*?)'|\[(.*?)\])(?=[\s,;:|\]]|$)"""
)
_ONE_WORD = re.compile(rf"{_ENCLOSED}|{_WORD}")
_NAME_VALUE = re.compile(rf"{_ENCLOSED}|([^=,;|\[\]]*?)(?={_NEXT_LABEL}|\])|{_WORD}")
_VALUES = {
    "user": _NAME_VALUE,
    "database": _NAME_VALUE,
    "application": re.compile(rf"{_ENCLOSED}|(.*?)(?={_NEXT_LABEL}|\]?[\s,;|:]*$)"),
}
_PORT = re.compile(r"\(0+\)$")
_DOMAIN = re.compile(r".+\.[a-z]{2,}")
_LEVEL = re.compile(f"(?:{LEVELS})$")
_NUMBER = re.compile(r"(?<![\w.-])0+(?![\w.])")
_MORE_NAME = re.compile(r"(?:[\s:,|\[\]-]|\b0[0A-Z]*+\b)*+(.+)(?<![\]:,|] )(?<![:,|])")
_WORDS = re.compile(r"\[unknown\]|(?<!\w)(?![0A-Z]{5}\b)\w*[^\W\d][^\0]*")
# Words that are more than one field: after a host name, or across a closing bracket or a bar.
_SEVERAL_FIELDS = re.compile(r"\S+\.[a-z]{2,} |from\b|[^\[(]*[\])|]")
_TRAILING = re.compile(r"(?:[\s,:|\[\]-]|(?<=[ \[])0[0A-Z]*+)*+$")
# What %i and %b write, which is neither a name nor an application.
_COMMANDS = (
    "SELECT|INSERT|UPDATE|DELETE|BEGIN|COMMIT|ROLLBACK|SET|SHOW|PARSE|BIND|COPY|CREATE|ALTER|DROP"
    "|TRUNCATE|GRANT|REVOKE|VACUUM|FETCH|DECLARE|DISCARD|DEALLOCATE|EXECUTE|PREPARE|EXPLAIN|CALL|DO"
)
_SERVERS_WORDS = re.compile(
    rf"\[none\]|(?<![\w.-])(?:{ACTIVITY}|{BACKEND_TYPE}|(?:{_COMMANDS})(?: [A-Z]+)*)(?![\w.-])"
)
# Amazon RDS separates with colons, which addresses and times also hold.
_RDS = [prefix_pattern("%t:%r:%u@%d:[%p]:"), prefix_pattern("%t:%h:%u@%d:[%p]:")]


class PrefixLayout(NamedTuple):
    fields: Callable[[str], tuple[str, ...]]  # cuts FIELDS out of a prefix and level
    is_ambiguous: bool  # some were left out or guessed


@functools.lru_cache(8192)
def layout_of(zeroed: bytes, given_prefix: str | None) -> PrefixLayout | None:
    """For a prefix with its level, or None if the text is no such thing."""
    head = zeroed.decode("utf-8", "replace")
    level = _LEVEL.search(head) if len(head) <= MAX_PREFIX else None
    if not level:
        return None
    prefix, is_ambiguous = head[: level.start()], False
    patterns = [prefix_pattern(given_prefix)] if given_prefix else _RDS
    if match := next(filter(None, (it.fullmatch(prefix) for it in patterns)), None):
        spans = {name: match.span(name) for name, value in match.groupdict().items() if value}
    elif given_prefix:
        return None
    else:
        inference = _Inference(prefix)
        spans, is_ambiguous = inference.spans, inference.is_ambiguous
    spans["level"] = level.span()
    spans.setdefault("session", spans.get("pid") or spans.get("numbered_pid", (0, 0)))
    slices = (slice(*spans.get(name, (0, 0))) for name in FIELDS)
    return PrefixLayout(itemgetter(*slices), is_ambiguous)


class _Inference:
    """Takes labelled fields first, then those that their form gives away, then the words left."""

    def __init__(self, prefix: str) -> None:
        self.spans: dict[str, Span] = {}
        self.is_ambiguous = False
        self._prefix = prefix
        self._rest = prefix  # with NUL in place of what has been accounted for
        self._labelled: dict[str, list[Span]] = {}
        self._addresses: list[re.Match[str]] = []
        position = 0
        while match := _PIECE.search(prefix, position):
            if match["host"] and prefix.endswith(" - ", 0, match.start()):
                position = match.end()  # a pooler put it in the application's name
                continue
            position = self._read_labelled(match) if match["key"] else self._read_piece(match)
            self._account_for(match.start(), position)
        self._rest = _SERVERS_WORDS.sub(lambda it: "\0" * len(it[0]), self._rest)
        if "host" not in self._labelled or "user" not in self._labelled:
            self._choose_client()
        self._extend_user()
        self._apply_labels()
        if self.spans.keys().isdisjoint(("pid", "numbered_pid")):
            number = _NUMBER.search(self._rest)
            self.spans["pid"] = number.span() if number else (0, 0)
        self._read_words()

    def _account_for(self, start: int, end: int) -> None:
        self._rest = self._rest[:start].ljust(end, "\0") + self._rest[end:]

    def _text(self, name: str) -> str:
        return self._prefix[slice(*self.spans.get(name, (0, 0)))]

    def _read_labelled(self, key: re.Match[str]) -> int:
        label = _LABEL.fullmatch(key["key"])
        name = (label and label.lastgroup) or ""
        value = _VALUES.get(name, _ONE_WORD).match(self._prefix, key.end())
        assert value and value.lastindex  # each pattern matches any text
        start, end = value.span(value.lastindex)
        text = self._prefix[start:end]
        if re.fullmatch(f"{TIME}|{EPOCH}", text):
            self.spans.setdefault("timestamp", (start, end))
        elif name:
            end -= len(text) - len(_PORT.sub("", text)) if name == "host" else 0
            self._labelled.setdefault(name, []).append((start, end))
        return value.end()

    def _read_piece(self, match: re.Match[str]) -> int:
        found = {name: match.span(name) for name, text in match.groupdict().items() if text}
        if "host" in found:
            self._addresses.append(match)
        # Of two numbers in brackets, the process id is the one before a colon.
        elif "pid" in found and self._prefix.startswith(":", match.end()):
            self.spans |= found
        elif "user" in found and "user" in self.spans:
            self.is_ambiguous = True
        else:
            self.spans = found | self.spans
        return match.end()

    def _choose_client(self) -> None:
        """Beside the server's own address (%L), the client's is the one with a port."""
        addresses = [it for it in self._addresses if it["port"]] or self._addresses
        if len(addresses) == 1 or {it["host"] for it in addresses} == {"[local]"}:
            self.spans["host"] = addresses[0].span("host")
        elif addresses:
            self.is_ambiguous = True

    def _extend_user(self) -> None:
        """Words that run up to user@database join the name, or "x bob" would pass for bob."""
        if "user" in self.spans:
            start, end = self.spans["user"]
            if more := _MORE_NAME.fullmatch(
                self._rest, self._rest.rfind("\0", 0, start) + 1, start
            ):
                self.spans["user"] = more.start(1), end
                self._account_for(more.start(1), start)
                self.is_ambiguous = True  # they may as well be another field

    def _apply_labels(self) -> None:
        """An application's name may imitate labels, so only what comes before it is believed."""
        application = self._labelled.get("application", [(len(self._prefix), 0)])[0]
        for name, spans in self._labelled.items():
            if name in ("user", "database", "host") and (len(spans) > 1 or name in self.spans):
                self.is_ambiguous = True
                if spans[0] < application:
                    self.spans.setdefault(name, spans[0])
            else:
                self.spans[name] = spans[0]
        if "user" in self._labelled and "database" not in self.spans:
            self.is_ambiguous |= "@" in self._text("user")

    def _read_words(self) -> None:
        """One run of words beside a user and a database is the application."""
        words = list(_WORDS.finditer(self._rest))
        is_bare = "user" not in self._labelled
        in_domain = is_bare and bool(_DOMAIN.fullmatch(self._text("database")))
        may_be_email = in_domain and "@" not in self._text("user")
        self.is_ambiguous |= may_be_email or (in_domain and bool(words))
        if not words:
            return
        if may_be_email:
            self.spans.pop("user", None)
            del self.spans["database"]
        elif "user" in self.spans and "application" not in self.spans and len(words) == 1:
            start = words[0].start()
            text = words[0][0] if words[0][0] == "[unknown]" else _TRAILING.sub("", words[0][0])
            self.spans["application"] = start, start + len(text)
            self.is_ambiguous |= (
                "database" not in self.spans
                or (is_bare and start < self.spans["user"][0])
                or bool(_SEVERAL_FIELDS.match(text))
            )
        else:
            self.is_ambiguous = True
