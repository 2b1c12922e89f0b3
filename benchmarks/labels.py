"""The `labels.json` that stands beside a labelled log."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct


class Label(Struct, kw_only=True):
    id: str
    kind: str
    difficulty: str | None = None
    windows: list[tuple[datetime, datetime]]
    users: list[str] = []
    clients: list[str] = []
    description: str = ""
    statements: int = 0
    failed_logins: int = 0


class Labels(Struct, kw_only=True):
    site: str
    log_from: datetime
    evaluate_from: datetime
    evaluate_to: datetime
    log_line_prefix: str | None = None
    timezone: str = "UTC"
    pgaudit: bool = False
    incidents: list[Label]
    benign_changes: list[Label]


def read_labels(path: Path) -> Labels:
    return msgspec.json.decode(path.read_bytes(), type=Labels)


def write_labels(labels: Labels, path: Path) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(labels)))


def to_datetime(moment: float) -> datetime:
    return datetime.fromtimestamp(moment, UTC)
