"""Run queries in a session: durations, lock waits, errors and pgaudit records."""

import re
from itertools import count

from benchmarks.holdout.backend import Backend, Client
from benchmarks.holdout.script import Query
from benchmarks.holdout.site import Site

CLASSES = dict.fromkeys(["INSERT", "UPDATE", "DELETE", "TRUNCATE"], "WRITE")
CLASSES |= dict.fromkeys(["CREATE", "ALTER", "DROP", "REINDEX", "REFRESH"], "DDL")
CLASSES |= {"SELECT": "READ", "COPY": "READ", "GRANT": "ROLE", "REVOKE": "ROLE"}
TAG = re.compile(r"(CREATE|ALTER|DROP|TRUNCATE|LOCK|DISCARD|REFRESH) (MATERIALIZED )?\w+|\w+")
OBJECT = re.compile(r"(?i)(TABLE|INDEX|VIEW|FUNCTION) (?:CONCURRENTLY )?(\w+\.)?(\w+)")


class Session(Backend):
    def __init__(self, site: Site, client: Client, refusal: str = "") -> None:
        super().__init__(site, client, refusal)
        self.random, self.audited, self.in_transaction = site.random, 0, False
        self.prepared: dict[str, str] = {}
        self.late = ""  # in a transaction, a prepared SELECT is audited when the next query starts

    def play(self, script: list[Query], pause: float = 0.002) -> None:
        """Run a script. An error ends the transaction that it is in."""
        self.clock = max(self.clock, self.site.now)
        for query in script:
            for _ in range(self.draw(query.repeats)):
                if not self.run(query) and self.in_transaction:
                    self.run(Query("ROLLBACK"))
                    return
                self.clock += pause * self.random.lognormvariate(0, 0.7)

    def draw(self, span: str) -> int:
        """A number from a range such as `1-50`; small ones are likelier."""
        low, high = int(span.split("-")[0]) + 1, int(span.split("-")[-1]) + 2
        return int(low * (high / low) ** self.random.random()) - 1

    def fill(self, sql: str) -> tuple[str, str]:
        """The SQL as sent, and its list of parameters."""
        values, places = [], count(1)

        def value(match: re.Match) -> str:
            number, day = self.random.randint(1, 400_000), self.site.local(self.clock).date()
            text = {"?": number, "?s": f"'k{number:x}'", "?t": f"'{day}'"}[match[0]]
            if self.client.protocol == "simple":
                return str(text)
            values.append(f"${next(places)} = '" + str(text).strip("'") + "'")
            return f"${len(values)}"

        return re.sub(r"\?[st]?", value, sql), "parameters: " * bool(values) + ", ".join(values)

    def audit(self, tag: str, sql: str, rows: int, part: int) -> str:
        kind = "ROLE" if tag.endswith(" ROLE") else CLASSES.get(tag.split()[0])
        if not (kind and self.site.audit) or tag == "ALTER SYSTEM":
            return ""
        self.audited += part == 1
        named = kind == "DDL" and OBJECT.search(sql)
        target = f"{named[1].upper()},{named[2] or 'public.'}{named[3]}" if named else ","
        sql = re.sub(r"(PASSWORD) .*", r"\1 <REDACTED>", sql)
        sql = '"' + sql.replace('"', '""') + '"' if re.search('[,"]', sql) else sql
        tag, rows = ("SELECT", rows * ("(SELECT" in sql)) if tag == "COPY" else (tag, rows)
        head = f"AUDIT: SESSION,{self.audited},{part},{kind},{tag}"
        return f"{head},{target},{sql},<not logged>,{rows}"

    def wait(self, tag: str, sql: str, seconds: float, fails: bool) -> None:
        lock = f"ShareLock on transaction {next(self.site.txids) - 2}"
        if tag not in ("UPDATE", "DELETE") and "FOR UPDATE" not in sql.upper():
            mode = "AccessShareLock" if tag == "SELECT" else "RowExclusiveLock"
            lock = f"{mode} on relation 16544 of database 16388"
        holder = self.site.blocker or self.site.pid - 11
        detail = f"Process holding the lock: {holder}. Wait queue: {self.pid}."
        self.clock += 1
        text = f"process {self.pid} still waiting for {lock} after 1000.{self.line % 900:03} ms"
        self.log(f"{tag} waiting", text, detail=detail, statement=sql)
        self.clock += seconds - 1
        if not fails:
            text = f"process {self.pid} acquired {lock} after {seconds * 1000:.3f} ms"
            self.log(f"{tag} waiting", text, statement=sql)

    def run(self, query: Query) -> bool:
        site, random, began, label = self.site, self.random, self.clock, self.site.label
        user, host, _, protocol = self.client
        for start, end, pattern, effect, cause in site.faults:
            if start <= began < end and pattern.search(f"{user}@{host} {query.sql}"):
                changed = effect(query, began)
                onset = end < site.end or began < start + 3600  # of a change that lasts
                label, query = cause if cause and onset and changed != query else label, changed
        (sql, detail), rows, step = self.fill(query.sql), self.draw(query.rows), "statement"
        tag = TAG.search(sql.upper())[0].replace("WITH", "SELECT")
        ms = query.ms * random.lognormvariate(0, 0.4)
        if random.random() < 0.02:  # a cold cache or a busy disk
            ms += min(random.paretovariate(1.05) * (2 + ms**0.5), 4000)
        if self.late:
            self.log(tag, self.late)
        self.late, self.turn = "", self.turn + (not self.in_transaction)
        if protocol != "simple" and tag in CLASSES and not query.error.startswith("42"):
            name = self.prepared.get(sql, "<unnamed>")
            if name == "<unnamed>":
                if protocol == "named":
                    name = self.prepared[sql] = f"S_{len(self.prepared) + 1}"
                text = f"duration: {random.uniform(0.03, 0.3):.3f} ms  parse {name}: {sql}"
                self.log("PARSE", text)
            text = f"duration: {random.uniform(0.01, 0.2):.3f} ms  bind {name}: {sql}"
            self.log("BIND", text, detail=detail)
            step = f"execute {name}"
        if query.inner or CLASSES.get(tag.split()[0], "READ") != "READ":
            self.txid = self.txid or next(site.txids)
        if query.wait > 1:
            self.wait(tag, sql, query.wait, bool(query.error))
        self.clock += ms / 1000
        if query.error:
            self.log(tag, query.error[6:], "ERROR", query.error[:5], statement=sql)
        else:
            parts = [(q.sql.split()[0], q.sql, self.draw(q.rows)) for q in query.inner]
            parts.append((tag, sql, rows))
            texts = [self.audit(*part, number) for number, part in enumerate(parts, 1)]
            if self.in_transaction and tag == "SELECT" and step != "statement":
                self.late = texts.pop()
            for text in filter(None, texts):
                self.log(tag, text)
            if tag in ("BEGIN", "COMMIT", "ROLLBACK"):
                self.in_transaction = tag == "BEGIN"
            ms += query.wait * 1000
            self.log(tag, f"duration: {ms:.3f} ms  {step}: {sql}", detail=detail)
        self.txid *= self.in_transaction
        site.statements += self.clock < site.end
        if label:
            label.marks.append((began, self.clock, user, host, "statement"))
        return not query.error
