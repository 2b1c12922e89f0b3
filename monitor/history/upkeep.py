"""Keeps the history within its age and size, and its sums up to date."""

import time

from monitor.history.settings import HistorySettings
from monitor.history.sums import sum_past_days
from monitor.records.units import DAY
from monitor.store import Store
from monitor.text.words import plural


def maintain_history(store: Store, settings: HistorySettings) -> list[str]:
    """Returns a warning if hours had to go before their time."""
    evicted = store.trim_history(time.time() - settings.days * DAY, settings.max_megabytes * 10**6)
    sum_past_days(store)
    warning = (
        f"The history reached {settings.max_megabytes:,} MB, so its oldest "
        f"{plural(evicted, 'hour')} went. Raise history.max_megabytes to keep more."
    )
    return [warning] if evicted else []
