import numpy as np
import pytest

from simsearch.tables import parse_date, parse_number


@pytest.mark.parametrize(
    ("text", "value"),
    {
        " -1.5e3 ": -1500, ".5": 0.5, "+7": 7, "1,5": 1.5, "1,234": 1234, "1.234": 1.234, "1.234,5": 1234.5,
        "1 234 567": 1234567, "1'234.5": 1234.5, "12,34,567": 1234567, "$1,200.50": 1200.5, "3,50 €": 3.5,
        "7.1%": 0.071, "(12)": -12, "12-": -12, "−3": -3, "１２.５": 12.5,
        "": None, ".": None, "ten": None, "1,2,3": None, "1_0": None, "inf": None, "nan": None,
        "--1": None, "10²": None,
    }.items(),
)  # fmt: skip
def test_numbers(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize(
    "text",
    ["2024-03-15", "2024/3/15", "15.03.2024", "15/03/2024", "3/15/24", "15-Mar-24", "Friday, March 15th, 2024"],
)
def test_dates(text):
    assert parse_date(text) == np.datetime64("2024-03-15")


@pytest.mark.parametrize("text", ["2024-03-15T13:05:00Z", "3/15/2024 1:05 PM", "2024-03-15 11:35-01:30"])
def test_times_are_utc(text):
    assert parse_date(text) == np.datetime64("2024-03-15T13:05")


@pytest.mark.parametrize("text", ["01/02/2024", "2024-02-30", "1.2.10", "2024", "may"])
def test_ambiguous_and_impossible_dates(text):
    assert parse_date(text) is None
