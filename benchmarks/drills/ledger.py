"""The logs that drills use, and what an undisturbed txmon says about them."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from monitor.demo.story import Story
from monitor.records.alert import rank
from monitor.sources.replay import read_batches
from tests.servers.support import wait_for
from tests.servers.txmon import txmon

STORY_ENDS = 1_780_000_000.0

Notification = Mapping[str, Any]


class Verdict(NamedTuple):
    expected: int  # incidents
    missing: list[str]
    extra: list[str]
    changed: list[str]  # in severity
    repeats: int  # deliveries of the same notification

    @property
    def same(self) -> bool:
        return self.expected > 0 and not (self.missing or self.extra or self.changed)


@cache
def log_lines(path: Path | None = None, seed: int = 1) -> list[bytes]:
    """A file's lines, or else those of the demo's simulated shop."""
    if path:
        return [line for batch in read_batches(path) for line in batch.records]
    return [line for scene in Story(STORY_ENDS, seed).scenes() for line in scene.lines]


def joined(lines: Iterable[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


def scanned(lines: Iterable[bytes], server: str = "default") -> list[Notification]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(joined(lines))
        file.flush()
        output = txmon("scan", "--json", "--server", server, file.name).stdout
    return [json.loads(line) for line in output.splitlines()]


def incidents(notifications: Iterable[Notification]) -> dict[str, str]:
    """The highest severity of each incident."""
    raised = [it for it in notifications if it["status"] != "resolved"]
    return {it["id"]: it["severity"] for it in sorted(raised, key=lambda it: rank(it["severity"]))}


def judge(expected: Iterable[Notification], receiver: Any, timeout: float = 90) -> Verdict:
    """Wait until the webhook has had every expected incident, and compare."""
    wanted = incidents(expected)

    def received() -> list[Notification]:
        return [request.json for request in receiver.accepted]

    with suppress(TimeoutError):
        wait_for(lambda: wanted.items() <= incidents(received()).items(), timeout=timeout)
    got = incidents(received())
    deliveries = Counter((it["id"], it["status"], it["severity"]) for it in received())
    return Verdict(
        len(wanted),
        missing=sorted(wanted.keys() - got.keys()),
        extra=sorted(got.keys() - wanted.keys()),
        changed=sorted(id for id in wanted.keys() & got.keys() if wanted[id] != got[id]),
        repeats=deliveries.total() - len(deliveries),
    )


def webhook_channel(receiver: Any) -> dict[str, object]:
    """Takes every notification as it is, however old its log."""
    url = receiver.url
    return {"type": "webhook", "url": url, "min_severity": "info", "summarise_backlog": False}
