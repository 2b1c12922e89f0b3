"""Picks what txmon needs out of an Avro row change, with patterns made from its schema.

Avro writes a record's fields one after another, with no names. A union starts with the number of
its branch, and a string with its length. Numbers are varints: seven bits a byte, lowest first,
with the top bit set in all but the last byte, and the sign in the very lowest bit.
"""

import re
import sys
from collections.abc import Callable
from functools import lru_cache
from itertools import compress
from operator import ne
from typing import Any

from msgspec.structs import replace

from monitor.formats.cdc.debezium_record import Record, Source, Transaction

MAX_GROUPS = 1500  # about 180 text columns, whose pattern takes most of a second to compile
MAX_SOURCES = 64

_FIXED = {"boolean": ".", "float": ".{4}", "double": ".{8}"}
_FIXED |= dict.fromkeys(("int", "long"), r"[\x80-\xff]{0,9}+.")
_WANTED = {"op", "transaction.id", *(f"source.{name}" for name in Source.__struct_fields__)}
_TYPES = {  # of the wanted fields that need not be strings
    "source.ts_ms": ("long",),
    "source.pos": ("int", "long"),
    "source.txId": ("int", "long", "string"),
    "source.thread": ("int", "long", "string"),
    "source.snapshot": ("boolean", "string"),
}
_STEADY = ("connector", "name", "snapshot", "db", "schema", "table", "file", "user_name")
_UNAVAILABLE = b"__debezium_unavailable_value"

UNSUITED = (LookupError, TypeError, ValueError, RecursionError)

Schema = Any  # as in its JSON
Change = tuple[Record, tuple[str, ...] | None]  # with the changed columns, given both rows


class Skimmer:
    """For one schema. Raises one of `UNSUITED` for one that it cannot skim."""

    def __init__(self, schema: Schema) -> None:
        before, after, *others = schema["fields"]
        null, row = before["type"]
        same_row = after["type"][0] == null and str(after["type"][1]).endswith(row["name"])
        if (before["name"], after["name"], null, same_row) != ("before", "after", "null", True):
            raise ValueError("not an envelope")
        self._row, self._rest = _Layout(row["fields"], wanted=None), _Layout(others, _WANTED)
        if any(kind not in _TYPES.get(name, ["string"]) for name, kind in self._rest.types.items()):
            raise ValueError("a field of another type")
        self._columns = sorted(self._row.groups)
        # Group 0 comes last, which also makes a tuple of a single column.
        self._cells = (*(self._row.groups[name] for name in self._columns), 0)
        self._op = self._rest.groups["op"]
        self._transaction = self._rest.groups.get("transaction.id")
        fields = [
            (sys.intern(name.removeprefix("source.")), group, _READERS[self._rest.types[name]])
            for name, group in self._rest.groups.items()
            if name.startswith("source.")
        ]
        self._changing = [field for field in fields if field[0] not in _STEADY]
        self._steady = [field for field in fields if field[0] in _STEADY]
        self._steady_groups = (self._op, *(group for _, group, _ in self._steady))
        self._sources: dict[object, Source] = {}

    def skim(self, data: bytes, at: int) -> Change | None:
        """None for anything unusual, such as a damaged message or a very long value."""
        before = self._row.pattern.match(data, at)
        after = before and self._row.pattern.match(data, before.end())
        rest = after and self._rest.pattern.fullmatch(data, after.end())
        if not (before and after and rest):
            return None
        try:
            record = self._record(rest)
        except UnicodeDecodeError:
            return None
        if record is None:
            return None
        both_rows = data[at] and data[before.end()]
        return record, self._changed(before, after) if both_rows else None

    def _record(self, rest: re.Match[bytes]) -> Record | None:
        steady = rest.group(*self._steady_groups)
        if (known := self._sources.get(steady)) is None:
            if len(self._sources) >= MAX_SOURCES:
                self._sources.clear()
            known = Source(**{name: read(rest[group]) for name, group, read in self._steady})
            self._sources[steady] = known
        source = replace(known)
        for name, group, read in self._changing:
            setattr(source, name, read(rest[group]))
        record = Record(op=_text(rest[self._op]), source=source)
        if self._transaction and (named := rest[self._transaction]):
            record.transaction = Transaction(_text(named))
        return record if record.op and 0 < (source.ts_ms or 0) < 1e19 else None

    def _changed(self, before: re.Match[bytes], after: re.Match[bytes]) -> tuple[str, ...]:
        old, new = before.group(*self._cells), after.group(*self._cells)
        changed = tuple(compress(self._columns, map(ne, old, new)))
        if new[-1].find(_UNAVAILABLE) < 0:
            return changed
        starts = {name: (cell or b"")[:30] for name, cell in zip(self._columns, new, strict=False)}
        return tuple(name for name in changed if _UNAVAILABLE not in starts[name])


