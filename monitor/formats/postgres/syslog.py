"""log_destination = 'syslog': numbered chunks behind a header, among other programs' lines."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from monitor.formats.postgres.chunks import ChunkedEntry, ChunkedLog
from monitor.formats.postgres.record import Records
from monitor.formats.postgres.text import begins_entry
from monitor.records.batch import Batch

# The header of RFC 3164, RFC 5424 or Heroku, and then the text.
_LINE = re.compile(
    rb"""(?:(?:\d++\ )?<\d+>(?:1\ )?)?
    ([A-Z][a-z]{2}\ [\ \d]?\d\ [\d:.]{8,18}+ | \d{4}-\d\d-\d\dT[^\ ]++)
    \ ( (?:[^\ ]++\ )? app[\[/\ ]postgres\.\d++ (?:\]:|:|\ -)? \ \[[A-Z][^\]]*+\]
      | [^\ ]++\ [^\ \[]++ (?: \[\d++\]: | (?<=:)(?=\ \[\d++-\d)
                               | \ (?:\d++|-)\ [^\ ]++\ (?:-|(?:\[[^\]]*+\])++) ) )
    \ (?:\[(\d++)(?:-(\d{1,9}+))?\]\ ?)?+  # the entry's number, and its chunk's
    (.*[^\r]|)""",
    re.VERBOSE | re.DOTALL,
)
_ORIGIN = re.compile(r"([^ ]++) [^ \[]++(?:[ \[](\d++))?")
_HEROKU_ORIGIN = re.compile(r"\bapp[\[/ ]postgres\.(\d++)")
FULL_CHUNK = 890  # PostgreSQL cuts before white space, or else at 900 bytes less a part character
_ESCAPE = ord("#")  # syslog writes a tab as #011
_MONTHS = b"JanFebMarAprMayJunJulAugSepOctNovDec"


class Syslog(ChunkedLog):
    by_line = True
    _day = b"", ""  # the latest BSD date, and the same with its year

    @staticmethod
    def recognises(record: bytes) -> bool:
        match = _LINE.match(record)
        return bool(match and begins_entry(match[5]))

    def records(self, batch: Batch) -> Records:
        for position, line in zip(batch.positions, batch.records, strict=True):
            if not (match := _LINE.match(line)):
                self.context.stats.skip("other_program")
                continue
            stamp, origin, number, digits, text = match.groups()
            server, process = _server_and_process(origin)
            key, chunk = (origin, number), int(digits) if digits else 0
            if _ESCAPE in text:
                text = text.replace(b"#011", b"\t").replace(b"#012", b"\n").replace(b"#015", b"")
            if text[:1] != b"\t" and begins_entry(text):
                self.begin(
                    ChunkedEntry(position, self._add_year(stamp), server, process, key, text, chunk)
                )
            elif text[:1] == b"\t" or chunk > 1:
                self.extend(key, self._separator(key, text) + text, chunk)
            else:
                self.context.stats.skip("other_program")
        return self.whole_records()

    def _separator(self, key: object, text: bytes) -> bytes:
        """What stood before a chunk. A relay may have trimmed its leading white space."""
        if text[:1] == b"\t":
            return b"\n"
        entry = self._latest.get(key)
        if entry is None or text[:1] == b" ":
            return b""
        end = entry.text[-FULL_CHUNK:]
        return b"\n" if len(end) < FULL_CHUNK or len(end.split()) > 1 else b""

    def _add_year(self, stamp: bytes) -> str:
        """A BSD stamp has no year. Take the one that keeps the log in order, or else the latest."""
        if stamp[:1].isdigit():
            return stamp.decode("latin-1")
        if stamp[:6] == self._day[0]:
            return self._day[1] + stamp.rpartition(b" ")[2].decode()
        name, day, time = stamp.split()
        month = _MONTHS.find(name) // 3 + 1
        if self.calendar:
            year = self.calendar[0] + round((self.calendar[1] - month) / 12)
        else:
            tomorrow = datetime.now(UTC) + timedelta(days=1)
            year = tomorrow.year - ((month, int(day)) > (tomorrow.month, tomorrow.day))
        self.calendar = year, month
        self._day = stamp[:6], f"{year}-{month:02}-{int(day):02} "
        return self._day[1] + time.decode()


@lru_cache(maxsize=4096)
def _server_and_process(origin: bytes) -> tuple[str, str]:
    """As in "db1 postgres[7]:". Heroku names no server."""
    text = origin.decode("utf-8", "replace")
    if heroku := _HEROKU_ORIGIN.search(text):
        return "", heroku[1]
    server, process = _ORIGIN.findall(text)[0]
    return server, process
