"""A log_line_prefix as a pattern, for text whose digits have been turned to zeros."""

import functools
import re

from monitor.records.errors import TxmonError

TIME = r"0000-00-00[ T]00:00:00(?:\.0+)?(?:[ ]?(?:ChST|[A-Z]{1,5}\b|[-+]00(?::?00)?\b))?"
EPOCH = r"\b0{10}\.000\b"
SESSION = r"\b[0a-f]{8}\.[0a-f]+\b"
ACTIVITY = r"idle(?: in transaction(?: \(aborted\))?)?|authentication|startup"
BACKEND_TYPE = r"client backend|not initialized|walsender|(?:parallel|autovacuum) worker"

_HOST = r"\[local\]|[\w.:%-]{0,255}?"
_ESCAPES = {
    "m": ("timestamp", TIME),
    "t": ("timestamp", TIME),
    "n": ("timestamp", EPOCH),
    "c": ("session", SESSION),
    "p": ("pid", "0+"),
    "u": ("user", ".{0,63}?"),
    "d": ("database", ".{0,63}?"),
    "a": ("application", ".{0,63}"),
    "h": ("host", _HOST),
    "r": ("host", r"\[local\]|[\w.:%-]{1,255}?(?=\(0+\))|"),
    "v": ("transaction", "(?:0+/0+)?"),
    "e": ("state", "[0A-Z]{5}"),
    "s": ("", TIME),
    "L": ("", rf"\[none\]|{_HOST}"),
    "i": ("", rf"(?:{ACTIVITY}|[A-Z_]+(?: [A-Z]+)*)(?: waiting)?|.{{0,63}}?"),
    "b": ("", f"{BACKEND_TYPE}|.{{0,63}}?"),
    **dict.fromkeys("lxPQ", ("", "-?0*+")),
}


@functools.cache
def prefix_pattern(prefix: str) -> re.Pattern[str]:
    pattern, named = "", {""}
    for literal, padding, escape in re.findall(r"([^%]+)|%(-?\d*)(.?)", prefix):
        if literal or escape == "%":
            pattern += re.escape(re.sub(r"\d", "0", literal or "%"))
        elif escape == "q":
            pattern += "(?:"
        elif escape in _ESCAPES:
            name, value = _ESCAPES[escape]
            if escape == "d" and pattern.endswith("@"):
                value = "[^@]{0,63}?"  # a role is often an e-mail address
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
