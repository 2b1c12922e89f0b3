"""An alert as an OCSF Detection Finding: https://schema.ocsf.io/1.3.0/classes/detection_finding"""

from datetime import datetime
from importlib.metadata import version
from ipaddress import ip_address
from typing import Any

from monitor.records.alert import Alert
from monitor.records.risks import RISKS

OCSF_VERSION = "1.3.0"
CLASS_UID = 2004
PRODUCT = {"name": "txmon", "vendor_name": "txmon", "version": version("txmon")}
SEVERITIES = {"info": (1, "Informational"), "warning": (3, "Medium"), "critical": (5, "Critical")}
SIGNAL_TECHNIQUES = {"login": "T1110", "connection": "T1078"}  # Brute Force, Valid Accounts
MAX_IP_LENGTH = 40  # the schema's limit, which an address with a zone can exceed


def detection_finding(alert: Alert) -> dict[str, Any]:
    (activity_id, activity), (status_id, status) = _activity_and_status(alert)
    severity_id, severity = SEVERITIES[alert.severity]
    return _present(
        category_uid=2,
        category_name="Findings",
        class_uid=CLASS_UID,
        class_name="Detection Finding",
        activity_id=activity_id,
        activity_name=activity,
        type_uid=CLASS_UID * 100 + activity_id,
        type_name=f"Detection Finding: {activity}",
        severity_id=severity_id,
        severity=severity,
        status_id=status_id,
        status=status,
        status_detail=alert.suppressed,
        time=_milliseconds(alert.time),
        count=alert.count,
        message=alert.title,
        metadata={"version": OCSF_VERSION, "product": PRODUCT, "uid": alert.notification_id},
        finding_info=_finding_info(alert),
        evidences=[_evidence(alert)],
        resources=[
            {"type": "Database Server", "name": alert.server},
            *({"type": "Table", "name": table} for table in alert.tables),
        ],
        unmapped=_present(score=alert.score, risks=alert.risks, users=alert.users),
    )


def _activity_and_status(alert: Alert) -> tuple[tuple[int, str], tuple[int, str]]:
    if alert.status == "resolved":
        return (3, "Close"), (4, "Resolved")
    activity = (2, "Update") if alert.status == "escalated" or alert.step else (1, "Create")
    return activity, (3, "Suppressed") if alert.suppressed else (1, "New")


def _finding_info(alert: Alert) -> dict[str, Any]:
    type_id, kind = (1, "Rule") if alert.policy else (2, "Behavioral")
    analytic = alert.policy or next(iter(alert.signals), None)
    return _present(
        uid=alert.id,
        title=alert.title,
        desc="\n".join(alert.reasons),
        types=alert.signals,
        analytic=analytic and {"name": analytic, "type_id": type_id, "type": kind},
        attacks=_attacks(alert),
        first_seen_time=_milliseconds(alert.started),
        last_seen_time=alert.last_seen and _milliseconds(alert.last_seen),
        src_url=alert.url,
    )


def _attacks(alert: Alert) -> list[dict[str, Any]]:
    """MITRE ATT&CK. A sub-technique's id is its technique's, a dot and a number."""
    uids = [RISKS[risk].technique for risk in alert.risks if risk in RISKS]
    uids += map(SIGNAL_TECHNIQUES.get, alert.signals)
    return [
        _present(
            technique={"uid": uid.partition(".")[0]}, sub_technique="." in uid and {"uid": uid}
        )
        for uid in dict.fromkeys(filter(None, uids))
    ]


def _evidence(alert: Alert) -> dict[str, Any]:
    return _present(
        actor=_present(
            user=_present(name=alert.user),
            session=_present(uid=alert.session),
            app_name=alert.application,
        ),
        src_endpoint=alert.client and {"ip" if _is_ip(alert.client) else "name": alert.client},
        dst_endpoint={"name": alert.server},
        database=alert.database and {"name": alert.database, "type_id": 1, "type": "Relational"},
        data=_present(
            statements=alert.statements or (alert.shape and [alert.shape]),
            evidence=alert.evidence,
            measures=alert.measures,
        ),
    )


def _is_ip(client: str) -> bool:
    try:
        ip_address(client)
    except ValueError:
        return False
    return len(client) <= MAX_IP_LENGTH


def _milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def _present(**attributes: Any) -> dict[str, Any]:
    """OCSF has no nulls, and most of its objects may not be empty."""
    return {name: value for name, value in attributes.items() if value}
