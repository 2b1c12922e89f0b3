"""The categorical and numeric fields that the config asks for."""

from collections.abc import Sequence
from math import log10

from monitor.features.aspects.look import Look
from monitor.features.aspects.numbers import Numbers
from monitor.features.finding import Finding
from monitor.features.habits.account import Account
from monitor.features.habits.memory import Memory
from monitor.features.names import LONGEST_NAME
from monitor.outliers.stream import StreamDetector
from monitor.records.alert import Evidence
from monitor.records.event import Event
from monitor.text.words import figure, round_up

NEW_LABEL = 3.3
MAX_LAYOUTS = 16
STRONGEST = 6.0
LARGEST = 1e100  # the grid squares its numbers


class Fields:
    """Labels are judged given the account. Numbers are too, and also all together by grid-LOF."""

    def __init__(self, memory: Memory, state: dict[str, tuple[int, bytes]]) -> None:
        self.memory = memory
        # One model for each set of numeric fields that records come with.
        self.models = {
            names: Numbers(StreamDetector.restore(saved), learned)
            for names, (learned, saved) in state.items()
        }

    def foresee(self, events: Sequence[Event]) -> None:
        """Score a batch's numbers together, which is fifty times quicker than one by one."""
        if self.models:
            batch = [(", ".join(n), tuple(n.values())) for n in map(_finite, events) if n]
            for names, model in self.models.items():
                model.foresee(point for layout, point in batch if layout == names)

    def judge(self, look: Look) -> list[Finding]:
        account, event = look.account, look.event
        findings = [_label(look, *label) for label in (event.labels or {}).items()]
        numbers = _finite(event)
        findings += [self._number(account, *number) for number in numbers.items()]
        findings.append(self._together(account, numbers))
        return [finding for finding in findings if finding]

    def learn(self, look: Look) -> None:
        account, event = look.account, look.event
        for name, value in (event.labels or {}).items():
            self.memory.learn(account, f"field {name}", value[:LONGEST_NAME])
        numbers = _finite(event)
        for name, amount in numbers.items():
            for holder in (account, self.memory.everyone):
                holder.peak(f"field {name}").note(abs(amount), self.memory.calendar)
        names = ", ".join(numbers)
        if numbers and names not in self.models and len(self.models) < MAX_LAYOUTS:
            self.models[names] = Numbers(StreamDetector(len(numbers)))
        if names in self.models:
            self.models[names].learn(tuple(numbers.values()))

    def refit(self, decay: float) -> None:
        for model in self.models.values():
            model.refit(decay)

    def snapshot(self) -> dict[str, tuple[int, bytes]]:
        return {names: model.snapshot() for names, model in self.models.items()}

    def _number(self, account: Account, name: str, amount: float) -> Finding | None:
        holder = account if account.events >= 30 else self.memory.everyone
        usual, size = holder.peak(f"field {name}").usual(self.memory.calendar), abs(amount)
        if not usual or size < 2 * usual or holder.events < 30:
            return None
        strength = min(STRONGEST, 3 * log10(size / usual))
        reason = f"{name} is {figure(amount)} (usually under {figure(round_up(usual))})"
        evidence = Evidence(name, amount, usual)
        headline = f"has an unusually large {name}"
        return Finding("field", account.name, name, strength, headline, reason, evidence, size)

    def _together(self, account: Account, numbers: dict[str, float]) -> Finding | None:
        names = ", ".join(numbers)
        point = tuple(numbers.values())
        excess = self.models[names].excess(point) if names in self.models else 0.0
        if excess <= 1:
            return None
        # Heavy tails pass the model's edge every day, so the yardstick is how far they do.
        calendar, peak = self.memory.calendar, self.memory.everyone.peak(f"excess {names}")
        strength = min(STRONGEST, 7 * log10(excess / max(1.0, 0.8 * peak.usual(calendar))))
        if strength < 3:
            peak.note(excess, calendar)
        model = self.models[names].model
        column = int(model.blame([point])[0].argmax())
        name, amount = list(numbers.items())[column]
        usual = float(model.expected([point])[0][column])
        reason = f"{name} is {figure(amount)} (about {figure(usual)} in records like this)"
        evidence = Evidence(name, amount, usual)
        matter, headline = f"oddness of {name}", f"has an unusual {name}"
        return Finding("field", account.name, matter, strength, headline, reason, evidence, excess)


def _label(look: Look, name: str, value: str) -> Finding | None:
    repertoire, value = f"field {name}", value[:LONGEST_NAME]
    surprise = look.surprise(repertoire, value)
    if not surprise:
        return None
    if look.memory.everyone.knows(repertoire, value):
        surprise *= 0.8  # others have it
    usual = look.usual(repertoire)
    words = f"has a new {name}", f"{name} is {value} (usually {usual})"
    return look.novelty("field", (repertoire, value), NEW_LABEL * surprise, *words, usual)


def _finite(event: Event) -> dict[str, float]:
    return {name: n for name, n in sorted((event.numbers or {}).items()) if abs(n) < LARGEST}
