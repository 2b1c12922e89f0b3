"""Asks for an account or a server to be forgotten. The daemon, or the next scan, does it."""

from monitor.admin.audit_log import new_entry
from monitor.policies.audit_log import AuditEntry
from monitor.records.errors import NotFoundError
from monitor.store import Store
from monitor.text.words import listing


def forget(
    store: Store, server: str | None, user: str | None, *, author: str, comment: str = ""
) -> AuditEntry:
    """An account on one server or on all, or with no `user` a whole server."""
    if server:
        require_server(store, server)
    entry = new_entry("forget", author, comment, server=server, user=user)
    store.add_audit_entry(entry)
    return entry


def require_server(store: Store, server: str) -> None:
    if server not in (known := store.servers()):
        others = f" It has {listing(known, 10)}." if known else ""
        raise NotFoundError(f"The state has no server {server!r}.{others}")
