"""Numbers as people write them."""

import math
import re

LARGEST = 3.4028234663852886e38  # of float32, which the index computes in
EXACT = 2**53  # float64 holds every integer below this
MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
)
CODE = r"^0\d+$"

_ASCII = {0xFEE0 + code: code for code in range(33, 127)} | {ord("−"): ord("-")}  # full-width forms, and the minus
_CURRENCY = r"(?:(?:US|R)?[$€£¥₹₩₽]|USD|EUR|GBP|CHF)"
_DRESSED = re.compile(
    rf"([-+]?)(?:{_CURRENCY}\s?)?([-+]?)([\d.,][\d.,'’\s]*?)([eE][-+]?\d+)?\s?(?:(%)|{_CURRENCY})?(-?)"
)
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{other}'’\s]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](\d*))?")
    for mark, other in (".,", ",.")
}


def number_readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that can read it: "1,234" has two, "1,5" one and "ten" none."""
    text = text.strip().translate(_ASCII)
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(_DIGITS, math.inf)
    if text.startswith("(") and text.endswith(")"):  # as accountants write a loss
        text = "-" + text[1:-1]
    dressed = _DRESSED.fullmatch(text) if len(text) < 400 else None
    if dressed is None:
        return {}
    before, after, digits, exponent, percent, trailing = dressed.groups("")
    sign = before + after + trailing
    readings = {}
    for mark, pattern in _DIGITS.items():
        if len(sign) < 2 and (found := pattern.fullmatch(digits)) and any(found.groups()):
            whole = re.sub(r"\D", "", found[1])
            readings[mark] = float(f"{sign}{whole}.{found[2] or 0}e{int(exponent[1:] or 0) - 2 * len(percent)}")
    return readings


def parse_number(text: str) -> float | None:
    """A finite number, or None. Where both marks can read it, the point is the decimal mark: "1,234" is 1234."""
    value = next(iter(number_readings(text).values()), math.inf)
    return value if math.isfinite(value) else None


def is_code(text: str) -> bool:
    """Whether reading these digits as a number would lose a leading zero or the last digits."""
    digits = text.removeprefix("-")
    return digits.isdecimal() and len(digits) > 1 and (text[0] == "0" or float(digits) >= EXACT)
