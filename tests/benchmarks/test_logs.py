"""Each timed format must be read in full, or its speed would be that of skipping records."""

from itertools import islice

import msgspec
import pytest

from benchmarks.logs import debezium, mapped, platforms
from benchmarks.speed.reading import MAPPED, POSTGRESQL, WRITERS, audited
from benchmarks.speed.workloads import repetitive
from monitor.formats.cdc.settings import SchemaRegistry
from monitor.formats.mapped.settings import Mapping
from tests.formats.reading import read

WRITTEN = list(islice(repetitive(), 300))


def tables(events):
    return sorted(event.tables[0].rpartition(".")[2] for event in events if event.tables)


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(name):
    mapping = msgspec.convert(mapped.MAPPING, Mapping) if name in MAPPED else None
    result = read(WRITERS[name](WRITTEN).splitlines(), mapping=mapping)
    assert not result.stats.rejected
    if WRITERS[name] is platforms.pgbouncer:
        assert len(result.events) == len(WRITTEN)
    else:
        assert tables(result.events) == tables(WRITTEN)


@pytest.mark.parametrize("name", POSTGRESQL)
def test_with_pgaudit(name):
    written = list(islice(audited(), 300))
    events = read(POSTGRESQL[name](written).splitlines()).events
    assert tables(event for event in events if event.rows == 1) == tables(written)


def test_avro():
    messages = list(debezium.avro(WRITTEN))
    with debezium.registry() as url:
        result = read(messages, keys=[None] * 300, schema_registry=SchemaRegistry(url=url))
    assert result.events == read(debezium.bare(WRITTEN).splitlines()).events
