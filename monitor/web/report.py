"""The overview, the incidents and the accounts as one HTML file that needs nothing else."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

from monitor.policies.overrides import Acceptance, Override
from monitor.records.alert import Alert
from monitor.records.parse_stats import ParseStats
from monitor.records.summary import ModelSummary
from monitor.web.rendering import (
    MAX_INCIDENTS,
    Panel,
    count_by_server,
    render,
    worst_first,
    worst_servers_first,
)


@dataclass(frozen=True)
class ReportLinks:
    incident_ids: Collection[str]

    def view(self, name: str, /, **query: object) -> str:
        return f"?{urlencode(query)}#{name}" if query else f"#{name}"

    def incident(self, incident_id: str) -> str:
        return f"#incident-{quote(incident_id)}"

    def mentioned(self, word: str) -> str | None:
        return self.incident(word) if word in self.incident_ids else None


def render_report(
    summaries: Sequence[ModelSummary],
    incidents: Sequence[Alert],
    *,
    sources: Sequence[str] = (),
    stats: Sequence[ParseStats] = (),
    notes: Sequence[str] = (),
    state: Path | None = None,
    overrides: Sequence[Override] = (),
) -> str:
    """`incidents` holds the latest view of each. Only with a `state` can they be accepted."""
    shown = sorted(worst_first(incidents)[:MAX_INCIDENTS], key=lambda it: it.started, reverse=True)
    of_server = defaultdict(list)
    for alert in shown:
        of_server[alert.server].append(alert)
    counts = count_by_server(incidents)
    by_name = {summary.progress.server: summary for summary in summaries}
    servers = worst_servers_first((summary.progress for summary in summaries), counts)
    return render(
        "report.html",
        links=ReportLinks({alert.id for alert in shown}),
        servers=servers,
        server=servers[0].server if servers else None,
        counts=counts,
        panels=[Panel(by_name[it.server], of_server[it.server], len(servers)) for it in servers],
        incidents=shown,
        left_out=len(incidents) - len(shown),
        accepted={it.id: it for it in overrides if isinstance(it, Acceptance)},
        state=state and shlex.quote(str(state.absolute())),
        sources=sources,
        stats=stats,
        notes=notes,
    )
