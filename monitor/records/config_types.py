"""Types of value that several sections of the config share."""

from typing import Annotated

from msgspec import Meta

FilePath = Annotated[str, Meta(min_length=1, extra={"path": True})]
Name = Annotated[str, Meta(min_length=1)]


def as_list(value: str | tuple[str, ...]) -> tuple[str, ...]:
    """A YAML list, or one string with commas."""
    items = value.split(",") if isinstance(value, str) else value
    return tuple(item.strip() for item in items if item.strip())
