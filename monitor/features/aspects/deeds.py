"""How grave a statement's effects are, coming from this account."""

from collections.abc import Sequence
from math import log10

from monitor.features import effects
from monitor.features.aspects.hours import ODD_HOUR
from monitor.features.aspects.look import YOUNG_OCCASIONS, Look
from monitor.features.aspects.networks import NEW_NETWORK
from monitor.features.effects import Effect
from monitor.features.finding import WARNING, Finding, Retention
from monitor.features.form import PAST_TENSE, READ
from monitor.features.habits.calendar import DAY, HOUR, hour_of
from monitor.features.names import application_name, networks_of, without_serials

ADMINISTERS = "administration"
PRACTISED = 0.6  # the share of its gravity that an effect keeps for one who does its like
ROWS_PER_MS = 1000  # about what a server sends, to size a read whose rows were not logged
# How much of a grave habit's standing is lost for each unit of strangeness in its origin.
_DISPLACEMENT = {"network": 0.8 / NEW_NETWORK, "hour": 0.5 / ODD_HOUR}
_ON_SCRATCH = (effects.BULK_READ, effects.BLIND_WRITE, effects.DESTRUCTION, effects.SCHEMA_CHANGE)


def judge_deeds(look: Look, origin: Sequence[Finding], sensitivity: float) -> list[Finding]:
    """A grave habit is vouched for only at its usual place and time."""
    findings = []
    for effect in _effects(look):
        unusual = _unusualness(look, effect)
        displaced = 0.0
        if effect.gravity >= WARNING:
            displaced = max(
                (f.strength * _DISPLACEMENT.get(f.aspect, 0) for f in origin), default=0
            )
        strength = effect.gravity * max(unusual, displaced) * _extent(look, effect)
        if strength:
            strength *= sensitivity if effect.per_table else 1.0
            findings.append(_finding(look, effect, strength, out_of_place=displaced > unusual))
    return findings


def learn_deeds(look: Look) -> None:
    account, form, age = look.account, look.form, look.memory.calendar.age
    for effect in _effects(look):
        account.learn("effect", _name(look, effect), age)
        # Reading a short list whole is no precedent for reading a large table.
        if _extent(look, effect) > PRACTISED:
            account.learn("effect", effect.name, age)
        if effect.administrative:
            account.learn("effect", ADMINISTERS, age)
    if form.stem:
        account.learn("stem", form.stem, age)


def note_schema_change(look: Look) -> None:
    """The schema has changed, whatever is thought of the account that changed it."""
    everyone, account, form = look.memory.everyone, look.account, look.form
    age = look.memory.calendar.age
    if effects.SCHEMA_CHANGE in form.effects and not account.knows("shape", form.key):
        # A migration, and not tonight's partition.
        everyone.rollout_at = account.rollout_at = look.event.time
    if form.creates:
        everyone.learn("created", form.tables[0], age)
        account.learn("created", without_serials(look.spelling(form.tables[0], whole=True)), age)
    elif form.column and effects.SCHEMA_CHANGE in form.effects:
        account.learn("added", form.column, age)


def is_backfill(look: Look) -> bool:
    """Whether it fills a column that this account has just added, as migrations do."""
    added = look.account.seen("added", look.form.column or "")
    is_recent = added is not None and look.memory.calendar.age - added.last < 2 * HOUR
    return is_recent and look.event.operation == "UPDATE"


def is_scratch(look: Look) -> bool:
    """Whether the account made all these tables today, and nobody has come to rely on them."""
    everyone, age = look.memory.everyone, look.memory.calendar.age
    for table in look.form.tables:
        # As spelled, or a temporary namesake would pass for the real table.
        created = look.account.seen("created", without_serials(look.spelling(table, whole=True)))
        if created is None or age - created.last > DAY:
            return False
        uses = max(everyone.occasions_of("table", f"{verb} {table}") for verb in PAST_TENSE)
        if uses > created.occasions + 1:
            return False
    return bool(look.form.tables)


def _effects(look: Look) -> tuple[Effect, ...]:
    return (*look.form.effects, effects.SPLICE) if _is_splice(look) else look.form.effects


def _is_splice(look: Look) -> bool:
    form = look.form
    return (
        form.spliced
        and look.strangeness("shape", form.key) == 1
        and look.strangeness("stem", form.stem or "") < 1
    )


def _victims(look: Look, effect: Effect) -> tuple[str, ...]:
    """The table written to comes first, so a copy reads the last."""
    tables = look.form.tables
    if effect is effects.DESTRUCTION:
        return tables
    is_copy = effect is effects.BULK_READ and (look.form.writes or look.form.creates)
    return tables[-1:] if is_copy else tables[:1]


def _name(look: Look, effect: Effect) -> str:
    victims = ", ".join(_victims(look, effect))
    return f"{effect.name} of {victims}" if effect.per_table and victims else effect.name


