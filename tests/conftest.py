"""Fixtures over tests/servers. Tests that need other settings use the context managers."""

import os
import signal
import uuid

import pytest

from tests.servers import kafka, postgres, webhook
from tests.servers.support import Unavailable

# Workers take a file at a time. These go first, so that none is left waiting on one at the end.
LONGEST = [
    "tests/daemon/test_kafka.py",
    "tests/daemon/test_run.py",
    "tests/daemon/test_group.py",
    "tests/cdc/test_live_debezium.py",
    "tests/mysql/test_live_mariadb.py",
    "tests/web/test_browser.py",
    "tests/web/test_api.py",
]


def pytest_configure():
    """A shell starts a background job with SIGINT ignored, which the tests' processes inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.nodeid.partition("::")[0] not in LONGEST)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_if_unavailable())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_if_unavailable())


def _skip_if_unavailable():
    try:
        return (yield)
    except Unavailable as reason:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def broker():
    """One real broker, with every listener, for all the tests of this worker. Leave it running."""
    with kafka.kafka(secure=True) as running:
        yield running


@pytest.fixture
def topic(broker):
    """A new topic of one partition."""
    return broker.create_topic(f"test-{uuid.uuid4().hex[:8]}")


@pytest.fixture
def mock_broker():
    with kafka.mock_kafka() as cluster:
        yield cluster


@pytest.fixture
def database():
    """A new PostgreSQL server with pgaudit."""
    with postgres.postgres(pgaudit=True) as server:
        yield server


@pytest.fixture
def receiver():
    with webhook.webhook() as running:
        yield running
