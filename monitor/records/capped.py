"""Dicts of limited size that stay plain dicts, so that they can be saved."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def put_capped(table: dict[Key, Value], key: Key, value: Value, limit: int) -> None:
    """Past `limit` entries, the one that was put longest ago is dropped."""
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