def _finding(look: Look, effect: Effect, strength: float, out_of_place: bool) -> Finding:
    event, name = look.event, _name(look, effect)
    tables = ", ".join(map(look.spelling, _victims(look, effect))) or "data"
    verb = "deleted" if event.operation == "DELETE" else "updated"
    deed = effect.deed.format(table=tables, verb=verb)
    if event.kind == "change":
        deed = "was truncated" if event.operation == "TRUNCATE" else "had its schema changed"
        reason = f"{event.operation}, which it has not had before"
    elif event.error:
        deed = f"attempted {name}"
        reason = f"{deed}, which failed ({event.error} error)"
    elif out_of_place:
        reason = f"{deed}, which it does only from its usual place at its usual time"
    else:
        reason = f"{deed}, which it has not done before"
    finding = look.novelty("effect", ("effect", name), strength, deed, reason)
    if out_of_place:  # the habit itself is not in question
        finding.matter, finding.lessons = f"{name} out of place", ()
    elif effect.by_hand or effect in effects.TAKEOVER:  # each such statement is news of its own
        finding.matter = f"{name} in {look.form.key}"
    finding.deed = effect.name
    finding.retention = _retention(look, effect)
    return finding


def _retention(look: Look, effect: Effect) -> Retention:
    memory, account = look.memory, look.account
    if effect in effects.TAKEOVER and not memory.is_settling_in(account):
        return "strict"
    if memory.is_learning and not account.is_application:
        return "passing" if effect.administrative else "founding"
    return "usual"


def _unusualness(look: Look, effect: Effect) -> float:
    account = look.account
    strangeness = look.strangeness("effect", _name(look, effect))
    if not strangeness or _is_excused(look, effect):
        return 0.0
    if strangeness < 1 and not look.account.knows("shape", look.form.key):
        strangeness = 0.9  # one earlier occasion is a precedent only for the very same statement
    if look.event.error not in (None, "permission"):
        strangeness *= account.rigidity  # a typo that failed is not behaviour
    if effect.gravity <= WARNING and not (effect.by_hand and _is_splice(look)):
        strangeness *= look.memory.ripeness  # every job and every DBA has a first time for these
    if effect.by_hand:
        return strangeness * account.rigidity
    if look.memory.partial and not account.is_application:
        strangeness *= 0.85  # it may well have done so before, too quickly to be logged
    # A program that builds the schema also clears it away. A person who does is not excused.
    is_upkeep = effect is effects.DESTRUCTION and account.rigidity > 0.5
    practice = _practice(look, ADMINISTERS) / (1 if effect.administrative or is_upkeep else 3)
    if effect.per_table:
        practice = max(practice, _practice(look, effect.name))
    # It is graver from an application, whose every statement somebody once had to write.
    unlike_it = 1.25 if account.is_application and not practice else 1.0
    return strangeness * unlike_it * (1 - practice * (1 - PRACTISED))


def _is_excused(look: Look, effect: Effect) -> bool:
    if effect in _ON_SCRATCH and not look.form.creates and is_scratch(look):
        return True
    if effect is effects.BLIND_WRITE and is_backfill(look):
        return True
    return look.account.occasions <= YOUNG_OCCASIONS and _is_successor(look)


def _is_successor(look: Look) -> bool:
    """Whether it does an older role's job, in that role's place and at its hour."""
    memory, event, hour = look.memory, look.event, hour_of(look.event.time)
    subnet, wider = networks_of(event.client or "")
    is_pool = memory.everyone.knows("roaming network", wider)
    place = ("wider network", wider) if is_pool else ("network", subnet)
    return memory.everyone.knows("shape", look.form.key) and any(
        other is not look.account
        and other.occasions_of("shape", look.form.key) >= 2
        and other.knows(*place)
        and (
            not event.application or other.knows("application", application_name(event.application))
        )
        and other.days_around(hour)
        for other in memory.accounts.values()
    )


def _practice(look: Look, name: str) -> float:
    """From 0 to 1: how used the account is to doing this kind of thing."""
    if look.strangeness("effect", name) == 1:
        return 0.0
    return min(1.0, look.account.occasions_of("effect", name) / 3)


def _extent(look: Look, effect: Effect) -> float:
    """How much of its gravity a read has: none at 300 rows, and all of it at 30,000."""
    if effect not in (effects.BULK_READ, effects.EXPORT):
        return 1.0
    memory, rows, duration = look.memory, look.event.rows, look.event.duration_ms
    if rows is None and duration is None:
        return 0.9
    # In a log of slow statements, a short list that met a lock looks like a long one.
    rate = ROWS_PER_MS / 100 if memory.partial else ROWS_PER_MS
    size = rows if rows is not None else (duration or 0) * rate
    extent = min(1.15, (log10(max(size, 1)) - 2.5) / 2)
    if effect is effects.EXPORT and " where " not in look.form.key:
        return max(extent, 0.85)
    # A table swallowed whole is odd at any size from a stranger, or an application new to it.
    if look.account.born == memory.calendar.age and memory.warm and not memory.partial:
        return max(extent, 0.45)
    is_foreign = any(look.strangeness("table", f"{READ} {t}") == 1 for t in look.form.tables)
    is_settled = look.account.is_application and not (memory.partial or look.is_being_deployed)
    return max(extent, 0.45 * memory.ripeness if is_foreign and is_settled else 0.0)