class _Layout:
    """A pattern for a run of fields, with the group and the type of each wanted one."""

    def __init__(self, fields: list[Schema], wanted: set[str] | None) -> None:
        self.groups: dict[str, int] = {}
        self.types: dict[str, str] = {}
        self._wanted = wanted  # None for a row, which may be null and hold long texts
        self._count = 0
        pattern = self._fields(fields, "")
        self.pattern = re.compile(
            (pattern if wanted else rf"\x00|\x02{pattern}").encode(), re.DOTALL
        )

    def _fields(self, fields: list[Schema], path: str) -> str:
        return "".join(self._value(field["type"], path + field["name"]) for field in fields)

    def _value(self, schema: Schema, name: str) -> str:
        if isinstance(schema, list):
            if len(schema) != 2 or "null" not in schema:
                raise ValueError("a union of values")
            branches = ("" if it == "null" else self._value(it, name) for it in schema)
            return r"(?:\x00{}|\x02{})".format(*branches)
        kind = schema if isinstance(schema, str) else schema["type"]
        wanted = name in self._wanted if self._wanted else "." not in name
        if wanted:
            self.groups[name], self.types[name] = self._new_group(), kind
        if kind == "record":
            pattern = self._fields(schema["fields"], f"{name}.")
        elif kind in ("string", "bytes"):
            pattern = _counted(0) if self._wanted else f"(?:{_counted(0)}|{self._long_text()})"
        else:
            pattern = _FIXED[kind]
        return f"({pattern})" if wanted else pattern

    def _long_text(self) -> str:
        """Up to 8 KB: an empty group notes each bit of the length's second byte, for later."""
        groups = [self._new_group() for _ in range(7)]
        notes = "".join(f"(?>(?=.{_with_bit(bit)})()|)" for bit in range(7))
        skips = "".join(f"(?({group}).{{{64 << bit}}})" for bit, group in enumerate(groups))
        return rf"(?=.[\x00-\x7f]){notes}{_counted(0x80)}.{skips}"

    def _new_group(self) -> int:
        self._count += 1
        if self._count > MAX_GROUPS:
            raise ValueError("too many fields")
        return self._count


def _counted(flag: int) -> str:
    """The first byte of a length, and as many more as it counts."""
    return "(?:{})".format("|".join(rf"\x{flag + 2 * size:02x}.{{{size}}}" for size in range(64)))


def _with_bit(bit: int) -> str:
    return "[{}]".format("".join(rf"\x{byte:02x}" for byte in range(128) if byte >> bit & 1))


def _number(varint: bytes | None) -> int | None:
    if varint is None:
        return None
    size = (varint[0] & 0x7F) // 2 + _unsigned(varint[1:]) * 64
    return -size - 1 if varint[0] & 1 else size


@lru_cache(maxsize=1024)  # times and ids rise slowly, so their higher bytes repeat
def _unsigned(varint: bytes) -> int:
    return (varint[0] & 0x7F) + _unsigned(varint[1:]) * 128 if varint else 0


def _text(counted: bytes | None) -> str | None:
    return None if counted is None else counted[1:].decode()


_READERS: dict[str, Callable[[bytes | None], Any]] = {
    "int": _number,
    "long": _number,
    "string": _text,
    "boolean": lambda byte: byte and byte != b"\0",
}
