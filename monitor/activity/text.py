"""The activity model's findings in words: the actual against the usual, in real units."""

from math import ceil

from monitor.activity.actor import WINDOW
from monitor.activity.columns import COLUMNS, MAXIMA
from monitor.profiles.clock import DAY, HOUR
from monitor.records.finding import Finding, Text
from monitor.text.words import figure, span

_PERIODS = {0.0: "one stretch of activity", WINDOW: "ten minutes", HOUR: "an hour", DAY: "a day"}


def describe(finding: Finding) -> Text:
    column, event = COLUMNS[finding.name], finding.event
    is_time = column.unit == "seconds"
    actual = span(finding.quantity) if is_time else figure(finding.quantity)
    usual = span(finding.usual_quantity) if is_time else figure(ceil(finding.usual_quantity))
    expected = f"usually at most {usual}" if finding.usual else "usually few or none"
    period = _PERIODS.get(finding.seconds or 0.0) or span(finding.seconds or 0.0)
    title = column.title and column.title.format(
        subject=finding.subject, object=finding.object, server=event.server
    )
    match finding.name:
        case "slow_for":
            now, before = span(finding.quantity / 1000), span(finding.usual_quantity / 1000)
            reason = f"has taken about {now} for {period} (usually {before})"
        case "idle" | "overdue":
            reason = f"nothing for {actual} (its longest usual pause is {usual})"
            if finding.subject == "server":
                title = f"The log of {event.server} has gone silent"
        case "persistent":
            reason = f"above its highest usual rate for about {actual}"
        case "short_run":
            reason = f"{actual} statements in its last run (usually at least {usual})"
        case "omitted":
            reason = f"{actual} left out that every earlier run had, such as: {finding.object}"
        case "longest":
            reason = (
                f"one statement took {actual} ({expected if finding.usual else 'usually seconds'})"
            )
        case name if name in MAXIMA:
            reason = f"{actual} {column.unit} ({expected})"
        case "failed_logins" | "strange_logins":
            role = f", the latest as {event.user}" if event.user else ""
            reason = (
                f"{actual} {column.unit} within {period} from {finding.object}{role} ({expected})"
            )
        case _:
            reason = f"{actual} {column.unit} within {period} ({expected})"
    return Text(column.action.format(actual=actual), reason, title)


def unit(finding: Finding) -> str:
    """Of the finding's `actual` and `usual`."""
    unit = COLUMNS[finding.name].unit
    return "ms" if finding.name == "slow_for" else "s" if unit == "seconds" else unit
