"""Gives a server another name, with its model, positions, incidents, history and overrides."""

import sqlite3
import time
from collections.abc import Iterator, Mapping

from msgspec import json, msgpack
from msgspec.structs import replace

from monitor.admin.audit_log import new_entry
from monitor.admin.forget import require_server
from monitor.pipeline import SERVER_KEY, STREAM_KEY, SavedStream
from monitor.policies.overrides import Acceptance, Override
from monitor.records.errors import TxmonError
from monitor.store import Store
from monitor.store.database import write_audit_entry, write_state
from monitor.store.outbox import OUTBOX_KEY, ServerOutbox


def rename_server(store: Store, old: str, new: str, *, author: str, comment: str = "") -> None:
    """In one transaction. `store` must be an owner, so that no daemon runs meanwhile."""
    require_server(store, old)
    saved = store.state()
    if SERVER_KEY + old not in saved:
        raise TxmonError(f"The model of {old} is not here. One in a state topic cannot be renamed.")
    if SERVER_KEY + new in saved:
        raise TxmonError(
            f"There is already a model of {new}. Forget it first, or choose another name."
        )
    if not new or "/" in new:
        raise TxmonError("A server's name cannot be empty or hold a /.")
    entry = new_entry("rename", author, comment, server=old, new_name=new)
    incidents = [replace(it, server=new) for it in store.incidents(old)]
    overrides = [renamed for it in store.overrides() if (renamed := _override(it, old, new))]
    with store.transaction() as database:
        write_state(database, dict(_state(saved, old, new)))
        database.executemany(
            "UPDATE incidents SET server = ?, alert = ? WHERE id = ?",
            [(new, json.encode(it), it.id) for it in incidents],
        )
        database.executemany(
            "UPDATE orders SET changed_at = max(changed_at, ?), body = ? WHERE id = ?",
            [(time.time(), json.encode(it), it.id) for it in overrides],
        )
        _rename_history(database, old, new)
        write_audit_entry(database, entry)


def _state(saved: Mapping[str, bytes], old: str, new: str) -> Iterator[tuple[str, bytes]]:
    """The keys to write, and with an empty value those to delete."""
    for key, value in saved.items():
        parts = key.split("/")  # what belongs to a stream is saved as KIND/SOURCE/SERVER/...
        if key == SERVER_KEY + old:
            yield from ((key, b""), (SERVER_KEY + new, value))
        elif key == OUTBOX_KEY + old:
            yield from ((key, b""), (OUTBOX_KEY + new, _outbox(value, new)))
        elif parts[2:3] == [old] and not key.startswith((SERVER_KEY, OUTBOX_KEY)):
            moved = _stream(value, old, new) if key.startswith(STREAM_KEY) else value
            yield from ((key, b""), ("/".join([*parts[:2], new, *parts[3:]]), moved))
        elif key.startswith(STREAM_KEY):
            yield key, _stream(value, old, new, named_by_records=True)


def _stream(saved: bytes, old: str, new: str, *, named_by_records: bool = False) -> bytes:
    stream = msgpack.decode(saved, type=SavedStream)
    if old in stream.servers or not named_by_records:
        stream.servers = [new if it == old else it for it in stream.servers]
        earlier = {name: new if to == old else to for name, to in stream.renamed.items()}
        stream.renamed = {name: to for name, to in (earlier | {old: new}).items() if name != new}
    for event in stream.queued:
        event.server = new if event.server == old else event.server
    return msgpack.encode(stream)


def _outbox(saved: bytes, new: str) -> bytes:
    box = msgpack.decode(saved, type=ServerOutbox)
    for key, message in box.messages.items():
        box.messages[key] = replace(message, saved_with=new)
    return msgpack.encode(box)


def _override(override: Override, old: str, new: str) -> Override | None:
    if isinstance(override, Acceptance):
        return replace(override, server=new) if override.server == old else None
    if override.matchers.get("server") == old:
        return replace(override, matchers=override.matchers | {"server": new})
    return None


def _rename_history(database: sqlite3.Connection, old: str, new: str) -> None:
    for table in ("origins", "coverage", "gaps"):
        database.execute(f"UPDATE OR REPLACE {table} SET server = ? WHERE server = ?", (new, old))
