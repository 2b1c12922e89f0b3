"""One server process, and the jsonlog records that it writes as PostgreSQL 15 would."""

import heapq
import json
from typing import NamedTuple

from benchmarks.holdout.site import Site

HBA = "/etc/postgresql/15/main/pg_hba.conf"


class Client(NamedTuple):
    user: str
    host: str
    app: str = "psql"
    protocol: str = "simple"  # or "unnamed" or "named" prepared statements


class Backend:
    def __init__(self, site: Site, client: Client, refusal: str = "") -> None:
        site.pid += site.random.randint(1, 9)
        self.site, self.client, self.pid, self.clock = site, client, site.pid, site.now
        self.port, self.began = site.random.randint(32768, 60999), site.now
        self.since = site.local(site.now).strftime("%Y-%m-%d %H:%M:%S %Z")
        self.line = self.txid = 0
        self.slot, self.turn, self.open = site.random.randint(3, 60), self.pid % 5000, False
        user, host, app, _ = client
        self.log("", f"connection received: host={host} port={self.port}")
        self.clock += site.random.uniform(0.003, 0.012)
        if site.label:
            site.label.marks.append((site.now, self.clock, user, host, refusal and "refusal"))
        if refusal.startswith("28"):
            detail = 'Connection matched pg_hba.conf line 9: "host all all all scram-sha-256"'
            self.log("authentication", refusal[6:], "FATAL", refusal[:5], detail=detail)
            return
        identity = f'identity="{user}" method=scram-sha-256 ({HBA}:9)'
        self.log("authentication", f"connection authenticated: {identity}")
        names = f"user={user} database={site.database}" + (app and f" application_name={app}")
        self.log("authentication", f"connection authorized: {names}")
        self.open = not refusal
        if refusal:
            self.log("startup", refusal[6:], "FATAL", refusal[:5])

    def log(self, ps: str, message: str, level: str = "LOG", code: str = "", **more: str) -> None:
        site, (user, host, app, _) = self.site, self.client
        now, self.line = site.local(self.clock), self.line + 1
        record = {
            "timestamp": f"{now.isoformat(' ', 'milliseconds')[:23]} {now.tzname()}",
            **({"user": user, "dbname": site.database} if ps else {}),
            "pid": self.pid,
            "remote_host": host,
            "remote_port": self.port,
            "session_id": f"{int(self.began):x}.{self.pid:x}",
            "line_num": self.line,
            "ps": ps,
            "session_start": self.since,
            **({"vxid": f"{self.slot}/{self.turn}"} if ps not in ("", "idle") else {}),
            "txid": self.txid,
            "error_severity": level,
            **({"state_code": code} if code else {}),
            **{key: text for key, text in {"message": message, **more}.items() if text},
            **({"application_name": app} if app and self.open else {}),
            "backend_type": "client backend" if ps else "not initialized",
            "query_id": 0,
        }
        line = json.dumps(record, separators=(",", ":"))
        heapq.heappush(site.lines, (self.clock, next(site.order), line))

    def close(self) -> None:
        if self.open:
            self.clock = max(self.clock, self.site.now) + 0.001
            age, (user, host, *_) = round(self.clock - self.began, 3), self.client
            spent = f"{int(age // 3600)}:{int(age // 60 % 60):02}:{age % 60:06.3f}"
            names = f"user={user} database={self.site.database} host={host} port={self.port}"
            self.log("idle", f"disconnection: session time: {spent} {names}")
            self.open = False
