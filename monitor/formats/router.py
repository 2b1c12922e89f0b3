"""Takes a source's records out of their envelopes, and sorts them by the log that each is from."""

import functools
import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from monitor.formats.catalogue import recognise
from monitor.formats.envelopes.cloud import lines_in
from monitor.formats.envelopes.documents import DocumentSplitter
from monitor.formats.envelopes.headers import header_kind, without_header
from monitor.formats.envelopes.sender import Sender
from monitor.formats.envelopes.shippers import field_reader, is_wrapped, unwrap
from monitor.formats.parser import LINES_PER_RECORD, MAX_NAME
from monitor.formats.settings import DEFAULT_SERVER, FormatSettings
from monitor.records.batch import Batch
from monitor.records.parse_stats import ParseStats

# A log's server ("" for the source's own), and the host and file that a shipper read it from.
Route = tuple[str, str, str]

BLOCK = 256 * LINES_PER_RECORD  # no run of a mixed source reaches across a multiple of this
MAX_UNDECIDED = 200  # records in no known envelope or format, after which none is expected
MAX_HELD_LINES = 100_000

# The kinds of envelope, besides those of `header_kind`.
BARE, SHIPPER, DOCUMENT = "bare", "shipper", "document"


class Run(NamedTuple):
    """Consecutive lines of one log."""

    route: Route
    batch: Batch
    partial: Set[int] = frozenset()  # the positions of lines that go on in the next record


class RouterState(Struct):
    envelope: str | None = None  # None until a record has shown which
    sender: Sender = Sender()  # of the latest line with a header


