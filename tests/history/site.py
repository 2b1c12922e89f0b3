"""Logs of events for the history's tests, and the commands run on them."""

import json
from datetime import UTC, datetime
from random import Random

from click.testing import CliRunner

from monitor.cli import main

HOUR, DAY = 3600, 86400
START = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
QUERIES = [
    "SELECT id FROM users WHERE id = 7",
    "SELECT o.id FROM orders o JOIN cards c ON c.id = o.card WHERE o.id = 7",
    "UPDATE carts SET total = 3 WHERE id = 4",
]


def event(seconds, sql, user="web", **fields):
    usual = {"kind": "statement", "server": "db", "client": "10.1.1.5", "session": f"{user}-1"}
    return {"time": START + seconds, "shape": sql, "user": user, "rows": 1} | usual | fields


def traffic(hours, step=20, start=0):
    random = Random(start)
    return [
        event(
            start + second,
            random.choice(QUERIES),
            client=random.choice(["10.1.1.5", "10.1.2.5"]),
            rows=random.randrange(3),
        )
        for second in range(0, hours * HOUR, step)
    ]


def lines(events):
    return "".join(json.dumps(it) + "\n" for it in sorted(events, key=lambda it: it["time"]))


class Site:
    """A state directory, with a config beside it."""

    def __init__(self, directory, config=""):
        directory.mkdir(exist_ok=True)
        self.directory, self.state = directory, directory / "state"
        self.config = directory / "monitor.yml"
        self.config.write_text(f"state_directory: state\n{config}")
        self._scans = 0

    def run(self, *words, status=0):
        result = CliRunner().invoke(main, [*map(str, words), "--config", str(self.config)])
        assert result.exit_code == status, (result.output, result.exception)
        return result

    def json(self, *words):
        return [json.loads(line) for line in self.run(*words, "--json").stdout.splitlines()]

    def scan(self, events, *words):
        self._scans += 1
        log = self.directory / f"log-{self._scans}.json"
        log.write_text(lines(events))
        return self.run("scan", "--state", self.state, log, *words)

    def count(self, *words):
        return sum(row["count"] for row in self.json("search", *words))
