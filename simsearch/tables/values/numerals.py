"""Parses numbers, with grouping, currencies and either decimal mark."""

import math
import re

LARGEST = 3.4028234663852886e38  # of float32, which the index computes in
EXACT = 2**53  # float64 holds every integer below this
MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
)
POINT = "."
COMMA = ","

# Arrow searches whole columns for these, so they keep to the syntax that it shares with Python.
LEADING_ZERO = r"^0\d+$"
LOOKS_LIKE_CODE = r"^(?:[-+]?0\d+|\+\d{7,}|\d+[eE]\d+)$"  # 02134, +4915100000001, 12E3
ROUNDED_BY_SPREADSHEET = r"^\d(?:[.,]\d{1,5})?E\+(?:1[1-9]|2\d)$"  # what becomes of twelve digits or more

_LONGEST = 400  # characters: float64 ends at 309 digits
_FULL_WIDTH = {0xFEE0 + code: code for code in range(33, 127)}
_TO_ASCII = _FULL_WIDTH | {ord("−"): ord("-")}
_SYMBOL = r"(?:(?:(?:US|AU|CA|NZ|HK|MX|NT)\s?|[ACRS])?[$¢£¥฿₠-₿]|USD|EUR|GBP|CHF)"
_CODES = (
    "aed ars aud bdt bgn brl cad chf clp cny cop czk dkk egp eur gbp hkd huf idr ils inr isk jpy kes krw mxn myr ngn "
    "nok nzd php pkr pln rmb ron rub sar sek sgd thb try twd uah usd vnd zar"
)
_CURRENCY_WORD = rf"(?i:{_CODES.replace(' ', '|')}|(?:kr|rs|rp|fr|руб)\.?|zł|kč|lei|euros?|dollars?|元|円|원)"
_NUMERAL = re.compile(
    rf"""
    (?P<sign>[-+]?) (?P<before>(?:{_CURRENCY_WORD}\s?)?{_SYMBOL}\s?|{_CURRENCY_WORD}[\s.])? (?P<inner_sign>[-+]?)
    (?P<digits>[\d.,][\d.,'’\s]*?) (?P<no_cents>(?<=\d)[.,](?:--?|–))?
    (?:[eE](?P<exponent>[-+]?\d+))?
    (?(before)\s?(?P<scale>(?i:k|m|bn?))?)
    \s? (?:(?P<percent>%)|(?P<after>{_SYMBOL}|{_CURRENCY_WORD}))? (?P<last_sign>-?)
    """,
    re.VERBOSE,
)
_SCALES = {"": 0, "k": 3, "m": 6, "b": 9, "bn": 9}


def _digits_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{group_mark}'’\s]\d{{3}})+"
    in_lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}"
    return re.compile(rf"(?P<whole>\d*|{in_threes}|{in_lakhs})(?:[{decimal_mark}](?P<fraction>\d*))?")


_DIGITS = {POINT: _digits_pattern(POINT, COMMA), COMMA: _digits_pattern(COMMA, POINT)}


def number_parses(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that can read it: "1,234" has two, "1,5" one and "ten" none."""
    text = text.strip()
    if len(text) >= _LONGEST:
        return {}
    text = text.translate(_TO_ASCII)
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(_DIGITS, math.inf)
    if text.startswith("(") and text.endswith(")"):  # as accountants write a loss
        text = "-" + text[1:-1]
    numeral = _NUMERAL.fullmatch(text)
    if numeral is None:
        return {}
    sign = numeral["sign"] + numeral["inner_sign"] + numeral["last_sign"]
    if len(sign) > 1:
        return {}
    exponent = int(numeral["exponent"] or 0) + _SCALES[(numeral["scale"] or "").lower()]
    if numeral["percent"]:
        exponent -= 2
    parses = {}
    for mark, pattern in _DIGITS.items():
        digits = pattern.fullmatch(numeral["digits"] + (numeral["no_cents"] or "")[:1])
        if digits and any(digits.groups()):
            whole = re.sub(r"\D", "", digits["whole"])
            parses[mark] = float(f"{sign}{whole}.{digits['fraction'] or 0}e{exponent}")
    return parses


def unit_of(text: str) -> str:
    """What a numeral has besides its digits, marks and sign: a currency, "%", or nothing."""
    return re.sub(r"[eE][-+]?\d+|[-+−–()\d.,'’\s]", "", text)


def parse_number(text: str) -> float | None:
    """A finite number, or None. Where both marks can read it, the point is the decimal mark: "1,234" is 1234."""
    value = next(iter(number_parses(text).values()), math.inf)
    return value if math.isfinite(value) else None


def loses_digits(text: str) -> bool:
    """Whether reading these digits as a number would lose a leading zero or the last digits."""
    digits = text.removeprefix("-")
    if not digits.isdecimal() or len(digits) < 2:
        return False
    return text[0] == "0" or float(digits) >= EXACT
