"""The calendar: plan events, play them in order, and write the log and its labels."""

import heapq
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from random import Random

import zstandard

from benchmarks.holdout.labels import Label, iso

DAY = 86400


class Site:
    def __init__(self, name: str, database: str, start: datetime, audit: bool, seed: int) -> None:
        self.name, self.database, self.audit, self.zone = name, database, audit, start.tzinfo
        self.now = self.start = start.timestamp()
        self.end, self.random = self.start + 14 * DAY, Random(seed)
        self.order, self.txids, self.pid, self.blocker = count(), count(48_200_000), 20_000, 0
        self.events, self.lines, self.faults, self.labels = [], [], [], []
        self.label: Label | None = None
        self.statements = 0

    def time(self, day: int, hour: float, spread: float = 0.1) -> float:
        """A local time on day 1-14, up to `spread` hours late."""
        return self.start + (day - 1) * DAY + (hour + self.random.uniform(0, spread)) * 3600

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def at(self, moment: float, action: Callable, *args: object) -> None:
        heapq.heappush(self.events, (moment, next(self.order), self.label, action, args))

    def stream(self, start: float, end: float, rate: float, act: Callable, *args: object) -> None:
        """Act at random moments, `rate` times an hour."""
        while (start := start + self.random.expovariate(rate / 3600)) < end:
            self.at(start, act, *args)

    def fault(self, start: float, end: float, pattern: str, effect: Callable) -> None:
        """For a while, change every query whose `user@host SQL` matches."""
        self.faults.append((start, end, re.compile(pattern), effect, self.label))

    @contextmanager
    def story(self, kind: str, difficulty: str, description: str) -> Iterator[None]:
        """Label everything planned inside the block."""
        self.label = Label(kind, difficulty, description)
        self.labels.append(self.label)
        yield
        self.label = None

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with zstandard.open(folder / "postgresql.json.zst", "wt", encoding="utf-8") as log:
            self.at(self.end, lambda: None)
            while self.now < self.end:
                self.now, _, self.label, action, args = heapq.heappop(self.events)
                while self.lines and self.lines[0][0] < self.now:
                    log.write(heapq.heappop(self.lines)[2] + "\n")
                action(*args)
        labels = {"site": self.name, "log_from": iso(self.start)}
        labels |= {"evaluate_from": iso(self.start + 7 * DAY), "evaluate_to": iso(self.end)}
        labels |= {"log_line_prefix": "%m:%r:%u@%d:[%p]:", "timezone": str(self.zone)}
        labels |= {"pgaudit": self.audit, "statements": self.statements}
        labels |= {"incidents": [], "benign_changes": []}
        for label in sorted(self.labels, key=lambda label: min(label.marks)):
            key = "benign_changes" if label.difficulty == "benign" else "incidents"
            labels[key].append(label.as_json(f"{self.name}-{key[0]}{len(labels[key]) + 1:02}"))
        (folder / "labels.json").write_text(json.dumps(labels, indent=1) + "\n")
