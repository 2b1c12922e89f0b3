"""Scores as table cells, and the alerts behind them."""

from benchmarks.scoring import Score
from monitor.records.alert import Alert

HEADINGS = ("Caught", "Noise a day", "Excused", "Notes a day", "While learning", "Median delay")


def cells(score: Score) -> tuple[object, ...]:
    delay = score.median_delay
    return (
        f"{len(score.delays)} of {len(score.labels.incidents)}",
        f"{score.noise_a_day:.2f}",
        len(score.excused),
        f"{score.notes_a_day:.1f}",
        len(score.while_learning),
        "-" if delay is None else f"{delay:.0f} s",
    )


def print_misses(name: str, score: Score) -> None:
    if score.missed:
        print(f"- Missed on {name}: {', '.join(label.kind for label in score.missed)}.")


def print_details(name: str, score: Score) -> None:
    print(f"\n{name}")
    for label in score.missed:
        print(f"  missed    {label.windows[0][0]:%a %d %H:%M:%S} {label.kind}: {label.description}")
    kinds = {
        "noise": score.noise,
        "excused": score.excused.values(),
        "learning": score.while_learning,
        "note": score.notes,
    }
    for kind, alerts in kinds.items():
        for alert in alerts:
            print(f"  {kind:9} {_line(alert)}")


def _line(alert: Alert) -> str:
    reasons = "; ".join(alert.reasons)
    return f"{alert.time:%a %d %H:%M:%S} {alert.severity} {alert.title} [{reasons:.300}]"
