"""Postcodes, phone numbers and other codes that are written as bare numbers.

They are compared as categories, since 60601 is no nearer to 60602 than to 94110, and still come back as numbers.
"""

import re
from collections.abc import Callable

import numpy as np

from simsearch.numeric.arrays import Array
from simsearch.tables.values.cells import ColumnType, category_of, is_missing, text_cell

DIGITS = "digits"
"""The spelling of a column of codes such as postcodes, which are compared as categories and come back as numbers."""

DIGIT_CODE_NAMES = re.compile(
    "(zip|post|postal|phone|telephone|tel|fax|mobile)(code|number|no)?|"
    "code|id|number|no|nr|sku|barcode|isbn|issn|ean|upc|gtin|imei|fips"
)
_WHOLE_NUMERAL = re.compile(r"([1-9][0-9]{0,14})(?:\.0)?")  # pandas adds the .0 in a column with gaps
_MIN_CODE = 1000  # no country's postcodes are much shorter, and a count of phones is


def could_be_codes(numbers: Array) -> bool:
    numbers = numbers[~np.isnan(numbers)]
    return len(numbers) > 0 and bool((numbers == np.floor(numbers)).all() and np.median(numbers) >= _MIN_CODE)


def written_value(value: object) -> object:
    """What a cell of a CSV file stands for in such a column."""
    if is_missing(value):
        return None
    numeral = _WHOLE_NUMERAL.fullmatch(str(value))
    return int(numeral[1]) if numeral else value


def string_reader(kind: ColumnType, spelling: object) -> Callable[[object], str | None]:
    """The function from a built-in value to what a category or a text column compares."""
    if spelling == DIGITS:
        return lambda value: category_of(written_value(value))
    return category_of if kind == "category" else text_cell
