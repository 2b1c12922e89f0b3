"""The state directory: one SQLite file, advanced by one transaction at a time."""

from monitor.store.database import Changes, OverrideRecord, Store

__all__ = ["Changes", "OverrideRecord", "Store"]
