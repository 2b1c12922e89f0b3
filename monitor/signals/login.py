"""A login that succeeds after many have failed. The failures alone are the activity model's."""

from collections.abc import Mapping

from msgspec import Struct, msgpack

from monitor.profiles.clock import HOUR
from monitor.profiles.names import MAX_NAME
from monitor.records.codec import decode_state
from monitor.records.finding import Finding, Text
from monitor.signals.signal import ScoringContext, Signal

MAX_CLIENTS = 4_000
MIN_FAILURES = 12  # fewer are a mistyped password put right


class _Failures(Struct):
    version: int = 1
    by_client: dict[str, tuple[int, float]] = {}  # how many in a row, and the age of the last


class LoginSignal(Signal):
    name = "login"
    kinds = ("statement", "login")
    learns_failed_logins = True

    def __init__(self, weights: Mapping[str, float], state: bytes | None = None) -> None:
        super().__init__(weights)
        self._state = decode_state(state, _Failures, "failed logins") if state else _Failures()

    def score(self, context: ScoringContext) -> list[Finding]:
        client = (context.event.client or "")[:MAX_NAME]
        failures = self._failures(context, client)
        if failures < MIN_FAILURES or context.event.error or not context.is_new("host", client):
            return []
        return [
            self.finding(
                context,
                "break_in",
                client,
                1.0,
                part="origin",
                actual=failures,
                cause="logins",
                high_risk="break-in",
            )
        ]

    def learn(self, context: ScoringContext) -> None:
        event, by_client = context.event, self._state.by_client
        if event.kind == "login" and event.error and event.client:
            client = event.client[:MAX_NAME]
            failures = self._failures(context, client) + 1
            by_client.pop(client, None)
            by_client[client] = failures, context.clock.age
            if len(by_client) > MAX_CLIENTS:
                self._state.by_client = dict(list(by_client.items())[MAX_CLIENTS // 2 :])

    def snapshot(self) -> bytes:
        return msgpack.encode(self._state)

    def _failures(self, context: ScoringContext, client: str) -> int:
        failures, last = self._state.by_client.get(client, (0, 0.0))
        return failures if context.clock.age - last < HOUR else 0

    @staticmethod
    def describe(finding: Finding) -> Text:
        return Text(
            "logged in after many failed attempts",
            f"logged in from {finding.object} after {finding.quantity:,.0f} failures from there",
            f"Possible guessed password: {finding.subject} logged in after many failed attempts",
        )
