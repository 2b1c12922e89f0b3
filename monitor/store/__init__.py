"""The state directory: one SQLite file, advanced by one transaction at a time."""

from monitor.store.database import Changes, OverrideRecord, Store
from monitor.store.incidents import IncidentFilter

__all__ = ["Changes", "IncidentFilter", "OverrideRecord", "Store"]
