"""Alerts that the daemon raises and resolves by itself."""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2s

from msgspec.structs import replace

from monitor.pipeline import Server
from monitor.records.alert import Alert, Evidence
from monitor.sources.source import Gap
from monitor.text.words import utc

GAP = "gap"
GAP_SECONDS = 3600.0  # after which such an alert resolves


def gap_alert(gap: Gap, server: str, now: float) -> Alert:
    time = utc(now)
    return Alert(
        id=blake2s(f"{gap.stream}\n{gap.key}".encode(errors="replace"), digest_size=5).hexdigest(),
        time=time,
        status="open",
        severity="warning",
        title="Part of the log was lost before txmon could read it",
        started=time,
        server=server,
        reasons=(gap.message,),
        evidence=(Evidence(GAP, gap.message),),
        signals=(GAP,),
    )


def overdue_resolutions(
    open_incidents: Iterable[Alert], servers: Mapping[str, Server], now: float
) -> Iterator[Alert]:
    """For gaps, and for incidents that a crash left open without their detector knowing them."""
    for incident in open_incidents:
        server = servers.get(incident.server)
        if any(evidence.aspect == GAP for evidence in incident.evidence):
            present = now
        elif server and not incident.suppressed:
            progress = server.detector.progress()
            if any(progress.open_incidents.values()) or progress.last_time is None:
                continue
            present = progress.last_time + server.quiet
        else:
            continue
        if present > incident.time.timestamp() + GAP_SECONDS:
            yield replace(incident, status="resolved", time=utc(present))
