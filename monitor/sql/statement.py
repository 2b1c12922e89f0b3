"""All that is kept of a message's SQL."""

from msgspec import Struct

from monitor.records.analysis import NO_SQL, Analysis

MAX_TABLES = 32


class Statement(Struct, frozen=True, gc=False):
    shape: str
    operation: str | None  # None when the text is not SQL
    tables: tuple[str, ...]
    analysis: Analysis = NO_SQL
    # Prepared statements and cursors, under keys such as "prepared p" and "cursor c".
    defines: tuple[tuple[str, "Statement"], ...] = ()  # by PREPARE and DECLARE
    runs: tuple[str, ...] = ()  # by EXECUTE and FETCH
    needs_strings: bool = False  # with other text in its strings, it might read otherwise
