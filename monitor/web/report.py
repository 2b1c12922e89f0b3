"""Every view of the status page as one HTML file that needs nothing else."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from monitor.records.alert import Alert, rank
from monitor.records.parse_stats import ParseStats
from monitor.records.summary import ModelSummary
from monitor.web.views import MAX_INCIDENTS, Panel, render, urgency


class Anchors:
    def view(self, name: str, server: str | None = None) -> str:
        return f"#{name}"

    def incident(self, incident_id: str) -> str:
        return f"#incident-{quote(incident_id)}"


def render_report(
    portraits: Sequence[ModelSummary],
    incidents: Sequence[Alert],
    *,
    sources: Sequence[str] = (),
    tallies: Sequence[ParseStats] = (),
    notes: Sequence[str] = (),
) -> str:
    """`incidents` holds the latest view of each, and `notes` what the reader should know."""
    shown = heapq.nlargest(MAX_INCIDENTS, incidents, key=lambda a: (rank(a.severity), a.started))
    shown.sort(key=lambda alert: alert.started, reverse=True)
    of_server = defaultdict(list)
    for alert in shown:
        of_server[alert.server].append(alert)
    severities: dict[str, Counter[str]] = defaultdict(Counter)
    for alert in incidents:
        if not alert.suppressed:
            severities[alert.server][alert.severity] += 1

    panels = [Panel(p, of_server[p.progress.server], len(portraits)) for p in portraits]
    panels.sort(key=lambda panel: (urgency(severities[panel.server]), panel.server))
    return render(
        "report.html",
        links=Anchors(),
        servers=[panel.portrait.progress for panel in panels],
        server=panels[0].server if panels else None,
        severities=severities,
        panels=panels,
        incidents=shown,
        left_out=len(incidents) - len(shown),
        sources=sources,
        tallies=tallies,
        notes=notes,
    )
