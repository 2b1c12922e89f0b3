"""Finds whole JSON documents among records, which may be the lines of a pretty-printed one."""

import re
from codecs import BOM_UTF8

from monitor.formats.envelopes.cloud import GZIP

MAX_DOCUMENT_BYTES = 128 * 1024 * 1024

_OPENINGS = {b"{": b"}", b"[": b"]"}
# These lists have no limit of size, so their elements are read one at a time.
_LONG_LIST = re.compile(rb'\s++"(?:events|records)" ?: ?\[\Z')
_AFTER_LIST = re.compile(rb'\s*+(?:[\]}],?\Z|"(?:searchedLogStreams|[nN]ext\w*Token)"|\Z)')
_SEARCHED_STREAM = b'"searchedCompletely"'


class DocumentSplitter:
    """A pretty-printed document ends at the bracket that is indented as its first was."""

    def __init__(self) -> None:
        self.held_from: int | None = None
        self._text = bytearray()
        self._closing = b""

    def add(self, record: bytes, position: int) -> tuple[bytes, int] | None:
        """The document that this record completes, and where it began."""
        if self.held_from is None:
            return self._begin(record, position)
        line = record.rstrip()
        if _LONG_LIST.match(line) and self._text.strip() == b"{":
            self.close()
        elif len(self._text) <= MAX_DOCUMENT_BYTES:
            self._text += b"\n" + line.lstrip()
        return self.close() if line.removesuffix(b",") == self._closing else None

    def _begin(self, record: bytes, position: int) -> tuple[bytes, int] | None:
        if record.startswith(GZIP):
            return record, position
        line = record.removeprefix(BOM_UTF8).rstrip()
        if closing := _OPENINGS.get(line.lstrip()):
            self.held_from, self._text = position, bytearray(line)
            self._closing = line[:-1] + closing
            return None
        return None if _AFTER_LIST.match(line) else (line.removesuffix(b","), position)

    def close(self) -> tuple[bytes, int] | None:
        """Gives up the open document, whole or not."""
        text, position = bytes(self._text).removesuffix(b","), self.held_from
        self._text, self.held_from = bytearray(), None
        is_trailer = len(text) < 1000 and _SEARCHED_STREAM in text and b'"message"' not in text
        return None if position is None or is_trailer else (text, position)
