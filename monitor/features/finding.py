"""One surprising thing about an event, and how several add up to a point in the grid."""

from collections.abc import Iterable, Sequence
from math import hypot, sqrt
from typing import Literal

from msgspec import Struct

from monitor.records.alert import Evidence

# Every score is on one scale. A finding's strength is the score that it would earn alone.
FAINT = 1.0
INFO = 1.4
WARNING = 3.0
CRITICAL = 5.0

CONTEXT = ("account", "network", "application", "hour")
CONDUCT = ("shape", "table", "effect", "field", "rows", "duration", "rate", "error")
APART = ("host", "login", "silence")
DIMENSIONS = CONTEXT + CONDUCT + APART

# Ordinary change looks like this, so by themselves these are never more than a note.
MILD = ("shape", "host")
# Distinct findings of one aspect add up as a p-norm; of the rest, only the strongest counts.
_POWERS = {"error": 2.0, "field": 2.0, "effect": 3.0, "table": 3.0, "rows": 3.0}
_MAX_GAIN = {"error": 2.5}

PERFORMANCE = ("performance",)  # slowness has shared causes, so it makes one incident
SILENCE = ("silence",)  # and so do accounts that stop together

Vector = tuple[float, ...]
# How long the quarantine keeps a finding out of the baseline, from the most lenient.
Retention = Literal[
    "passing",  # not at all: it is told once and learned
    "founding",  # until it has come back twice; for people's and jobs' first week
    "usual",  # if it alerts, until it keeps a schedule or is in steady use
    "probation",  # the same, and for a while even if it was only worth a note
    "strict",  # until it is accepted
]


class Finding(Struct, array_like=True, gc=False):
    aspect: str  # one of DIMENSIONS
    subject: str  # the account, or whatever else it is about
    matter: str  # what is new, or what is measured
    strength: float
    headline: str  # completes "the subject ..."
    reason: str
    evidence: Evidence
    amount: float | None = None  # of a measured matter
    causes: tuple[str, ...] = ()  # findings that name the same cause make one incident
    lessons: tuple[tuple[str, str], ...] = ()  # (repertoire, value): learning these would hide it
    retention: Retention = "usual"
    deed: str | None = None  # the kind of grave act that it is, if it is one

    @property
    def lasting(self) -> bool:
        """Whether it is to be kept out of the baseline if it takes part in an alert."""
        return self.strength >= INFO and self.retention != "passing" and self.aspect not in MILD

    @property
    def key(self) -> str:
        """Names the behaviour for quarantine and acceptance, in words an operator can read."""
        return f"{self.subject}: {self.matter}"


def tempered(strength: float) -> float:
    """For amounts, which know no bound: past a clear warning, more counts for much less."""
    return min(strength, 4 + (strength - 4) / 4)


def vector_of(findings: Iterable[Finding]) -> Vector:
    strengths: dict[str, list[float]] = {}
    for finding in findings:
        strengths.setdefault(finding.aspect, []).append(finding.strength)
    vector = [0.0] * len(DIMENSIONS)
    for aspect, alike in strengths.items():
        vector[DIMENSIONS.index(aspect)] = _together(aspect, alike)
    return tuple(vector)


def magnitude(vector: Sequence[float]) -> float:
    """The vector's length, and more when strange conduct comes in a strange context."""
    context = hypot(*vector[: len(CONTEXT)])
    conduct = hypot(*vector[len(CONTEXT) : -len(APART)])
    return max(sqrt(context**2 + conduct**2 + context * conduct), *vector[-len(APART) :])


def _together(aspect: str, strengths: list[float]) -> float:
    strongest, power = max(strengths), _POWERS.get(aspect)
    if power is None:
        return strongest
    total: float = sum([strength**power for strength in strengths]) ** (1 / power)
    return min(total, strongest * _MAX_GAIN.get(aspect, 1.6))
