"""A table, schema or column that the account has not used before."""

from collections.abc import Iterator

from monitor.profiles.names import table_name
from monitor.profiles.values import MAX_VALUES
from monitor.records.finding import MIN_SCORE, Finding, Text
from monitor.signals.signal import SENSITIVE, Bounds, ScoringContext, Signal, usually
from monitor.text.words import listing

# Most first accesses are a feature's first use. These shares mark the ones that look like it.
OWN_TABLE = 0.6  # it already uses the table in another way
UNUSED_TABLE = 0.7  # no other account has a habit of using the table
IN_DEPLOY = 0.6
_PAST_TENSE = {
    "read": "read",
    "insert": "inserted into",
    "update": "updated",
    "delete": "deleted from",
    "call": "called",
}


class AccessSignal(Signal):
    name = "access"

    def score(self, context: ScoringContext) -> list[Finding]:
        if context.statement.is_trivial or context.event.error:
            return []
        findings = [*self._tables(context), *self._columns(context)]
        if not context.profiles.slow_log_only:  # else it may have done so before, quickly
            novelties = self._first_write(context), self._schema(context), self._shape(context)
            findings += filter(None, novelties)
        return findings

    def learn(self, context: ScoringContext) -> None:
        statement, account, profiles = context.statement, context.account, context.profiles
        if statement.is_trivial or context.event.error:
            return
        if account.seen("shape", statement.key):
            account.single_use.discard(statement.identity)
        elif len(account.single_use) < MAX_VALUES:
            account.single_use.add(statement.identity)
        account.learn("shape", statement.key, context.clock)
        for _, table, habit in statement.accesses:
            profiles.learn(account, "table", habit)
            if account.is_application:
                profiles.everyone.learn("application table", table, context.clock)
        if statement.schema:
            profiles.learn(account, "schema", statement.schema)
        if statement.writes:
            account.learn("verb", "write", context.clock)
        if _is_stacked(context):
            account.learn("verb", "stack", context.clock)
        if stem := context.event.analysis.stem:
            account.learn("stem", stem, context.clock)
        for column in context.event.columns:
            account.learn("column", column, context.clock)

    def bounds(self, context: ScoringContext) -> Bounds | None:
        is_single_use = context.statement.identity in context.account.single_use
        return Bounds(seconds=0) if is_single_use else None

    def _tables(self, context: ScoringContext) -> Iterator[Finding]:
        for verb, table, habit in context.statement.accesses:
            if not (context.is_new("table", habit) and context.is_new("table", f"{verb} {table}")):
                continue
            spelling = _spelling(context, table)
            is_sensitive = context.is_sensitive(spelling)
            share = context.surprise("table", habit)
            people = context.profiles.people
            is_analyst = context.account.is_person and not context.is_administrator
            if is_analyst and not people.knows("table", habit, context.clock):
                share = max(share, people.stability("table", context.clock))
            share *= context.profiles.maturity
            if is_sensitive:  # the operator has listed it, so no curiosity excuses it
                share = SENSITIVE * max(share, 0.8)
            elif share:
                share *= _share(context, table)
            if self.weights[verb] * share < MIN_SCORE:
                continue
            yield self.finding(
                context,
                verb,
                table,
                share,
                actual=spelling,
                usual=_usual_tables(context, table),
                high_risk=f"access to {table}" if is_sensitive else None,
            )

    def _first_write(self, context: ScoringContext) -> Finding | None:
        account, clock = context.account, context.clock
        if not context.statement.writes or account.knows("verb", "write", clock):
            return None
        if account.is_newcomer(clock) or context.is_administrator:
            return None
        written = [it.table for it in context.statement.accesses if it.verb != "read"]
        if all(map(context.was_just_created, written)):
            return None
        share = context.surprise("verb", "write") * context.profiles.maturity
        return self.finding(context, "first_write", "", share, actual=written[0])

    def _schema(self, context: ScoringContext) -> Finding | None:
        schema, account, clock = context.statement.schema, context.account, context.clock
        if not (schema and context.is_new("schema", schema)) or account.is_migrating(clock):
            return None
        if not context.profiles.everyone.has_habit("schema", schema, clock):
            return None  # a schema that nobody has used is a new tenant's, and not someone else's
        share = context.surprise("schema", schema) * account.repetitiveness
        return self.finding(context, "schema", schema, share, usual=context.usual("schema", schema))

    def _columns(self, context: ScoringContext) -> Iterator[Finding]:
        for column in context.event.columns:
            if share := context.surprise("column", column):
                share *= IN_DEPLOY if context.follows_deploy else 1.0
                usual = context.usual("column", column)
                yield self.finding(context, "column", column, share, usual=usual)

    def _shape(self, context: ScoringContext) -> Finding | None:
        key, account = context.statement.key, context.account
        if account.is_newcomer(context.clock) or not context.is_new("shape", key):
            return None
        if not (repetitiveness := account.repetitiveness):
            return None
        stability = account.stability("shape", context.clock) * repetitiveness
        if _is_stacked(context) and not account.knows("verb", "stack", context.clock):
            return self.finding(context, "stacked", key, repetitiveness)
        if extends_usual_query(context) and not context.follows_deploy:
            return self.finding(context, "extended", key, stability)
        return self.finding(context, "shape", key, stability, part="detail")

    @staticmethod
    def describe(finding: Finding) -> Text:
        match finding.name:
            case "first_write":
                action = f"wrote to {finding.actual}, though it has only ever read"
                return Text(action, "it has not written to any table before")
            case "schema":
                return Text("used another schema", f"in schema {finding.object}{usually(finding)}")
            case "column":
                reason = f"column {finding.object} changed{usually(finding)}"
                return Text(f"had {finding.object} updated, which it never has", reason)
            case "stacked":
                reason = "a write follows a query in one message, which it has not sent before"
                title = f"Possible SQL injection through {finding.subject}"
                return Text("added a write to a query", reason, title)
            case "extended":
                return Text("ran a usual query with more SQL added", "adds SQL to a usual query")
            case "shape":
                return Text("ran a new statement", "a statement that it has not run before")
        did = f"{_PAST_TENSE[finding.name]} {finding.actual}"
        return Text(
            f"{did} for the first time",
            f"has not {did} before" + f" (it mostly uses {finding.usual})" * bool(finding.usual),
        )


