"""Matchers select events or alerts by field, for silences and for routing alike."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network

from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.records.event import Event

CONNECTION_FIELDS = ("server", "database", "user", "client", "application")
FIELDS = (*CONNECTION_FIELDS, "table")


def matches(matchers: Mapping[str, str], subject: Event | Alert) -> bool:
    """Whether every matcher holds. A pattern is a glob, or for `client` also a CIDR block."""
    return all(_holds(field, pattern, subject) for field, pattern in matchers.items())


def check_matchers(matchers: Mapping[str, str]) -> None:
    """Raises ValueError for a block that no client could be in."""
    if "/" in (block := matchers.get("client", "")):
        try:
            ip_network(block, strict=False)
        except ValueError:
            raise ValueError("client is no CIDR block. Write it as 10.0.1.0/24") from None


def names_table(patterns: Iterable[str], table: str) -> bool:
    """Whether a pattern fits the table, with or without its schema, in any letter case."""
    qualified = table.lower()
    parts = qualified.split(".")
    bare, in_schema = parts[-1], ".".join(parts[-2:])  # a database may come before the schema
    for pattern in map(str.lower, patterns):
        # A statement may leave out the schema that the pattern spells.
        wanted = pattern.rpartition(".")[2] if bare == qualified else pattern
        if any(fnmatchcase(name, pattern) for name in (qualified, in_schema, bare)):
            return True
        if wanted != "*" and fnmatchcase(qualified, wanted):
            return True
    return False


def value_matches(field: str, pattern: str, value: str | None) -> bool:
    """For any field but `table`. What the log leaves out fits only `*`."""
    if field == "client" and "/" in pattern:
        try:
            address = ip_address(value or "")
            block = ip_network(pattern, strict=False)
        except ValueError:
            return False
        return address in block or (getattr(address, "ipv4_mapped", None) or address) in block
    return value == pattern or fnmatchcase(value or "", pattern)  # [local] looks like a glob


def _holds(field: str, pattern: str, subject: Event | Alert) -> bool:
    if field == "table":
        return any(names_table([pattern], table) for table in subject.tables)
    return value_matches(field, pattern, getattr(subject, field))


def parse_matchers(terms: Iterable[str], fields: Sequence[str] = FIELDS) -> list[tuple[str, str]]:
    """Each field with its pattern, from terms such as "user=etl"."""
    matchers = []
    for term in terms:
        field, _, pattern = map(str.strip, term.partition("="))
        if field.lower() not in fields or not pattern:
            raise TxmonError(f"{term!r} is not FIELD=PATTERN. The fields are {', '.join(fields)}.")
        try:
            check_matchers({field.lower(): pattern})
        except ValueError as error:
            raise TxmonError(f"The {error}.") from None
        matchers.append((field.lower(), pattern))
    return matchers
