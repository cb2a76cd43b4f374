"""Dates as people write them."""

import contextlib
import datetime as dt
import re

import numpy as np

DAY_FIRST, MONTH_FIRST = "day first", "month first"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: number for number, name in enumerate(_NAMES.split(), 1) for size in (3, 4, 9)}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]|\. )(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. ]|[.,] )(\d{1,4})"
    r"(?:(?:t|,? | at )(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?)?"
)


def date_readings(text: str) -> dict[str, np.datetime64]:
    """The UTC moment that `text` names under each order that can read it: "01/02/2024" has two different ones."""
    found = _DATE.fullmatch(" ".join(text.lower().split())) if len(text) < 60 else None
    if found is None:
        return {}
    first, separator, second, third, hour, minute, seconds, half, sign, zone_hours, zone_minutes = found.groups("")
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    zone = dt.timedelta(hours=int(sign + zone_hours or 0), minutes=int(sign + (zone_minutes or "0")))
    readings: dict[str, np.datetime64] = {}
    for order, (year, month, day) in _orders(first, separator, second, third).items():
        if len(year) in (2, 4):
            with contextlib.suppress(ValueError, OverflowError):
                century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000  # as POSIX has it
                start = dt.datetime(
                    century + int(year), int(_MONTHS.get(month, month)), int(day), hours, int(minute or 0)
                )
                moment = start + dt.timedelta(seconds=float(seconds.replace(",", ".") or 0)) - zone
                readings[order] = np.datetime64(moment, "ms")
    return readings


def _orders(first: str, separator: str, second: str, third: str) -> dict[str, tuple[str, str, str]]:
    """The (year, month, day) that three parts stand for under each order."""
    if first.isalpha():
        parts = (third, first, second)
    elif separator == " " and second.isdigit():
        return {}
    elif len(first) == 4:
        parts = (first, second, third)
    elif second.isalpha():
        parts = (third, second, first)
    elif "." in separator:  # points are used with the day first; "1.2.10" is more likely a version
        if len(third) < 4 and len(first + second) < 4:
            return {}
        parts = (third, second, first)
    else:
        return {DAY_FIRST: (third, second, first), MONTH_FIRST: (third, first, second)}
    return {DAY_FIRST: parts, MONTH_FIRST: parts}


def parse_date(text: str) -> np.datetime64 | None:
    """A date, or None when `text` is none or could be either of two, as "01/02/2024" could."""
    moments = set(date_readings(text).values())
    return moments.pop() if len(moments) == 1 else None
