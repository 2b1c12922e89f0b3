"""The categorical and numeric fields that the config asks for."""

from collections.abc import Iterator, Mapping, Sequence
from math import log2

from msgspec import Struct, msgpack

from monitor.outliers.stream import StreamDetector
from monitor.profiles.clock import DAY
from monitor.profiles.names import MAX_NAME
from monitor.profiles.peak import Peak
from monitor.records.codec import decode_state
from monitor.records.event import Event
from monitor.records.finding import CRITICAL, WARNING, Finding, Text
from monitor.signals.numeric_model import NumericModel
from monitor.signals.signal import Bounds, ScoringContext, Signal, usually
from monitor.text.words import figure, round_up

MAX_MODELS = 16
MAX_PEAKS = 20_000
MIN_RECORDS = 30
MAX_NUMBER = 1e100  # the grid squares its numbers


class FieldState(Struct):
    version: int = 1
    models: dict[str, tuple[int, bytes]] = {}  # by the names of their fields
    peaks: dict[str, Peak] = {}  # by account and field
    day: int = 0


class FieldSignal(Signal):
    """Labels are judged given the account. Numbers are too, and also all together by grid-LOF.

    The weight of a number is for each doubling beyond the usual.
    """

    name = "field"
    kinds = ("statement", "login", "change")

    def __init__(self, weights: Mapping[str, float], state: bytes | None = None) -> None:
        super().__init__(weights)
        self._state = decode_state(state, FieldState, "field model") if state else FieldState()
        self._models = {
            names: NumericModel(StreamDetector.restore(saved), learned)
            for names, (learned, saved) in self._state.models.items()
        }

    def score(self, context: ScoringContext) -> list[Finding]:
        if not (context.event.labels or context.event.numbers):
            return []
        numbers = _numbers(context.event)
        findings = [*self._labels(context), *self._each(context, numbers)]
        return findings + list(self._together(context, numbers))

    def learn(self, context: ScoringContext) -> None:
        event, account = context.event, context.account
        for name, value in (event.labels or {}).items():
            context.profiles.learn(account, "label", f"{name} {value[:MAX_NAME]}")
            account.learn(f"field {name}", value[:MAX_NAME], context.clock)
        if not (numbers := event.numbers and _numbers(event)):
            return
        if (day := int(context.clock.now // DAY)) != self._state.day:
            self._state.day = day
            for peak in self._state.peaks.values():
                peak.end_day(is_young=not peak.second)  # until it has two days to compare
        names = ", ".join(numbers)
        if names not in self._models and len(self._models) < MAX_MODELS:
            self._models[names] = NumericModel(StreamDetector(len(numbers)))
        amounts = {name: abs(amount) for name, amount in numbers.items()}
        amounts |= {f"{account.name} {name}": amount for name, amount in amounts.items()}
        if model := self._models.get(names):
            amounts[f"excess {names}"] = model.excess(tuple(numbers.values()))
            model.learn(tuple(numbers.values()))
        if all(it.score < WARNING for it in context.findings if it.signal == self.name):
            for key, amount in amounts.items():
                if key in self._state.peaks or len(self._state.peaks) < MAX_PEAKS:
                    peak = self._state.peaks.setdefault(key, Peak())
                    peak.note(amount, context.clock.now, context.clock.age - account.born < DAY)

    def bounds(self, context: ScoringContext) -> Bounds | None:
        return Bounds(seconds=0) if context.event.labels or context.event.numbers else None

    def prepare(self, events: Sequence[Event]) -> None:
        if self._models:
            batch = [(", ".join(it), tuple(it.values())) for it in map(_numbers, events) if it]
            for names, model in self._models.items():
                model.prepare(point for its_names, point in batch if its_names == names)

    def refit(self, decay: float) -> None:
        for model in self._models.values():
            model.refit(decay)

    def snapshot(self) -> bytes:
        self._state.models = {names: model.snapshot() for names, model in self._models.items()}
        return msgpack.encode(self._state)

    def _labels(self, context: ScoringContext) -> Iterator[Finding]:
        account, clock = context.account, context.clock
        for name, value in (context.event.labels or {}).items():
            kind, label = f"field {name}", f"{name} {value[:MAX_NAME]}"
            if not account.knows(kind, value[:MAX_NAME], clock):
                share = account.stability(kind, clock) * context.profiles.maturity
                share *= 0.8 if context.profiles.everyone.knows("label", label, clock) else 1.0
                usual = context.usual(kind, value)
                yield self.finding(context, "label", label, share, actual=name, usual=usual)

    def _each(self, context: ScoringContext, numbers: dict[str, float]) -> Iterator[Finding]:
        account = context.account
        for name, amount in numbers.items():
            key = f"{account.name} {name}" if account.statements >= MIN_RECORDS else name
            if (usual := self._usual(context, key)) and abs(amount) > 2 * usual:
                share = min(log2(abs(amount) / usual), (CRITICAL + 1) / self.weights["number"])
                yield self.finding(
                    context, "number", name, share, actual=amount, usual=usual, amount=abs(amount)
                )

    def _together(self, context: ScoringContext, numbers: dict[str, float]) -> Iterator[Finding]:
        names, point = ", ".join(numbers), tuple(numbers.values())
        model = self._models.get(names)
        # Heavy tails pass the model's edge every day, so the yardstick is how far they do.
        edge = max(1.0, 0.8 * self._usual(context, f"excess {names}"))
        if model and (excess := model.excess(point)) > edge:
            column, usual = model.explain(point)
            share = min(log2(excess / edge), (CRITICAL + 1) / self.weights["numbers"])
            name = list(numbers)[column]
            yield self.finding(
                context, "numbers", name, share, actual=point[column], usual=usual, amount=excess
            )

    def _usual(self, context: ScoringContext, key: str) -> float:
        peak = self._state.peaks.get(key)
        return peak.usual_at(context.clock.now) if peak else 0.0

    @staticmethod
    def describe(finding: Finding) -> Text:
        if finding.name == "label":
            value = finding.object.removeprefix(f"{finding.actual} ")
            reason = f"{finding.actual} is {value}{usually(finding)}"
            return Text(f"has a new {finding.actual}", reason)
        name, actual, usual = finding.object, figure(finding.quantity), finding.usual_quantity
        if finding.name == "number":
            reason = f"{name} is {actual} (usually under {figure(round_up(usual))})"
            return Text(f"has an unusually large {name}", reason)
        reason = f"{name} is {actual} (about {figure(usual)} in records like this)"
        return Text(f"has an unusual {name}", reason)


def _numbers(event: Event) -> dict[str, float]:
    return {name: n for name, n in sorted((event.numbers or {}).items()) if abs(n) < MAX_NUMBER}
