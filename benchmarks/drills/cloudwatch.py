"""Kill the daemon while it reads a throttling, shuffling CloudWatch, and compare with a scan.

python -m benchmarks.drills.cloudwatch [--kills 20]
"""

import argparse
import random
import re
import sys
import tempfile
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.drills.ledger import Verdict, judge, scanned, webhook_channel
from tests.formats.reading import read
from tests.servers.aws import RDS_PREFIX, aws, rds_events
from tests.servers.postgres import postgres
from tests.servers.support import wait_for
from tests.servers.txmon import Daemon
from tests.servers.webhook import webhook

GROUP = "/aws/rds/instance/shop/postgresql"
ROUND_SECONDS = 3600
ATTACKS = [
    "ALTER ROLE teller SUPERUSER",
    "SELECT rolpassword\nFROM pg_authid",
    "SELECT * FROM no_such_table; COPY pgbench_tellers TO STDOUT",
    "ALTER SYSTEM SET log_statement = none",
    "TRUNCATE pgbench_history",
]


def rds_log(parameters: Mapping[str, str], rounds: int = 1) -> str:
    """A real PostgreSQL's log with the RDS prefix: an hour of pgbench and an attack a round."""
    defaults = {"log_connections": "off", "log_min_duration_statement": -1}
    with postgres({**defaults, "log_line_prefix": RDS_PREFIX, **parameters}) as server:
        server.sql("CREATE ROLE teller LOGIN CREATEDB")
        for number in range(rounds):
            server.sql(f"CREATE ROLE intern{number or ''} LOGIN SUPERUSER")
        server.sql("CREATE DATABASE bank", user="teller")
        server.run("pgbench", "--initialize", user="teller", database="bank")
        for number, sql in zip(range(rounds), cycle(ATTACKS)):
            server.run("pgbench", "-n", "--transactions=100", user="teller", database="bank")
            server.sql(sql, user=f"intern{number or ''}", database="bank", check=False)
        server.stop()
        log: str = server.log("stderr").read_text()
    _, _, log = log[log.index("add primary key") :].partition("\n")
    log = log[: log.index("received fast shutdown")].rpartition("\n")[0]
    stamp, now = re.compile(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", re.M), time.time()

    def spread(match: re.Match[str]) -> str:
        moment = now - rounds * ROUND_SECONDS * (1 - match.start() / len(log))
        return f"{datetime.fromtimestamp(moment, UTC):%F %T}"

    return stamp.sub(spread, log)


def drill(account: Any, directory: Path, log: str, kills: int, seed: int) -> Verdict:
    chance, events = random.Random(seed), rds_events(log)
    expected = scanned(log.encode().splitlines(), "shop")
    event_count = len(read(log).events)
    account.shuffle, account.page_size, account.throttle = True, 200, 0.1
    account.ahead, account.upload_age = 20, 10
    cuts = [len(events) * life // (kills + 1) for life in range(kills + 2)]
    with webhook() as receiver:
        source = {
            "type": "cloudwatch",
            "log_groups": GROUP,
            "history_days": 1,
        }
        config = {"sources": [source], "channels": [webhook_channel(receiver)]}
        daemon = Daemon(directory / "daemon", config, account.env)
        for life in range(kills + 1):
            account.upload(GROUP, "shop.0", events[cuts[life] : cuts[life + 1]])
            daemon.start()
            try:
                if life == kills:
                    verdict = judge(expected, receiver)
                    wait_for(lambda: daemon.metric("txmon_server_events_total") == event_count)
                else:  # long enough for a checkpoint in some lives, if there are many
                    time.sleep(chance.random() * min(kills * 0.7, 14))
            finally:
                daemon.kill()
    return verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    log = rds_log({"log_connections": "1", "log_min_duration_statement": "0"}, rounds=10)
    with aws() as account, tempfile.TemporaryDirectory() as scratch:
        verdict = drill(account, Path(scratch), log, given.kills, given.seed)
    print(verdict, f"with {account.throttled} searches throttled")
    sys.exit(not verdict.same)


if __name__ == "__main__":
    main()
