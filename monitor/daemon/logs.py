"""The daemon's own log, on standard error, as text or as one JSON object a line."""

import logging
from datetime import UTC, datetime

from msgspec import json

from monitor.config import LoggingSettings
from monitor.text.words import escape_unprintable


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = f"{_time(record)} {record.levelname:<7} {escape_unprintable(record.getMessage())}"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": escape_unprintable(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.encode(entry).decode()


def configure(settings: LoggingSettings) -> None:
    """Libraries stay silent at every level: they would print addresses and records with secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if settings.format == "json" else _TextFormatter())
    logger = logging.getLogger("monitor")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(settings.level.upper())
    logging.getLogger().handlers = [logging.NullHandler()]
