"""Ways to reach the server: single visits, refused logins and connection pools."""

from dataclasses import dataclass, field

from benchmarks.holdout.backend import Client
from benchmarks.holdout.script import Query
from benchmarks.holdout.session import Session
from benchmarks.holdout.site import Site


def visit(site: Site, when: float, who: Client, script: list[Query], pause: float = 0.01) -> None:
    def act() -> None:
        session = Session(site, who)
        session.play(script, pause)
        session.close()

    site.at(when, act)


def refuse(site: Site, when: float, client: Client, reason: str = "") -> None:
    reason = reason or f'28P01 password authentication failed for user "{client.user}"'
    site.at(when, Session, site, client, reason)


@dataclass
class Pool:
    site: Site
    client: Client
    hosts: list[str]
    lifetime: float = 1800
    greeting: list[Query] = field(default_factory=list)  # sent on connecting
    sessions: list[Session] = field(default_factory=list)

    def play(self, script: list[Query], host: str = "", pause: float = 0.002) -> None:
        site, host = self.site, host or self.site.random.choice(self.hosts)
        mine = [s for s in self.sessions if s.open and s.client.host == host]
        session = min(mine, key=lambda session: session.clock, default=None)
        if not session or (session.clock > site.now and len(mine) < 10):
            session = Session(site, self.client._replace(host=host))
            self.sessions = [*(s for s in self.sessions if s.open), session]
            site.at(site.now + self.lifetime * site.random.uniform(0.9, 1), session.close)
            session.play(self.greeting)
        session.play(script, pause)

    def replace_pod(self) -> None:
        old = self.hosts.pop(0)
        self.hosts.append(f"{old.rsplit('.', 1)[0]}.{self.site.random.randint(10, 240)}")
        for session in self.sessions:
            if session.client.host == old:
                session.close()
