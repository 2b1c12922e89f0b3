"""The columns of an activity vector: what is measured, how it is standardised, and its wording.

A column's value is `weight * log2((actual + floor) / (usual + floor))`, or 0 if that is less.
Where a column has a key, such as a shape, the key with the highest value stands for it.
"""

from typing import NamedTuple

from monitor.records.finding import Part


class Column(NamedTuple):
    weight: float
    floor: float  # amounts this small mean nothing, however unusual
    unit: str
    action: str  # completes "the subject ..."
    title: str | None = None  # where the trouble has a name of its own
    cause: str | None = None  # shared with other accounts
    part: Part = "amount"
    people: float = 1.0  # multiplies the value for a person, whose work varies more
    scales_with_traffic: bool = False  # a rise that the account's other statements share is excused
    needs_record: bool = True  # False where nothing is usual until the log shows otherwise


# fmt: off
COLUMNS: dict[str, Column] = {
    # Sums over a window of one account.
    "statements": Column(0.8, 20, "statements", "is far busier than usual", cause="traffic", people=0.7),
    "repeats": Column(1.55, 4, "runs of one statement", "repeats one statement far more than usual", people=0.8, scales_with_traffic=True),
    "persistent": Column(1.2, 600, "seconds", "repeats one statement far more than usual", people=0.7),
    "rows_read": Column(0.7, 2000, "rows read", "reads far more rows than usual", people=0.5, scales_with_traffic=True),
    "rows_written": Column(0.7, 200, "rows written", "writes far more rows than usual", people=0.7, scales_with_traffic=True),
    "connections": Column(1.0, 5, "connections", "opens far more connections than usual", "Connection storm from {subject}", people=0.7, scales_with_traffic=True),
    "job_work": Column(1.4, 0.5, "statements", "did its scheduled work several times over", people=0.7),
    "denied": Column(1.5, 1, "permission errors", "keeps being refused access", "Possible permission probing by {subject}", needs_record=False),
    "broken": Column(1.4, 1, "syntax, name or data errors", "sends SQL that fails", cause="errors", people=0.0),
    "failed": Column(1.0, 3, "failed statements", "has statements that keep failing", cause="errors", people=0.5, scales_with_traffic=True),
    "new_shapes": Column(0.4, 1, "new statements", "runs many new statements", part="detail", people=0.0),
    "new_tables": Column(0.8, 1, "first uses of a table", "uses many tables for the first time", part="action", people=0.7),
    "variants": Column(1.5, 2, "new variants of one query", "sends many variants of one query", "Possible SQL injection through {subject}", people=0.0),
    "off_hours": Column(0.55, 2, "statements outside its usual hours", "is busy at an unusual hour", part="origin", people=0.6),
    "skipped_steps": Column(1.1, 2, "runs without the statement that usually comes first", "leaves out a usual step", people=0.0),
    "slow_statements": Column(1.0, 4, "slow statements", "has far more slow statements than usual", cause="performance"),
    # The most in a window.
    "largest_read": Column(0.6, 50, "rows read by one statement", "read {actual} rows at once", people=0.6),
    "largest_write": Column(0.65, 10, "rows written by one statement", "wrote {actual} rows at once", people=0.8),
    "longest": Column(0.6, 5, "seconds", "ran a statement for {actual}", people=0.6),
    "slow_for": Column(1.25, 120, "seconds", "has a statement that has become slow", "Slow query from {subject}", cause="performance", people=0.5),
    # Falls.
    "idle": Column(1.5, 120, "seconds", "has gone silent", cause="silence"),
    "overdue": Column(2.0, 900, "seconds", "missed its usual run", cause="silence"),
    "short_run": Column(1.0, 2, "statements", "did far less in its run than usual", part="action"),
    "omitted": Column(1.5, 1, "usual statements left out", "left usual statements out of its run", part="action"),
    # The server as a whole.
    "waited": Column(1.0, 30, "seconds lost in stalled statements", "has statements piling up", "Statements are piling up on {server}", cause="performance", needs_record=False),
    "deadlock": Column(1.5, 1, "deadlocks and serialisation failures", "has deadlocks", "Deadlocks on {server}", cause="performance", needs_record=False),
    "timeout": Column(1.4, 1, "timeouts and cancellations", "has statements timing out", "Statements are timing out on {server}", cause="performance", needs_record=False),
    "resources": Column(1.6, 0.5, "errors for lack of disk, memory or connections", "is out of resources", "{server} is out of disk, memory or connections", cause="performance", needs_record=False),
    "read_only": Column(1.4, 1, "writes refused as read-only", "refuses writes", "{server} is refusing writes as read-only", cause="errors", needs_record=False),
    # Failed logins.
    "failed_logins": Column(1.4, 3, "failed logins", "has failed logins", "Repeated failed logins from {object}", cause="logins", needs_record=False),
    "strange_logins": Column(1.3, 2, "failed logins for an unknown role or from an unusual network", "has failed logins", "Repeated failed logins from {object}", cause="logins", needs_record=False),
    "failing_clients": Column(1.5, 3, "unusual addresses that failed to log in as one role", "has failed logins", "Possible password guessing for {object} from many addresses", cause="logins", needs_record=False),
    "failing_roles": Column(1.9, 3, "roles that failed to log in", "has many roles failing to log in", "Possible password spraying on {server}", cause="logins", needs_record=False),
}
# fmt: on
MAXIMA = ("largest_read", "largest_write", "longest")
