"""The scope of `txmon accept`: readable phrases, each naming one behaviour of one subject."""

from collections.abc import Iterable
from math import inf

from monitor.records.finding import Finding, key_of
from monitor.text.words import round_up

_LIMIT = ", up to "


def phrase_of(finding: Finding) -> str:
    """An amount is accepted with some room to grow, and no more."""
    if not finding.amount:
        return finding.key
    return f"{finding.key}{_LIMIT}{round_up(max(2 * finding.amount, 1)):,.0f}"


class Accepted:
    """What is accepted stays in quarantine, so withdrawing an acceptance undoes it."""

    def __init__(self, phrases: Iterable[str] = ()) -> None:
        self.limits: dict[str, float] = {}
        for phrase in phrases:
            self.limits[phrase] = inf
            key, _, limit = phrase.rpartition(_LIMIT)
            if key and limit.replace(",", "").isdecimal():
                self.limits[key] = max(self.limits.get(key, 0.0), float(limit.replace(",", "")))

    def covers(self, finding: Finding) -> bool:
        if not self.limits:
            return False
        # Format 1 named some behaviours more broadly: for any object, or in any schema.
        objects = finding.object, "*", f"*.{finding.object.rpartition('.')[2]}"
        keys = (key_of(finding.subject, finding.name, object) for object in objects)
        return (finding.amount or 0.0) <= max(self.limits.get(key, -1.0) for key in keys)
