"""A source's `mapping`: which field of its records is what."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_FIELDS = 32

Fields = Annotated[tuple[str, ...], Meta(max_length=MAX_FIELDS)]


class Mapping(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Names match in any letter case. In JSON, "a.b" reaches into objects and "a.0" into arrays."""

    time: str | Annotated[tuple[str, ...], Meta(min_length=1)]  # several are joined: [date, time]
    actor: str | None = None
    categorical: Fields = ()
    numeric: Fields = ()

    client: str | None = None
    application: str | None = None
    database: str | None = None
    session: str | None = None
    transaction: str | None = None
    operation: str | None = None
    table: str | None = None
    sql: str | None = None
    rows: str | None = None
    duration: str | None = None
    error: str | None = None

    time_format: str | None = None  # "seconds", "excel", or a pattern for strptime
    day_first: bool | None = None  # for dates such as 01/02/2024
    decimal: Literal[".", ","] | None = None
    duration_unit: Literal["s", "ms", "us", "ns"] = "ms"
    dialect: Literal["postgresql", "mysql", "sqlserver", "oracle"] | None = None  # of `sql`
    columns: tuple[str, ...] = ()  # of a CSV with no header

    @property
    def time_fields(self) -> tuple[str, ...]:
        return (self.time,) if isinstance(self.time, str) else self.time

    @property
    def fields(self) -> list[str]:
        """Every field that is named, once."""
        single = (self.actor, self.client, self.application, self.database, self.session)
        more = (self.transaction, self.operation, self.table, self.sql, self.rows, self.duration)
        named = (*self.time_fields, *single, *more, self.error, *self.categorical, *self.numeric)
        return list(dict.fromkeys(filter(None, named)))
