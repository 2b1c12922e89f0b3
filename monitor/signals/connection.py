"""Who connected, from where, with what and when."""

from collections.abc import Iterator

from monitor.profiles.clock import DAY, HOUR, WEEK, hour_of, on_schedule
from monitor.profiles.names import MAX_NAME, application_name, networks_of
from monitor.records.finding import Finding, Text
from monitor.signals.networks import learn_pool, remoteness
from monitor.signals.signal import KNOWN_TO_PEERS, ScoringContext, Signal, usually
from monitor.text.words import span

DORMANT_AFTER = 5 * DAY
CONSOLE = 1.3
# An application's credentials in one of these are in a person's hands.
_CONSOLES = ("psql", "pg_dump", "pgadmin", "pgcli", "mysqldump", "dbeaver", "datagrip", "tableplus")


class ConnectionSignal(Signal):
    name = "connection"
    kinds = ("statement", "login", "change")
    per_connection = True

    def score(self, context: ScoringContext) -> list[Finding]:
        findings = [*self._addresses(context), *self._names(context)]
        # In a log of slow statements, who is missing and when says only that they were quick.
        if not context.profiles.slow_log_only:
            findings += [*self._arrival(context), *self._hour(context)]
        return findings

    def learn(self, context: ScoringContext) -> None:
        event, account, profiles = context.event, context.account, context.profiles
        for address in filter(None, (event.client, event.pooler)):
            subnet, wider = networks_of(address)
            account.learn("host", address[:MAX_NAME], context.clock)
            profiles.learn(account, "network", subnet)
            profiles.learn(account, "wider network", wider)
            if account.repetitiveness > 0.5:
                learn_pool(context, subnet, wider)
        for kind, value in _names_of(context):
            profiles.learn(account, kind, value)
        profiles.everyone.learn("account", account.name, context.clock)
        account.learn("hour", str(hour_of(context.clock.now)), context.clock)

    def _addresses(self, context: ScoringContext) -> Iterator[Finding]:
        event, account = context.event, context.account
        for address in filter(None, (event.client, event.pooler)):
            subnet, wider = networks_of(address)
            if context.is_new("network", subnet):
                if not (share := remoteness(context, subnet, wider) * _settledness(context)):
                    continue
                is_in_house = context.profiles.everyone.has_habit(
                    "wider network", wider, context.clock
                )
                yield self.finding(
                    context,
                    "network",
                    subnet,
                    share,
                    part="origin",
                    actual=address,
                    usual=context.usual("network", subnet),
                    cause=None if is_in_house else f"network {wider}",
                    high_risk=f"network {wider}",
                    learned="at_once" if account.is_person else "when_routine",
                )
            elif share := context.surprise("host", address[:MAX_NAME]) * account.is_application:
                usual = context.usual("host", address)
                yield self.finding(
                    context, "host", address[:MAX_NAME], share, part="detail", usual=usual
                )

    def _names(self, context: ScoringContext) -> Iterator[Finding]:
        for kind, value in _names_of(context):
            if context.account.is_newcomer(context.clock):
                return  # that it is new says as much
            if share := context.surprise(kind, value) * _settledness(context):
                is_console = kind == "application" and value.lower().startswith(_CONSOLES)
                if is_console and context.account.is_application:
                    share *= CONSOLE
                usual = context.usual(kind, value)
                yield self.finding(context, kind, value, share, part="origin", usual=usual)

    def _arrival(self, context: ScoringContext) -> Iterator[Finding]:
        account, clock = context.account, context.clock
        absence = clock.age - account.last_visit
        if clock.age - account.born < clock.visit_gap:
            share = context.profiles.everyone.stability("account", clock) ** 0.5
            share *= min(1.0, clock.age / DAY)  # until each has had its turn, all are new
            yield self.finding(context, "account", "", share, part="origin", actual=clock.age)
        elif (
            clock.trusts_hours
            and absence > max(DORMANT_AFTER, 3 * account.longest_absence)
            and not on_schedule(account.last_visit, clock.age, 2 * HOUR)
        ):
            yield self.finding(context, "dormant", "", 1.0, part="origin", actual=absence)

    def _hour(self, context: ScoringContext) -> Iterator[Finding]:
        if (distance := _hours_from_usual(context)) >= 2:
            account, hour = context.account, hour_of(context.clock.now)
            share = min(1.0, distance / 4) * account.stability("hour", context.clock)
            if context.peers_with_habit("hour", str(hour)):
                share *= KNOWN_TO_PEERS
            share *= min(1.0, context.clock.age / WEEK)  # weekly jobs have yet to show their hours
            yield self.finding(context, "hour", f"{hour:02}", share, part="origin", actual=distance)

    @staticmethod
    def describe(finding: Finding) -> Text:
        value, actual = finding.object, finding.actual
        match finding.name:
            case "account":
                return Text("is new", f"not seen in the {span(finding.quantity)} of log before")
            case "dormant":
                return Text("is active again", f"idle for {span(finding.quantity)} before this")
            case "network":
                return Text("connected from a new network", f"from {actual}{usually(finding)}")
            case "host":
                return Text("connected from a new host", f"from {value}{usually(finding)}")
            case "application":
                return Text("used a new program", f"with {value}{usually(finding)}")
            case "database":
                return Text("used a new database", f"in database {value}{usually(finding)}")
        reason = f"active after {value}:00 UTC, {actual:.0f} hours from any of its usual hours"
        return Text("is active at an unusual hour", reason)


def _settledness(context: ScoringContext) -> float:
    """An application's place is fixed from its first minute. People show theirs over days."""
    return 1.0 if context.account.is_application else context.profiles.maturity


def _hours_from_usual(context: ScoringContext) -> int:
    """How far this hour of the day is from any at which the account was active before today."""
    account, clock = context.account, context.clock
    if clock.age - account.born < 2 * DAY or not clock.trusts_hours or "hour" not in account.known:
        return 0
    hour, hours = hour_of(clock.now), account.known["hour"].values
    for distance in range(13):
        for near in (hour - distance, hour + distance):
            if (seen := hours.get(str(near % 24))) and clock.age - seen.first > 12 * HOUR:
                return distance
    return 0


def _names_of(context: ScoringContext) -> Iterator[tuple[str, str]]:
    if application := context.event.application:
        yield "application", application_name(application)
    if database := context.event.database:
        yield "database", database[:MAX_NAME]
