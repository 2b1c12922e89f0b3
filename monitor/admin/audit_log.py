"""Makes the entries of txmon's own audit trail."""

import os
import pwd
import secrets
import socket
from datetime import UTC, datetime

from monitor.policies.audit_log import AuditAction, AuditEntry
from monitor.policies.overrides import Override
from monitor.records.errors import TxmonError

MAX_TEXT = 1000


def local_author() -> str:
    """Who runs this command, as the system knows them: "ann@ops-1", "ann as txmon@ops-1"."""
    try:
        account = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in many containers
        account = f"uid {os.getuid()}"
    person = os.environ.get("SUDO_USER", account)
    login = f"{account}@{socket.gethostname()}"
    return login if person == account else f"{person} as {login}"


def new_entry(
    action: AuditAction,
    author: str,
    comment: str,
    *,
    override: Override | None = None,
    server: str | None = None,
    user: str | None = None,
    new_name: str | None = None,
) -> AuditEntry:
    if max(len(it or "") for it in (author, comment, server, user, new_name)) > MAX_TEXT:
        raise TxmonError(f"A name or a comment may have up to {MAX_TEXT:,} characters.")
    return AuditEntry(
        id=secrets.token_hex(6),
        time=datetime.now(UTC),
        action=action,
        author=author,
        comment=comment,
        override=override,
        server=server,
        user=user,
        new_name=new_name,
    )
