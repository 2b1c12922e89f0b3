"""Finds the fields in the text that log_line_prefix puts before a message.

Each line is looked at by itself, with its digits turned to zeros. Lines of one kind then look
alike, so the search is done once and kept as a set of slices.
"""

import functools
import re
from collections.abc import Callable
from operator import itemgetter

from monitor.records.errors import TxmonError

Spans = dict[str, tuple[int, int]]
Layout = Callable[[str], tuple[str, ...]]

# As in Record, after the message.
FIELDS = (
    *("timestamp", "level", "session", "user", "database"),
    *("host", "application", "transaction", "state"),
)
LEVELS = (
    "LOG|ERROR|FATAL|PANIC|STATEMENT|WARNING|NOTICE|INFO|DEBUG|DETAIL|HINT|CONTEXT|QUERY|LOCATION"
    "|BACKTRACE"
)
MAX_PREFIX = 600

_TIME = r"0000-00-00[ T]00:00:00(?:\.0+)?(?:[ ]?(?:ChST|[A-Z]{1,5}\b|[-+]00(?::?00)?\b))?"
_EPOCH = r"\b0{10}\.000\b"
_SESSION = r"\b[0a-f]{8}\.[0a-f]+\b"
_ADDRESS = r"\[local\]|\b0+(?:\.0+){3}\b|(?<![\w:])(?=[0a-f:]*::|(?:[0a-f]+:){7})[0a-f:]*[0a-f.]+"
_NAME = r"(?:\[unknown\]|[\w$.+-]*+)"

_ESCAPES = {
    "m": ("timestamp", _TIME),
    "t": ("timestamp", _TIME),
    "n": ("timestamp", _EPOCH),
    "c": ("session", _SESSION),
    "p": ("pid", "0+"),
    "u": ("user", ".{0,63}?"),
    "d": ("database", ".{0,63}?"),
    "a": ("application", ".{0,63}"),
    "h": ("host", r"\[local\]|[\w.:%-]{0,255}?"),
    "r": ("host", r"\[local\]|[\w.:%-]{1,255}?(?=\(0+\))|"),
    "v": ("transaction", "(?:0+/0+)?"),
    "e": ("state", "[0A-Z]{5}"),
    "s": ("", _TIME),
    **dict.fromkeys("lxPQ", ("", "-?0*+")),
    **dict.fromkeys("ibL", ("", ".{0,63}?")),
}
_KEYS = {
    **dict.fromkeys(("user", "usr", "username", "user_name", "u"), "user"),
    **dict.fromkeys(("db", "database", "dbname", "d"), "database"),
    **dict.fromkeys(("app", "application", "application_name", "appname", "a"), "application"),
    **dict.fromkeys(("client", "host", "remote", "remote_host", "ip", "h", "r"), "host"),
    **dict.fromkeys(("pid", "proc", "process", "p"), "pid"),
    **dict.fromkeys(("session", "sess", "session_id", "sid"), "session"),
    **dict.fromkeys(("vxid", "vtid"), "transaction"),
}
_PIECE = re.compile(
    rf"""(?:\b\w++=)?(?P<timestamp>{_TIME}|{_EPOCH})
    | \b(?P<key>app\w*|a)=(?P<value>.*?)(?=[,\ ]\ ?\w+=|(?<!\[unknown)\]?[\s,:]*$)
    | \b(?P<other_key>\w++)=(?P<other_value>[^,=()]*+(?=,\ ?\w+=)|\[\w+\]|[^\s,\](]*+)(?:\(0+\))?
    | \[(?P<pid>0+)\] | \[(?P<numbered_pid>0+)-0+\]
    | (?<![\w$.+-])(?P<user>{_NAME}(?:@{_NAME}(?=@))?)@(?!{_ADDRESS})(?P<database>{_NAME})
    | (?<![\w$.+-])(?P<lone_user>{_NAME})@
    | (?P<host>{_ADDRESS}|(?<![\w.-])[\w.-]++(?=\(0+\)))(?:\(0+\))?
    | (?P<session>{_SESSION}) | \b(?P<transaction>0+/0+)\b""",
    re.VERBOSE,
)
_LEVEL = re.compile(f"(?:{LEVELS})$")
_NUMBER = re.compile(r"(?<![\w.-])0+(?![\w.])")
_MORE_NAME = re.compile(r"(?:[\s:,|\[\]-]|\b0[0A-Z]*+\b)*+(.+)(?<![\]:,|] )(?<![:,|])")
_WORDS = re.compile(r"\[unknown\]|(?<!\w)(?![0A-Z]{5}\b)\w*[^\W\d][^\0]*")
_TRAILING = re.compile(r"(?:[\s,:|\[\]-]|(?<=[ \[])0[0A-Z]*+)*+$")
_COMMAND_TAG = re.compile(
    r"idle|authentication|startup|(?:SELECT|INSERT|UPDATE|DELETE|BEGIN|COMMIT|ROLLBACK|SET|SHOW"
    r"|PARSE|BIND|COPY|CREATE|ALTER|DROP)\b"
)


