"""Accepting, silencing, and withdrawing either. Each step goes into the audit trail."""

import secrets
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TypeVar

from monitor.admin.audit_log import MAX_TEXT, new_entry
from monitor.policies.matchers import parse_matchers
from monitor.policies.overrides import Acceptance, Override, Silence
from monitor.policies.schedule import parse_window
from monitor.records.alert import Alert, Severity
from monitor.records.errors import NotFoundError, TxmonError
from monitor.store import Store, lock
from monitor.text.times import parse_length, parse_time, parse_zone
from monitor.text.words import moment

DEFAULT_LENGTH = "2h"
CLOSING_SECONDS = 3.0  # a running daemon acts on an acceptance within this time

Kind = TypeVar("Kind", Acceptance, Silence)


def in_force(store: Store, kind: type[Kind]) -> list[Kind]:
    """Those that are neither withdrawn nor over, oldest first."""
    now = datetime.now(UTC)
    found = [it for it in store.overrides() if isinstance(it, kind)]
    return [it for it in found if not (isinstance(it, Silence) and it.has_ended(now))]


def accept(store: Store, incident: Alert, *, author: str, comment: str = "") -> Acceptance:
    """Covers `incident.scope`, which is what was notified of it, and nothing else."""
    if not incident.scope:
        raise TxmonError(
            f"{incident.id} breaks the policy {incident.policy!r}, which cannot be accepted. "
            "Add an exclude to the policy, or silence it for a time."
            if incident.policy
            else f"{incident.id} holds no behaviour that could be accepted."
        )
    earlier = next((it.comment for it in in_force(store, Acceptance) if it.id == incident.id), "")
    acceptance = Acceptance(
        id=incident.id,
        server=incident.server,
        scope=incident.scope,
        created=datetime.now(UTC),
        comment=earlier if comment in earlier else "; ".join(filter(None, [earlier, comment])),
        author=author,
    )
    entry = new_entry("accept", author, comment, override=acceptance, server=incident.server)
    store.add_audit_entry(entry)
    return acceptance


def acceptance_outcome(store: Store, incident: Alert) -> str:
    """Whether the incident, as it stood when it was accepted, has closed. May wait to see."""
    if incident.status == "resolved":
        return "The incident had already closed."
    if not lock.is_held(store.directory):
        if incident.unnotified:
            return "The incident stays open, for what was left out."
        return "The incident is still open. It closes when txmon next runs."
    deadline = time.monotonic() + CLOSING_SECONDS
    while time.monotonic() < deadline:
        if (store.incident(incident.id) or incident).status == "resolved":
            return "The incident has closed."
        time.sleep(0.1)
    why = ", for what was left out" if incident.unnotified else ""
    return f"The incident is still open{why}."


def build_silence(
    matchers: Iterable[str],
    *,
    author: str,
    comment: str = "",
    length: str | None = None,
    starts: str | None = None,
    until: str | None = None,
    every: str | None = None,
    between: str | None = None,
    timezone: str = "UTC",
    max_severity: Severity = "critical",
) -> Silence:
    """From the terms of `txmon silence`, as text. `add_silence` puts it in force."""
    if length and until:
        raise TxmonError("Give --for or --until, not both.")
    now, zone = datetime.now(UTC), parse_zone(timezone)
    start = parse_time(starts, zone) if starts else now
    window = parse_window(every, between, timezone) if every or between else None
    end = parse_time(until, zone) if until else None
    if length or not (until or window):
        try:
            end = start + parse_length(length or DEFAULT_LENGTH)
        except OverflowError:
            raise TxmonError("It would end after the year 9999.") from None
    if end and end <= start:
        raise TxmonError(f"It would end at {moment(end)}, before it starts at {moment(start)}.")
    return Silence(
        id=secrets.token_hex(4),
        matchers=silence_matchers(matchers),
        created=now,
        starts=start,
        ends=end,
        window=window,
        comment=comment,
        author=author,
        max_severity=max_severity,
    )


def silence_matchers(terms: Iterable[str]) -> dict[str, str]:
    pairs = parse_matchers(terms)
    if not pairs:
        raise TxmonError("Say what to silence, such as user=etl. server=* is everything.")
    if len(dict(pairs)) < len(pairs):
        raise TxmonError("A field is given twice, and both would have to hold. Add two silences.")
    if any(len(pattern) > MAX_TEXT for _, pattern in pairs):
        raise TxmonError(f"A pattern may have up to {MAX_TEXT:,} characters.")
    return dict(pairs)


def add_silence(store: Store, silence: Silence) -> None:
    store.add_audit_entry(new_entry("silence", silence.author, silence.comment, override=silence))


def withdraw(store: Store, kind: type[Kind], name: str, *, author: str, comment: str = "") -> Kind:
    """By its id, or by enough of the id's beginning."""
    name = name.strip().lower()
    found = [it for it in store.overrides() if isinstance(it, kind) and it.id.startswith(name)]
    if len(found) != 1 or not name:
        raise NotFoundError(
            f"There is no silence {name!r}. See: txmon silence --list"
            if kind is Silence
            else f"{name!r} is not one accepted incident. See: txmon accept --list"
        )
    override: Override = found[0]
    server = override.server if isinstance(override, Acceptance) else None
    store.add_audit_entry(new_entry("withdraw", author, comment, override=override, server=server))
    return found[0]