def extends_usual_query(context: ScoringContext) -> bool:
    """Whether a new statement begins as a usual one does, and then goes on with more SQL."""
    analysis, account, clock = context.event.analysis, context.account, context.clock
    return (
        analysis.extended
        and account.knows("stem", analysis.stem or "", clock)
        and not account.knows("shape", context.statement.key, clock)
    )


def _usual_tables(context: ScoringContext, besides: str) -> str | None:
    accesses = context.account.commonest("table", 8, context.clock)
    tables = dict.fromkeys(it.removesuffix(" by routine").partition(" ")[2] for it in accesses)
    return listing([table for table in tables if table != besides][:3]) or None


def _is_stacked(context: ScoringContext) -> bool:
    """Whether a write follows a query in one message."""
    statement, is_batch = context.statement, context.event.analysis.statements > 1
    return (
        is_batch
        and statement.writes
        and statement.key.startswith("select")
        and not context.follows_deploy
    )


def _spelling(context: ScoringContext, table: str) -> str:
    names = (access.table for access in context.event.analysis.accesses)
    return next((name for name in names if table_name(name) == table), table)


def _share(context: ScoringContext, table: str) -> float:
    """1 when an account reaches into a table that is other accounts' business."""
    if context.was_just_created(table):
        return 0.0
    account, clock = context.account, context.clock
    share = IN_DEPLOY if context.follows_deploy or context.profiles.slow_log_only else 1.0
    if context.event.kind == "change":  # the table is the account
        return share
    if any(account.knows("table", f"{verb} {table}", clock) for verb in _PAST_TENSE):
        return share * OWN_TABLE
    is_in_use = context.profiles.everyone.has_habit("application table", table, clock)
    return share if is_in_use else share * UNUSED_TABLE
