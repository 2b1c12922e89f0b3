"""Entries of the text log that have lost their end, and perhaps a WHERE with it."""

import re

from monitor.formats.unended import may_lack_filter
from monitor.sql import CUT, END_LOST, POSTGRES

# A pgaudit record has more fields after its SQL, so only a cut one ends in it.
_FINAL_SQL = re.compile(
    r""":\ \ ?(?:\w{5}:\ )?(?:duration:\ \S++\ ms\ ++)?
      (?:statement|execute\ [^:]*+):\ (?P<plain>.*+)
    | STATEMENT:\ ++(?P<failed>.*+)
    | AUDIT:\ (?:[^,]*+,){7} (?: "(?P<quoted>(?:[^"]++|"")*+) | (?P<bare>[^",]*+) ) \Z""",
    re.VERBOSE | re.DOTALL,
)


class FinalSql:
    """The SQL that an entry ends in. It is empty if the entry ends in something else."""

    def __init__(self, entry: bytes | bytearray) -> None:
        self._entry = entry.decode(errors="replace")
        found = _FINAL_SQL.search(self._entry)
        self._place = found.lastgroup if found else None
        self._start = found.start(found.lastindex or 0) if found else len(self._entry)
        sql = self._entry[self._start :]
        self._sql = sql.replace('""', '"') if self._place == "quoted" else sql
        statement = POSTGRES.statement(self._sql)
        self.shape, self._analysis = statement.shape, statement.analysis

    @property
    def may_lack_filter(self) -> bool:
        return not self._sql.rstrip().endswith(";") and may_lack_filter(self._analysis)

    @property
    def is_surely_cut(self) -> bool:
        """The server logs only SQL that parses, except as the cause of an error."""
        if self._place != "plain":
            return self._place in ("quoted", "bare")
        is_unbalanced = CUT not in self.shape and self.shape.count("(") > self.shape.count(")")
        return is_unbalanced or self._is_in_literal

    @property
    def _is_in_literal(self) -> bool:
        """An open quote or comment swallows a statement that is put after it."""
        alone, followed = map(POSTGRES.statement, (self._sql, f"{self._sql}\n;COMMIT"))
        return bool(alone.operation) and alone.analysis.statements == followed.analysis.statements

    def marked_entry(self) -> bytes:
        """The entry, with SQL that shows that it was cut."""
        if self._place is None or self._sql.endswith(END_LOST):
            return self._entry.encode()
        sql = f"{self.shape if self._is_in_literal else self._sql}\n{END_LOST}"
        sql = sql.replace('"', '""') if self._place == "quoted" else sql
        return (self._entry[: self._start] + sql).encode()
