"""What the server says of itself. Changed settings are risks, which `risk.py` scores."""

from monitor.records import event as operations
from monitor.records.finding import Finding, Text
from monitor.signals.signal import ScoringContext, Signal
from monitor.text.words import listing, span

_NAMES: dict[str | None, str] = {
    operations.CRASH: "crash",
    operations.PROMOTION: "promotion",
    operations.STARTUP: "restart",
    operations.SHUTDOWN: "restart",
    operations.LOCK_WAIT: "lock",
    operations.OVERSIZE_RECORD: "oversize",
}


class ServerSignal(Signal):
    name = "server"
    kinds = ("server",)

    def score(self, context: ScoringContext) -> list[Finding]:
        event = context.event
        name = _NAMES.get(event.operation)
        if name is None:
            return []
        if name == "lock":  # it names the holder if the activity model finds the waits unusual
            holder = event.blocker or ""
            return [self.finding(context, name, holder, 1.0, part="detail", cause="performance")]
        return [self.finding(context, name, "", 1.0, cause="server", high_risk=name)]

    @staticmethod
    def describe(finding: Finding) -> Text:
        event = finding.event
        match finding.name:
            case "crash":
                reason = "a server process died, or the server is recovering from an unclean stop"
                return Text("crashed", reason, f"Crash on {event.server}")
            case "promotion":
                reason = "this standby was promoted, and now takes writes"
                return Text("was promoted", reason, f"Failover to {event.server}")
            case "restart":
                action = "started" if event.operation == operations.STARTUP else "shut down"
                return Text(action, f"the server {action}", f"{event.server} {action}")
            case "oversize":
                reason = "a record was too long to read, so what it did is unknown"
                return Text(
                    "logged an oversize record", reason, f"Oversize record on {event.server}"
                )
        tables = f" on {listing(event.tables)}" if event.tables else ""
        holder = f", held by {finding.object}" if finding.object else ""
        waited = span((event.duration_ms or 0) / 1000)
        reason = f"{event.user or 'a session'} waited {waited} or more for a lock{tables}{holder}"
        return Text("has lock waits", reason, f"Lock contention{tables}{holder}")
