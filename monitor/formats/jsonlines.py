"""Decodes records that are one JSON value each."""

from collections.abc import Iterator
from operator import length_hint
from typing import TypeVar

import msgspec

from monitor.formats.parser import Context
from monitor.records.batch import Batch

T = TypeVar("T")

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def decode_records(
    batch: Batch, decoder: "msgspec.json.Decoder[T]", context: Context
) -> Iterator[tuple[int, T]]:
    """Each record's position and value. Those that do not decode are rejected."""
    positions, records = iter(batch.positions), iter(batch.records)
    while True:
        try:
            yield from zip(positions, map(decoder.decode, records), strict=True)
            return
        except UNREADABLE:
            failed = len(batch.records) - length_hint(records) - 1
        position, record = batch.positions[failed], batch.records[failed]
        try:
            # A server logs the bytes that a client sent, and a stray one must not hide them.
            yield position, decoder.decode(record.decode(errors="replace"))
        except UNREADABLE:
            if record.isspace():
                context.stats.skip("blank")
            else:
                context.reject(position)
