"""The signals, in the order in which they score, and what each of their findings weighs.

A weight is the score that the finding earns alone, from an account with settled habits. Those of
SQL risks are in `records/risks.py`, and those of the activity model in `activity/columns.py`.
"""

from monitor.signals.access import AccessSignal
from monitor.signals.connection import ConnectionSignal
from monitor.signals.fields import FieldSignal
from monitor.signals.login import LoginSignal
from monitor.signals.risk import RiskSignal
from monitor.signals.server import ServerSignal
from monitor.signals.signal import Signal

SIGNALS: dict[type[Signal], dict[str, float]] = {
    ConnectionSignal: {
        "account": 1.7,
        "dormant": 1.7,
        "network": 3.6,
        "host": 1.6,
        "application": 2.5,
        "database": 2.4,
        "hour": 2.4,
    },
    LoginSignal: {"break_in": 6.0},
    RiskSignal: {},
    AccessSignal: {
        "read": 3.2,
        "call": 2.6,
        "insert": 3.0,
        "update": 3.6,
        "delete": 3.6,
        "first_write": 4.0,
        "schema": 3.6,
        "column": 4.0,
        "stacked": 3.4,
        "extended": 2.2,
        "shape": 1.6,
    },
    FieldSignal: {"label": 3.3, "number": 0.9, "numbers": 2.1},
    ServerSignal: {"crash": 4.0, "promotion": 3.0, "restart": 1.6, "lock": 1.0, "oversize": 3.0},
}
