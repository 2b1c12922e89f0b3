"""Change streams and mapped records."""

from random import Random

import pytest

from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from monitor.records.analysis import of_operation
from monitor.records.event import Event
from tests.detection.world import MONDAY, in_order, warnings_in


def change(time, transaction, operation, table, *columns):
    fields = {"operation": operation, "tables": (f"public.{table}",), "columns": columns}
    analysis = of_operation(operation, fields["tables"])
    return Event(time, "change", "db", transaction=transaction, analysis=analysis, **fields)


def minute_of_changes():
    for step in range(600):
        time = MONDAY + step / 10
        yield change(time, str(step), "INSERT", "orders")
        yield change(time, str(step), "UPDATE", "stock", "quantity")
        if step % 7 == 0:
            yield change(time + 0.01, f"{step}d", "DELETE", "orders")


def alerts_for(events):
    detector = Detector("db", DetectionSettings())
    return warnings_in(detector.observe(in_order(events)) + detector.finish())


def test_ordinary_changes_say_nothing():
    assert alerts_for(minute_of_changes()) == []


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([change(MONDAY + 55, "x", "DELETE", "orders")] * 2_000, "2,000 rows"),
        ([change(MONDAY + 55, "x", "DELETE", "stock")] * 2_000, "2,000 rows"),
        ([change(MONDAY + 55, "x", "TRUNCATE", "stock")], "had a TRUNCATE"),
        ([change(MONDAY + 55, "x", "UPDATE", "stock", "price")], "price updated"),
    ],
)
def test_an_odd_transaction_is_one_alert_about_its_table(rows, words):
    [alert] = alerts_for([*minute_of_changes(), *rows])
    assert words in alert.title
    assert alert.title.startswith("table ")
    assert (alert.user, alert.tables) == (None, rows[0].tables)


def payment(time, amount, fee, country="FR"):
    fields = {"labels": {"country": country}, "numbers": {"amount": amount, "fee": fee}}
    return Event(time, "statement", "db", user="till", **fields)


def payments():
    random = Random(1)
    for step in range(4_000):
        amount = random.lognormvariate(3, 0.6)
        yield payment(MONDAY + step * 60, amount, amount / 50, random.choice(["FR", "DE"]))


def test_mapped_records_are_quiet_until_a_field_is_odd():
    late = MONDAY + 3_900 * 60 + 1
    assert alerts_for(payments()) == []
    [large] = alerts_for([*payments(), payment(late, 9_000.0, 180.0)])
    assert any("amount is 9,000" in reason for reason in large.reasons)
    [abroad] = alerts_for([*payments(), payment(late, 20.0, 0.4, "ZZ")])
    assert "country is ZZ (usually" in abroad.reasons[0]


@pytest.mark.parametrize("first_hour", [0, 23.9])
def test_the_amounts_of_the_first_days_stay_usual_after_midnight(first_hour):
    random = Random(1)
    times = (MONDAY + first_hour * 3600 + step * 300 for step in range(1_200))
    events = [
        payment(time, min(50, 5 + step) * random.random(), 1.0) for step, time in enumerate(times)
    ]
    detector = Detector("db", DetectionSettings())
    alerts = detector.observe(in_order(events)) + detector.finish()
    assert [alert.reasons for alert in alerts] == []
