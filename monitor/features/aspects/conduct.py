"""What is new in a statement: its shape, its tables, its schema or the columns it changed."""

from collections.abc import Sequence

from monitor.features.aspects.deeds import (
    ADMINISTERS,
    is_backfill,
    is_scratch,
    judge_deeds,
    learn_deeds,
)
from monitor.features.aspects.look import Look
from monitor.features.finding import FAINT, Finding
from monitor.features.form import DELETE, INSERT, PAST_TENSE, READ, UPDATE
from monitor.features.habits.calendar import WEEK

NEW_SHAPE = 1.6
FIRST_ACCESS = {READ: 2.4, INSERT: 2.8, UPDATE: 3.3, DELETE: 3.3}
FIRST_WRITE = 3.0
NEW_SCHEMA = 3.0
NEW_COLUMN = 4.0
SENSITIVE = 1.7
NOTEWORTHY = 2.0  # a weaker first access is ordinary change


def judge_conduct(look: Look, origin: Sequence[Finding], sensitive: Sequence[str]) -> list[Finding]:
    """`origin` is what is strange about where it came from; `sensitive`, among its tables."""
    if look.form.trivial:
        return []
    deeds = judge_deeds(look, origin, SENSITIVE if sensitive else 1.0)
    if look.event.error:
        return deeds
    novel = _tables(look, sensitive) + _schema(look) + _first_write(look) + _shape(look)
    if novel and not (sensitive or look.hindsight):
        memory = look.memory
        # Rare paths keep turning up in the first days, and a newcomer's tables are its job.
        is_rare_path = memory.ripeness < 1 and not (origin or deeds or look.event.kind == "change")
        if is_rare_path or memory.is_settling_in(look.account):
            for finding in novel:
                finding.retention = "passing"
    return deeds + novel + _columns(look)


def learn_conduct(look: Look) -> None:
    memory, account, form = look.memory, look.account, look.form
    if form.trivial:
        return
    learn_deeds(look)
    memory.learn(account, "shape", form.key)
    for access in form.accesses:
        memory.learn(account, "table", access.phrase)
    if form.schema:
        memory.learn(account, "schema", form.schema)
    if form.accesses:
        account.learn("verb", "write" if form.writes else READ, memory.calendar.age)
    for column in look.event.columns:
        account.learn("column", column, memory.calendar.age)


def _shape(look: Look) -> list[Finding]:
    strength = NEW_SHAPE * look.surprise("shape", look.form.key)
    if strength < FAINT / 2 or look.memory.partial:
        return []
    words = "ran new statements", "a statement that it has not run before"
    if look.event.kind == "change":
        words = "changed in a new way", "these columns and tables have not changed together"
    return [look.novelty("shape", ("shape", look.form.key), strength, *words)]


def _tables(look: Look, sensitive: Sequence[str]) -> list[Finding]:
    findings = []
    for verb, table, access in look.form.accesses:
        surprise = look.surprise("table", access)
        if table in sensitive:  # listed by the operator, so no curiosity excuses it
            surprise = SENSITIVE * max(surprise, 0.85 * look.strangeness("table", access))
        elif surprise:
            surprise *= _unrelatedness(look, verb, table)
        if not surprise:
            continue
        strength = FIRST_ACCESS[verb] * surprise
        did, usual = f"{PAST_TENSE[verb]} {look.spelling(table)}", look.usual("table", 3)
        headline = f"{did} for the first time"
        if look.event.kind == "change":
            headline = f"had its first {look.event.operation}"
        aspect = "shape" if strength < NOTEWORTHY and look.is_being_deployed else "table"
        reason = f"has not {did} before (usually: {usual})"
        finding = look.novelty(aspect, ("table", access), strength, headline, reason, usual)
        if table not in sensitive and _verbs_on(look, table):
            if look.memory.is_learning and not look.hindsight:
                finding.retention = "passing"
        elif look.account.is_application and strength >= NOTEWORTHY and verb != INSERT:
            finding.retention = "probation"
        findings.append(finding)
    return findings


def _unrelatedness(look: Look, verb: str, table: str) -> float:
    """Below 1 when the account's other work, or a deploy, makes a first access natural."""
    memory = look.memory
    created = memory.everyone.seen("created", table)
    if created and memory.calendar.age - created.first < WEEK:
        return 0.3
    factor = 1.0
    if look.is_being_deployed:
        factor *= 0.8 if verb == DELETE else 0.5
    if memory.partial or is_backfill(look):
        factor *= 0.4
    verbs = _verbs_on(look, table) - {verb}
    if verbs and look.event.kind != "change":
        # Rare paths over an account's own tables go on turning up all through the first week.
        factor *= min(1.0, 0.6 + 0.4 * memory.calendar.age / WEEK)
        # Writing there already excuses much, but not rewriting a table that is only added to.
        is_rewritten = any(memory.everyone.knows("table", f"{v} {table}") for v in (UPDATE, DELETE))
        if verb == READ:
            factor *= 0.4
        elif verb != DELETE and verbs != {READ} and is_rewritten:
            factor *= 0.75
    elif look.account.is_application and not look.account.usual("table", 1, memory.calendar.age):
        factor *= 1.3  # it has never touched any table, as a monitoring agent does not
    return factor


def _verbs_on(look: Look, table: str) -> set[str]:
    """What the account had done to the table before this occasion."""
    return {verb for verb in PAST_TENSE if look.strangeness("table", f"{verb} {table}") < 1}


def _schema(look: Look) -> list[Finding]:
    schema = look.form.schema
    if not (schema and look.form.accesses) or look.memory.partial:
        return []
    if not (surprise := look.surprise("schema", schema)):
        return []
    if not look.memory.everyone.knows("schema", schema):
        surprise /= 2  # a new tenant, rather than someone else's
    usual = look.usual("schema")
    words = "used another schema", f"in schema {schema} (usually {usual})"
    return [look.novelty("table", ("schema", schema), NEW_SCHEMA * surprise, *words, usual)]


def _first_write(look: Look) -> list[Finding]:
    if not look.form.writes or look.memory.partial or look.account.knows("effect", ADMINISTERS):
        return []
    surprise = look.surprise("verb", "write")
    if not surprise or is_scratch(look):
        return []
    words = "wrote, though it only ever reads", "it has never written to a table before"
    return [look.novelty("effect", ("verb", "write"), FIRST_WRITE * surprise, *words, "read")]


def _columns(look: Look) -> list[Finding]:
    findings = []
    for column in look.event.columns:
        if surprise := look.surprise("column", column):
            excuse = 0.5 if look.memory.is_deploying(look.account) else 1.0
            strength, usual = NEW_COLUMN * excuse * surprise, look.usual("column", 3)
            reason = f"column {column} changed (usually {usual})"
            words = f"had {column} updated, which never changes", reason
            findings.append(look.novelty("table", ("column", column), strength, *words, usual))
    return findings
