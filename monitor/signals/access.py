"""A table, schema or column that the account has not used before."""

from collections.abc import Iterator

from monitor.profiles.names import table_name
from monitor.profiles.statement import StatementInfo
from monitor.profiles.values import MAX_VALUES
from monitor.records.analysis import Verb
from monitor.records.finding import Finding, Text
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
            findings += [*self._first_write(context), *self._schema(context), *self._shape(context)]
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
        for verb, table in statement.accesses:
            profiles.learn(account, "table", access_of(statement, verb, table))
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
        for verb, table in context.statement.accesses:
            access = access_of(context.statement, verb, table)
            if not (context.is_new("table", access) and context.is_new("table", f"{verb} {table}")):
                continue
            spelling = _spelling(context, table)
            is_sensitive = context.is_sensitive(spelling)
            share = context.surprise("table", access)
            people = context.profiles.people
            is_analyst = context.account.is_person and not _is_administrator(context)
            if is_analyst and not people.knows("table", access, context.clock):
                share = max(share, people.stability("table", context.clock))
            share *= context.profiles.maturity
            # The operator has listed it, so no curiosity excuses it.
            share = SENSITIVE * max(share, 0.8) if is_sensitive else share * _share(context, table)
            yield self.finding(
                context,
                verb,
                table,
                share,
                actual=spelling,
                usual=_usual_tables(context, table),
                high_risk=f"access to {table}" if is_sensitive else None,
            )

    def _first_write(self, context: ScoringContext) -> Iterator[Finding]:
        account, clock = context.account, context.clock
        if not context.statement.writes or account.knows("verb", "write", clock):
            return
        if account.is_newcomer(clock):
            return
        written = [table for verb, table in context.statement.accesses if verb != "read"]
        if not (_is_administrator(context) or all(map(context.was_just_created, written))):
            share = context.surprise("verb", "write") * context.profiles.maturity
            yield self.finding(context, "first_write", "", share, actual=written[0])

    def _schema(self, context: ScoringContext) -> Iterator[Finding]:
        schema = context.statement.schema
        # A schema that nobody has used is a new tenant's, and not someone else's.
        is_in_use = schema and context.profiles.everyone.has_habit("schema", schema, context.clock)
        if schema and is_in_use and not context.account.is_migrating(context.clock):
            share = context.surprise("schema", schema) * context.account.repetitiveness
            yield self.finding(
                context, "schema", schema, share, usual=context.usual("schema", schema)
            )

    def _columns(self, context: ScoringContext) -> Iterator[Finding]:
        for column in context.event.columns:
            if share := context.surprise("column", column):
                share *= IN_DEPLOY if context.follows_deploy else 1.0
                usual = context.usual("column", column)
                yield self.finding(context, "column", column, share, usual=usual)

    def _shape(self, context: ScoringContext) -> Iterator[Finding]:
        key, account = context.statement.key, context.account
        if account.is_newcomer(context.clock) or not context.is_new("shape", key):
            return
        stability = account.stability("shape", context.clock) * account.repetitiveness
        if _is_stacked(context) and not account.knows("verb", "stack", context.clock):
            yield self.finding(context, "stacked", key, account.repetitiveness)
        elif extends_usual_query(context) and not context.follows_deploy:
            yield self.finding(context, "extended", key, stability)
        else:
            yield self.finding(context, "shape", key, stability, part="detail")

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


def access_of(statement: StatementInfo, verb: Verb, table: str) -> str:
    """What a routine does for an account is no precedent for doing the same directly."""
    is_indirect = verb != "call" and any(it == "call" for it, _ in statement.accesses)
    return f"{verb} {table} by routine" if is_indirect else f"{verb} {table}"


def extends_usual_query(context: ScoringContext) -> bool:
    """Whether a new statement begins as a usual one does, and then goes on with more SQL."""
    analysis, account, clock = context.event.analysis, context.account, context.clock
    return (
        analysis.extended
        and account.knows("stem", analysis.stem or "", clock)
        and not account.knows("shape", context.statement.key, clock)
    )


def _is_administrator(context: ScoringContext) -> bool:
    return context.account.knows("risk", "admin", context.clock)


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
