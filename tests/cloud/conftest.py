import os

import pytest

from tests.servers.aws import aws


@pytest.fixture
def account(monkeypatch):
    """An empty mock account, which is all that boto3 can reach, here and in child processes."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with aws() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        running.upload_age = 10  # spares the tests the wait for an upload to settle
        yield running
