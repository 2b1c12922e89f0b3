"""Numbers and times in the spellings that exports use."""

import random

import pytest

from monitor.spreadsheet.cells import parse_quantity
from monitor.spreadsheet.times import hour_of_day


@pytest.mark.parametrize(
    ("group", "mark"), [("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), ("\u202f", ",")]
)
def test_any_number_survives_any_spelling(group, mark):
    rng = random.Random(0)
    for _ in range(300):
        number = round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 12), 2)
        cell = f"{number:,.2f}".translate({ord(","): group, ord("."): mark})
        assert parse_quantity(cell, mark) == (number, "")


@pytest.mark.parametrize(
    ("cell", "reading"),
    [
        ("($1,200.50)", (-1200.5, "$")),
        ("\u22123E2", (-300, "")),
        ("12,34,567", (1234567, "")),
        ("40 MB/s", (40, "mb/s")),
        ("1,5", None),
        ("10.0.0.1", None),
        ("web1", None),
    ],
)
def test_quantities(cell, reading):
    assert parse_quantity(cell) == reading


@pytest.mark.parametrize(
    ("cell", "hour"),
    [
        ("2024-03-01T13:30:00Z", 13.5),
        ("3/1/2024 1:30 PM", 13.5),
        ("Fri, 01 Mar 2024 12:30:00 am", 0.5),
        ("00:00:00.36", 0.0001),
        ("2024-03-01", None),
        ("10.0.0.1:54", None),
    ],
)
def test_times_of_day(cell, hour):
    assert hour_of_day(cell) == pytest.approx(hour)
