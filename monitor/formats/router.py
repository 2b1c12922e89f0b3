"""Sorts a source's records by the log that each came from."""

import functools
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from monitor.formats.catalogue import recognise
from monitor.formats.envelope import field_reader, is_wrapped, opened
from monitor.formats.parser import LINES_PER_RECORD, MAX_NAME
from monitor.formats.settings import DEFAULT_SERVER, FormatSettings
from monitor.records.batch import Batch

# A log's server ("" for the source's own), and the host and file that a shipper read it from.
Route = tuple[str, str, str]

BLOCK = 256 * LINES_PER_RECORD  # no run of a mixed source reaches across a multiple of this
MAX_DOUBTS = 200


@functools.lru_cache(4096)
def _route(server: str, host: str, file: str) -> Route:
    # A rotated file has other digits in its name, but is the same log.
    return server[:MAX_NAME], host[:MAX_NAME], re.sub("[0-9]+", "", file[-MAX_NAME:])


class Router:
    def __init__(self, settings: FormatSettings, server: str) -> None:
        self.wrapped: bool | None = None  # None until a record has shown which
        self._doubts = 0
        self._mapped = settings.chosen_format == "mapped"
        self._server_from = source = settings.server_from
        self._field = field_reader(source) if source and source not in ("topic", "key") else None
        self._believes_shipper = server == DEFAULT_SERVER and not source

    def split(self, batch: Batch) -> Iterator[tuple[Route, Batch]]:
        """Runs of records that belong to one log, out of their envelopes."""
        while self.wrapped is None and batch.records and not self._decide(batch.records[0]):
            yield from self._split(batch.part(0, 1))
            batch = batch.part(1)
        if batch.records:
            yield from self._split(batch)

    def _decide(self, record: bytes) -> bool:
        self._doubts += 1
        if not self._mapped and is_wrapped(record):
            self.wrapped, self._doubts = True, 0
        elif self._mapped or self._doubts > MAX_DOUBTS or recognise(record):
            self.wrapped, self._doubts = False, 0
        return self.wrapped is not None

    def _split(self, batch: Batch) -> Iterator[tuple[Route, Batch]]:
        if not self.wrapped and self._server_from in (None, "topic"):
            yield (self._servers(batch.part(0, 1))[0], "", ""), batch
            return
        servers = self._servers(batch)
        routes: Sequence[Route | None]
        if self.wrapped:
            routes, batch = self._unwrap(batch, servers)
        else:
            routes = [(server[:MAX_NAME], "", "") for server in servers]
        start, positions = 0, batch.positions
        for route, run in groupby(routes):
            end = start + len(list(run))
            while route and start < end:
                stop = bisect_left(positions, (positions[start] // BLOCK + 1) * BLOCK, start, end)
                yield route, batch.part(start, stop)
                start = stop
            start = end

    def _unwrap(self, batch: Batch, servers: list[str]) -> tuple[list[Route | None], Batch]:
        envelopes, lines = opened(batch.records)
        routes: list[Route | None] = []
        for (envelope, given), run in groupby(zip(envelopes, servers, strict=True)):
            server, host, file = envelope.sender()
            route = _route(server if self._believes_shipper else given, host, file)
            routes += [route] * len(list(run))
        if not all(lines):
            routes = [route if line else None for route, line in zip(routes, lines, strict=True)]
        unended = batch.unended and not batch.records[-1].endswith(b"}")
        return routes, replace(batch, records=lines, wrapped=True, unended=unended)

    def _servers(self, batch: Batch) -> list[str]:
        """Each record's server by `server_from`, or "" where that gives none."""
        if self._field:
            return list(map(self._field, batch.records))
        if batch.keys is None or not self._server_from:
            return [""] * len(batch.records)
        if self._server_from == "key":
            return [(key or b"").decode("utf-8", "replace") for key in batch.keys]
        return [batch.origin.rpartition("/")[0]] * len(batch.records)
