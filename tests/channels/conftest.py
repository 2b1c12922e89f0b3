from datetime import UTC, datetime

import msgspec
import pytest

from monitor.channels.catalogue import ChannelSettings
from monitor.records.alert import Alert, Evidence


@pytest.fixture
def alert():
    """Makes an alert, with any field changed."""

    def alert(**changes):
        now = changes.get("time", datetime.now(UTC))
        usual = {
            "id": "7f3a9c",
            "time": now,
            "status": "open",
            "severity": "critical",
            "title": "storefront read a table that it never reads",
            "started": now,
            "server": "shop",
            "database": "orders",
            "user": "storefront",
            "client": "127.30.1.14",
            "tables": ("payment_methods",),
            "count": 5,
            "reasons": ("SELECT * FROM payment_methods WHERE id < ?: 41,200 rows",),
            "shape": "SELECT * FROM payment_methods WHERE id < ?",
            "evidence": (Evidence("rows", 41200, 30),),
            "scope": ("storefront reads payment_methods",),
            "url": "http://127.0.0.1:9464/incident?id=7f3a9c",
        }
        return Alert(**usual | changes)

    return alert


@pytest.fixture
def configure():
    """Makes a channel's settings from the keys of the config."""
    return lambda type, **keys: msgspec.convert({"type": type} | keys, ChannelSettings)