@functools.cache
def compiled(prefix: str) -> re.Pattern[str]:
    """The pattern of a log_line_prefix, for text whose digits are zeros."""
    pattern, named = "", {""}
    for literal, padding, escape in re.findall(r"([^%]+)|%(-?\d*)(.?)", prefix):
        if literal or escape == "%":
            pattern += re.escape(re.sub(r"\d", "0", literal or "%"))
        elif escape == "q":
            pattern += "(?:"
        elif escape in _ESCAPES:
            name, value = _ESCAPES[escape]
            group = f"(?:{value})" if name in named else f"(?P<{name}>{value})"
            pattern += f"{group} *" if padding[:1] == "-" else f" *+{group}" if padding else group
            pattern += r"(?:\(0+\))?" if escape == "r" else ""
            named.add(name)
        else:
            raise TxmonError(
                f"log_line_prefix has %{escape}, which PostgreSQL does not define. Copy the value "
                "from SHOW log_line_prefix, or leave it out to have it inferred."
            )
    # A trailing space is easily lost when the setting is copied.
    return re.compile(pattern + ")?" * prefix.replace("%%", "").count("%q") + " *")


# Amazon RDS separates with colons, which addresses and times also hold.
_RDS = compiled("%t:%r:%u@%d:[%p]:")


def layout(head: str, given: re.Pattern[str] | None) -> Layout | None:
    """What cuts FIELDS out of a prefix and level like these, or None if `head` is no such thing."""
    level = _LEVEL.search(head) if len(head) <= MAX_PREFIX else None
    if not level:
        return None
    prefix = head[: level.start()]
    if match := (given or _RDS).fullmatch(prefix):
        spans = {name: match.span(name) for name, value in match.groupdict().items() if value}
    elif given:
        return None
    else:
        spans = _inferred(prefix)
    spans["level"] = level.span()
    spans.setdefault("session", spans.get("pid") or spans.get("numbered_pid", (0, 0)))
    return itemgetter(*(slice(*spans.get(name, (0, 0))) for name in FIELDS))


def _inferred(prefix: str) -> Spans:
    spans: Spans = {}
    rest = prefix  # with NUL in place of what has been accounted for
    for match in _PIECE.finditer(prefix):
        found = {name: match.span(name) for name, text in match.groupdict().items() if text}
        if key := match["key"] or match["other_key"]:
            value = match.span("value" if match["key"] else "other_value")
            found = {_KEYS.get(key.lower(), ""): value}
        elif "lone_user" in found:
            found = {"user": found["lone_user"]}
        elif "host" in found and ("host" in spans or prefix.endswith(" - ", 0, match.start())):
            continue  # a pooler put it in the application's name
        # Of two numbers in brackets, the process id is the one before a colon.
        surely_pid = "pid" in found and prefix.startswith(":", match.end())
        spans = spans | found if surely_pid else found | spans
        rest = rest[: match.start()] + "\0" * len(match[0]) + rest[match.end() :]
    if "user" in spans and prefix[spans["user"][1] :].startswith("@"):
        # Words that run up to user@database are part of the name, or "x bob" would pass for bob.
        start, end = spans["user"]
        if more := _MORE_NAME.fullmatch(rest, rest.rfind("\0", 0, start) + 1, start):
            spans["user"] = more.start(1), end
            rest = rest[: more.start(1)].ljust(start, "\0") + rest[start:]
    if spans.keys().isdisjoint(("pid", "numbered_pid")) and (number := _NUMBER.search(rest)):
        spans["pid"] = number.span()
    if "user" in spans and "application" not in spans:
        words = max(_WORDS.finditer(rest), key=lambda match: len(match[0]), default=None)
        if words and words[0] != "[unknown]" and not _COMMAND_TAG.match(words[0]):
            spans["application"] = words.start(), words.start() + len(_TRAILING.sub("", words[0]))
    return spans