class Router:
    def __init__(
        self, settings: FormatSettings, server: str, stats: ParseStats, state: RouterState
    ) -> None:
        self.state = state
        self._stats = stats
        self._mapped = settings.chosen_format == "mapped"
        self._server_from = source = settings.server_from
        self._field = field_reader(source) if source and source not in ("topic", "key") else None
        self._trusts_shipper = server == DEFAULT_SERVER and not source
        self._documents = DocumentSplitter()
        self._undecided = 0
        self._held: list[Batch] = []  # the first document's lines, until it shows what it is
        self._origin = ""

    @property
    def held_from(self) -> int | None:
        return self._held[0].positions[0] if self._held else self._documents.held_from

    def split(self, batch: Batch) -> Iterator[Run]:
        self._origin = batch.origin
        index = 0
        while self.state.envelope is None and index < len(batch.records):
            self._held.append(batch.part(index, index + 1))
            if self._decide(batch.records[index], batch.positions[index]):
                yield from self._release_held()
            index += 1
        if index < len(batch.records):
            yield from self._split(batch.part(index) if index else batch)

    def flush(self) -> Iterator[Run]:
        """Stops waiting for the end of a document."""
        yield from self._release_held()
        if unfinished := self._documents.close():
            self._stats.records += 1
            self._stats.reject(self._origin, unfinished[1] // LINES_PER_RECORD, "malformed")

    def end_origin(self) -> Iterator[Run]:
        """The next file may be in another envelope."""
        yield from self.flush()
        self.state.envelope, self._undecided = None, 0

    def _decide(self, record: bytes, position: int) -> bool:
        """Sets the envelope if this record shows it. False while a document has yet to end."""
        if self._mapped:
            self.state.envelope = BARE
            return True
        if len(self._held) == 1 and record.removeprefix(BOM_UTF8).strip() == b"[":
            return False  # its first element will tell
        document, known = self._documents.add(record, position), recognise(record)
        is_open = not document and (len(self._held) > 1 or self._documents.held_from is not None)
        if is_open and not known and len(self._held) < MAX_HELD_LINES:
            return False
        self._undecided += 1
        if document and lines_in(document[0]):
            self.state.envelope = DOCUMENT
        elif is_wrapped(record):
            self.state.envelope = SHIPPER
        else:
            is_bare = known or self._undecided > MAX_UNDECIDED
            self.state.envelope = header_kind(record) or (BARE if is_bare else None)
        return True

    def _release_held(self) -> Iterator[Run]:
        held, self._held = self._held, []
        if held:
            self._documents = DocumentSplitter()
        for batch in held:
            yield from self._split(batch)

    def _split(self, batch: Batch) -> Iterator[Run]:
        envelope = self.state.envelope or BARE
        if envelope == BARE and self._server_from in (None, "topic"):
            return iter([Run((self._servers(batch.part(0, 1))[0], "", ""), batch)])
        servers = self._servers(batch)
        if envelope == BARE:
            return _runs([(server[:MAX_NAME], "", "") for server in servers], batch)
        if envelope == SHIPPER:
            return self._split_shipped(batch, servers)
        if envelope == DOCUMENT:
            return self._split_documents(batch, servers)
        routes, lines = [], []
        for record, server in zip(batch.records, servers, strict=True):
            self.state.sender, line = without_header(envelope, record, self.state.sender)
            routes.append(self._route(self.state.sender, server))
            lines.append(line)
        return _runs(routes, replace(batch, records=lines, wrapped=True))

    def _split_shipped(self, batch: Batch, servers: list[str]) -> Iterator[Run]:
        envelopes, lines, partial = unwrap(batch.records)
        routes: list[Route] = []
        for (envelope, server), run in groupby(zip(envelopes, servers, strict=True)):
            routes += [self._route(envelope.sender(), server)] * len(list(run))
        unended = batch.unended and not batch.records[-1].endswith(b"}")
        batch = replace(batch, records=lines, wrapped=True, unended=unended)
        return _runs(routes, batch, {batch.positions[index] for index in partial})

    def _split_documents(self, batch: Batch, servers: list[str]) -> Iterator[Run]:
        routes: list[Route] = []
        lines, positions = list[bytes](), list[int]()
        for record, at, server in zip(batch.records, batch.positions, servers, strict=True):
            if document := self._documents.add(record, at):
                for position, sender, line in self._numbered_lines(*document):
                    routes.append(self._route(sender, server))
                    lines.append(line)
                    positions.append(position)
        self._stats.records += len(lines)
        return _runs(routes, Batch(batch.origin, lines, positions, wrapped=True))

    def _numbered_lines(
        self, document: bytes, position: int
    ) -> Iterator[tuple[int, Sender, bytes]]:
        lines = lines_in(document)
        if lines is None:
            lines = [(Sender(), document)]
        elif not lines:
            self._stats.records += 1
            self._stats.skip("other_program")
        last = position + LINES_PER_RECORD - 1
        for sender, line in lines:
            yield min(position, last), sender, _without_container(line).rstrip(b"\r\n")
            position += line.count(b"\n") + 1

    def _route(self, sender: Sender, server: str) -> Route:
        """`server` is the one that `server_from` found."""
        return _route(sender.server if self._trusts_shipper else server, sender.host, sender.file)

    def _servers(self, batch: Batch) -> list[str]:
        """Each record's server by `server_from`, or "" where that gives none."""
        if self._field:
            return list(map(self._field, batch.records))
        if batch.keys is None or not self._server_from:
            return [""] * len(batch.records)
        if self._server_from == "key":
            return [(key or b"").decode("utf-8", "replace") for key in batch.keys]
        return [batch.origin.rpartition("/")[0]] * len(batch.records)


@functools.lru_cache(4096)
def _route(server: str, host: str, file: str) -> Route:
    # A rotated file has other digits in its name, but is the same log.
    return server[:MAX_NAME], host[:MAX_NAME], re.sub("[0-9]+", "", file[-MAX_NAME:])


def _runs(routes: Sequence[Route], batch: Batch, partial: Set[int] = frozenset()) -> Iterator[Run]:
    start, positions = 0, batch.positions
    for route, run in groupby(routes):
        end = start + len(list(run))
        while start < end:
            stop = bisect_left(positions, (positions[start] // BLOCK + 1) * BLOCK, start, end)
            yield Run(route, batch.part(start, stop), partial)
            start = stop


def _without_container(line: bytes) -> bytes:
    """On Kubernetes and ECS, a cloud's log holds the JSON of the node's own shipper."""
    return unwrap([line])[1][0] if line.startswith(b"{") and b'"log":' in line else line
