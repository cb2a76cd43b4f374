"""Dates as people write them."""

import contextlib
import datetime as dt
import re
from typing import NamedTuple

import numpy as np

DAY_FIRST = "day first"
MONTH_FIRST = "month first"

_LONGEST = 60  # characters
_LAST_SHORT_YEAR_OF_THIS_CENTURY = 68  # as POSIX has it
_NAMES = "january february march april may june july august september october november december"
_NAME_LENGTHS = (3, 4, 9)  # "sep", "sept" and "september"
_MONTHS = {name[:length]: number for number, name in enumerate(_NAMES.split(), 1) for length in _NAME_LENGTHS}
_DATE = re.compile(
    r"""
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?[ ])?
    (?P<first>\d{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? (?P<separator>[-/. ]|\.[ ])
    (?P<second>\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? (?:[-/. ]|[.,][ ])
    (?P<third>\d{1,4})
    (?:
        (?:t|,?[ ]|[ ]at[ ])
        (?P<hour>\d{1,2}) : (?P<minute>\d\d) (?::(?P<seconds>\d\d(?:[.,]\d+)?))?
        [ ]? (?P<half>[ap]m)? [ ]? (?:z|utc|gmt)?
        (?:(?P<zone_sign>[-+]) (?P<zone_hours>\d\d) :? (?P<zone_minutes>\d\d)?)?
    )?
    """,
    re.VERBOSE,
)


class _Day(NamedTuple):
    year: str
    month: str
    day: str


def date_readings(text: str) -> dict[str, np.datetime64]:
    """The UTC moment that `text` names under each order that can read it: "01/02/2024" has two different ones."""
    found = _match(text)
    if found is None:
        return {}
    readings: dict[str, np.datetime64] = {}
    for order, day in _orders(found["first"], found["separator"], found["second"], found["third"]).items():
        with contextlib.suppress(ValueError, OverflowError):  # there is no such day or time
            readings[order] = np.datetime64(_moment(day, found), "ms")
    return readings


def parse_date(text: str) -> np.datetime64 | None:
    """A date, or None when `text` is none or could be either of two, as "01/02/2024" could."""
    moments = set(date_readings(text).values())
    if len(moments) == 1:
        return moments.pop()
    return None


def zone_of(text: str) -> np.timedelta64:
    """How far ahead of UTC the clock in a date is."""
    found = _match(text)
    return np.timedelta64(dt.timedelta() if found is None else _zone(found), "ms")


def has_short_year(text: str) -> bool:
    """Whether it is a date such as 24-03-15, in which the year's place and its century have to be guessed."""
    found = _match(text)
    if found is None:
        return False
    return not any(part.isdigit() and len(part) == 4 for part in found.group("first", "third"))


def seem_year_first(texts: list[str]) -> bool:
    """Whether dates such as 24-03-15 could all end in the day, and vary more there than at the start, as days do."""
    parts = [found.group("first", "third") for found in map(_match, texts) if found]
    if not all(re.fullmatch(r"\d\d (0[1-9]|[12]\d|3[01])", f"{first} {third}") for first, third in parts):
        return False
    return 2 * len({first for first, _ in parts}) < len({third for _, third in parts})


def _match(text: str) -> re.Match[str] | None:
    if len(text) >= _LONGEST:
        return None
    return _DATE.fullmatch(" ".join(text.lower().split()))


def _orders(first: str, separator: str, second: str, third: str) -> dict[str, _Day]:
    """The day that three parts stand for under each order."""
    if first.isalpha():
        day = _Day(year=third, month=first, day=second)
    elif separator == " " and second.isdigit():
        return {}
    elif len(first) == 4:
        day = _Day(year=first, month=second, day=third)
    elif second.isalpha():
        day = _Day(year=third, month=second, day=first)
    elif "." in separator:  # points are used with the day first
        if len(third) < 4 and len(first + second) < 4:  # "1.2.10" is more likely a version
            return {}
        day = _Day(year=third, month=second, day=first)
    else:
        return {
            DAY_FIRST: _Day(year=third, month=second, day=first),
            MONTH_FIRST: _Day(year=third, month=first, day=second),
        }
    return {DAY_FIRST: day, MONTH_FIRST: day}


def _moment(day: _Day, time: re.Match[str]) -> dt.datetime:
    hour = int(time["hour"] or 0)
    if time["half"]:
        hour %= 12
    if time["half"] == "pm":
        hour += 12
    month = int(_MONTHS.get(day.month, day.month))
    start = dt.datetime(_year(day.year), month, int(day.day), hour, int(time["minute"] or 0))
    seconds = dt.timedelta(seconds=float((time["seconds"] or "0").replace(",", ".")))
    return start + seconds - _zone(time)


def _zone(time: re.Match[str]) -> dt.timedelta:
    zone = dt.timedelta(hours=int(time["zone_hours"] or 0), minutes=int(time["zone_minutes"] or 0))
    return -zone if time["zone_sign"] == "-" else zone


def _year(digits: str) -> int:
    if len(digits) == 4:
        return int(digits)
    if len(digits) != 2:
        raise ValueError(digits)
    century = 2000 if int(digits) <= _LAST_SHORT_YEAR_OF_THIS_CENTURY else 1900
    return century + int(digits)
