"""The keys of a source that concern change streams."""

from msgspec import Struct

from monitor.records.config_types import FilePath


class RowValues(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The only columns whose values are learned and shown, as "column" or "table.column"."""

    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()


class SchemaRegistry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str
    user: str | None = None
    password: str | None = None
    ca_file: FilePath | None = None

    def __post_init__(self) -> None:
        if not self.url.startswith(("http://", "https://")):
            raise ValueError("the schema registry's url must begin with http:// or https://")
