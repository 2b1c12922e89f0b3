"""How many rows a statement touched, against what its shape, or else its account, usually does."""

from math import log10

from monitor.features.aspects.look import Look
from monitor.features.effects import CATALOG
from monitor.features.finding import Finding
from monitor.features.habits.account import SAMPLES_NEEDED, Habit
from monitor.features.habits.calendar import MINUTE
from monitor.records.alert import Evidence
from monitor.text.words import figure, round_up

FEW_ROWS = 50  # nobody is alarmed by fewer, whatever is usual
_VERBS = {"INSERT": "inserted", "UPDATE": "updated", "DELETE": "deleted"}


def judge_rows(look: Look, habit: Habit) -> list[Finding]:
    rows = look.event.rows or 0
    if rows < FEW_ROWS or (CATALOG in look.form.effects and not look.form.tables):
        return []
    memory, account, event, form = look.memory, look.account, look.event, look.form
    # The weight is the strength of a tenfold excess.
    matter, usual = f"rows of {form.key}", habit.rows.usual(memory.calendar)
    weight = 2.0 if habit.events >= 30 else 1.6
    if not usual or habit.events < 3:
        matter = _matter(look)
        usual = account.peak(matter).usual(memory.calendar)
        weight = 1.5 + 0.3 * account.rigidity  # a person's results vary as widely as the questions
        weight *= max(memory.ripeness, 0.8 * form.writes)
        if not account.is_application and 0 <= event.time - account.rollout_at < 15 * MINUTE:
            weight /= 2  # a migration's data
    if not usual or rows < 3 * usual:
        return []
    impact = min(1.0, log10(rows) / (2.3 if form.writes else 3.0))
    strength = min(weight * log10(rows / usual) * impact, 2 + 0.6 * log10(rows))
    verb = _VERBS.get(event.operation or "", "wrote" if form.writes else "read")
    headline = f"had {rows:,} rows {verb}" if event.kind == "change" else f"{verb} {rows:,} rows"
    words = f"{headline} at once", f"{rows:,} rows (usually under {figure(round_up(usual))})"
    evidence = Evidence("rows", rows, usual, "rows")
    return [Finding("rows", account.name, matter, strength, *words, evidence, rows)]


def learn_rows(look: Look, habit: Habit) -> None:
    rows, calendar = look.event.rows, look.memory.calendar
    if rows is None:
        return
    peak = habit.rows
    peak.note(rows + 1, calendar)
    if rows >= FEW_ROWS or habit.events <= SAMPLES_NEEDED:
        look.account.peak(_matter(look)).note(rows + 1, calendar)
    large = peak.repeated if peak.repeated > peak.rising else peak.rising
    habit.large = large if large > FEW_ROWS else FEW_ROWS


def _matter(look: Look) -> str:
    return "rows written" if look.form.writes else "rows read"
