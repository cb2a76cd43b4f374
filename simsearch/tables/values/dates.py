"""Parses dates and times in their common formats."""

import contextlib
import datetime as dt
import re

import numpy as np

DAY_FIRST = "day first"
MONTH_FIRST = "month first"

_LONGEST = 60  # characters
_PIVOT_YEAR = 69  # as in POSIX: 68 is 2068, and 69 is 1969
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


def date_parses(text: str) -> dict[str, np.datetime64]:
    """The UTC timestamp that `text` names under each order that can read it: "01/02/2024" has two different ones."""
    found = _match(text)
    if found is None:
        return {}
    parses: dict[str, np.datetime64] = {}
    for convention, order in _orders(found).items():
        with contextlib.suppress(ValueError, OverflowError):  # there is no such day or time
            parses[convention] = np.datetime64(_timestamp(found, order), "ms")
    return parses


def parse_date(text: str) -> np.datetime64 | None:
    """A date, or None when `text` is none or could be either of two, as "01/02/2024" could."""
    timestamps = set(date_parses(text).values())
    return timestamps.pop() if len(timestamps) == 1 else None


def zone_of(text: str) -> np.timedelta64:
    """How far ahead of UTC the clock in a date is."""
    found = _match(text)
    return np.timedelta64(dt.timedelta() if found is None else _zone(found), "ms")


def has_short_year(text: str) -> bool:
    """Whether it is a date such as 24-03-15, in which the year's place and its century have to be guessed."""
    found = _match(text)
    return found is not None and not any(part.isdigit() and len(part) == 4 for part in found.group("first", "third"))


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


def _orders(found: re.Match[str]) -> dict[str, str]:
    """Under each convention, the order of the date's three parts, such as "dmy"."""
    first, separator, second, third = found.group("first", "separator", "second", "third")
    if first.isalpha():
        order = "mdy"
    elif separator == " " and second.isdigit():
        return {}
    elif len(first) == 4:
        order = "ymd"
    elif "." in separator and second.isdigit() and len(third) < 4 and len(first + second) < 4:
        return {}  # "1.2.10" is more likely a version
    elif "." in separator or second.isalpha():  # points are used with the day first
        order = "dmy"
    else:
        return {DAY_FIRST: "dmy", MONTH_FIRST: "mdy"}
    return {DAY_FIRST: order, MONTH_FIRST: order}


def _timestamp(found: re.Match[str], order: str) -> dt.datetime:
    parts = dict(zip(order, found.group("first", "second", "third"), strict=True))
    if len(parts["y"]) not in (2, 4):
        raise ValueError(parts["y"])
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 2000 if year < _PIVOT_YEAR else 1900
    month = int(_MONTHS.get(parts["m"], parts["m"]))
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    start = dt.datetime(year, month, int(parts["d"]), hour, int(found["minute"] or 0))
    seconds = dt.timedelta(seconds=float((found["seconds"] or "0").replace(",", ".")))
    return start + seconds - _zone(found)


def _zone(time: re.Match[str]) -> dt.timedelta:
    zone = dt.timedelta(hours=int(time["zone_hours"] or 0), minutes=int(time["zone_minutes"] or 0))
    return -zone if time["zone_sign"] == "-" else zone
