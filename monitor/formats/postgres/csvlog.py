"""log_destination = 'csvlog': 23 columns or more by version, whose quoted fields may span lines."""

import functools
import re

from monitor.formats.parser import Context
from monitor.formats.postgres.log import PostgresLog
from monitor.formats.postgres.record import LogRecord, Records
from monitor.records.batch import MAX_RECORD_BYTES, Batch

_TIME = rb'"?\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[\w .:+-]{0,16}"?'
_SEPARATOR = re.compile(_TIME + rb"([,;|\t])")
_SESSION = rb'"?[\da-f]{8}\.[\da-f]+"?'
_START = re.compile(_SEPARATOR.pattern + rb".{0,600}?\1" + _SESSION + rb'\1"?\d+"?\1')
# A lone quote that opens a message cannot stand inside a quoted field, so no SQL can forge this.
_SURE_START = re.compile(_START.pattern + rb'.{0,300}?\1[A-Z]+\1\w{5}\1"\w')
_END = re.compile(rb',,"[^"]*+","[a-z ]++"(?:,\d*+,-?\d++)?\Z')  # from the application on

# A LOG row as the server writes it, over all its lines; or else one line of any other row.
# This is quicker than `csv`. It must take no row that `_START` would refuse, or batches matter.
_USUAL_ROW_OR_LINE = re.compile(
    r"""( (\d{4}-\d\d-\d\d\ \d\d:\d\d:\d\d[\w\ .:+-]{0,16}+), "([^"]*+)", "([^"]*+)", \d++,
    "([^"]*+)", ([\da-f]{8}\.[\da-f]++), \d++, "[^"]*+", [^,"\n]*+, ([\d/]*+), \d++, LOG,00000,
    "(\w[^"]*+(?:""[^"]*+)*+)", (?:"[Pp]arameters[^"]*+")? ,,,,,,,,
    "([^"]*+)" (?:,"[^"]*+" (?:,\d*+,-?\d*+)?)? ) \r?\n
    | [^\n]*+\n""",
    re.VERBOSE | re.ASCII,
)


@functools.cache
def _row(separator: str) -> re.Pattern[str]:
    """Finds the columns that are used. This is quicker than `csv`, and has no limit on a field."""
    quoted, bare = '[^"]*+(?:""[^"]*+)*+', f"[^{separator}]*+"
    used = f'"?+((?<="){quoted}(?=")|(?<!"){bare})"?+'
    unused = f'(?>"{quoted}"|{bare})'
    wanted = (0, 1, 2, 4, 5, 9, 11, 12, 13, 14, 18, 19, 22)
    return re.compile(f"[{separator}]".join(used if i in wanted else unused for i in range(23)))


class Csvlog(PostgresLog):
    by_line = True

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context, state)
        self._held = bytearray()  # a row whose quotes are still open
        self._held_from: int | None = None

    @staticmethod
    def recognises(record: bytes) -> bool:
        return _START.match(record) is not None

    @staticmethod
    def ends_record(line: bytes) -> bool:
        return _END.search(line[-400:]) is not None

    @property
    def held_from(self) -> int | None:
        return self._held_from

    @property
    def is_mid_record(self) -> bool:
        return self._held_from is not None

    def records(self, batch: Batch) -> Records:
        lines, positions, index = batch.records, batch.positions, 0
        text = (b"\n".join(lines) + b"\n").decode("utf-8", "replace")
        found = _USUAL_ROW_OR_LINE.findall(text)
        for usual, time, user, db, peer, session, vxid, message, app in found:
            position = positions[index]
            if usual:
                if self._held_from is not None:
                    self.held_records()
                if "\n" in usual:
                    index += usual.count("\n")
                if '"' in message:
                    message = message.replace('""', '"')
                host = peer.rpartition(":")[0] or peer
                yield position, LogRecord(message, time, "LOG", session, user, db, host, app, vxid)
            elif row := self._add_line(position, lines[index]):
                if record := _record(row[1]):
                    yield row[0], record
                else:
                    self._reject(*row)
            index += 1

    def _extend(self, line: bytes) -> None:
        if len(self._held) <= MAX_RECORD_BYTES:
            self._held += b"\n" + line

    def _add_line(self, position: int, line: bytes) -> tuple[int, bytes] | None:
        """Returns the row that this line ends, if it ends one."""
        if self._held_from is not None and _SURE_START.match(line):
            self.held_records()
        odd = line.count(b'"') & 1
        if self._held_from is None:
            if not (odd and _START.match(line)):
                return position, line
            self._held, self._held_from = bytearray(line), position
            return None
        self._extend(line)
        if not odd:
            return None
        position, self._held_from = self._held_from, None
        return position, bytes(self._held)

    def held_records(self) -> Records:
        if self._held_from is not None:
            self.context.reject(self._held_from)
        self._held, self._held_from = bytearray(), None
        return ()

    def _reject(self, position: int, line: bytes) -> None:
        if not line.strip(b' ,;\t\r"'):
            self.context.stats.skip("blank")
        else:
            self.context.reject(position, "too_long" if line[MAX_RECORD_BYTES:] else "malformed")


def _record(row: bytes) -> LogRecord | None:
    separator = _SEPARATOR.match(row)
    if not separator or len(row) > MAX_RECORD_BYTES:
        return None
    match = _row(separator[1].decode()).match(row.decode("utf-8", "replace").rstrip("\r"))
    if not match:
        return None
    time, user, database, peer, session, vxid, level, state, message, detail, context, sql, app = [
        field.replace('""', '"') for field in match.groups()
    ]
    if not level.isalpha() or level != level.upper():  # the columns are not where they belong
        return None
    host = peer.rpartition(":")[0] or peer
    record = LogRecord(message, time, level, session, user, database, host, app, vxid, state, sql)
    record.detail, record.context = detail, context
    return record
