"""Which columns are compared when the user does not say: all but those that would only add noise."""

import re
from collections.abc import Collection
from itertools import islice

import numpy as np

from simsearch.errors import SimsearchError, listed, option
from simsearch.progress import note
from simsearch.tables.schema.digits import DIGIT_CODE_NAMES
from simsearch.tables.schema.inference import SAMPLE_CELLS, infer, is_fraction, is_named, name_words
from simsearch.tables.sheet import Sheet, match, printable
from simsearch.tables.values.cells import RawColumn, shown, text_of
from simsearch.tables.values.numerals import ROUNDED_BY_SPREADSHEET, parse_number

_ID_WORDS = re.compile("id|key|index|idx|uuid|guid|unnamed|[eopsu]id|rownames?")
_ENDS_IN_ID = re.compile(r"\w{3,}id")  # userid, but also liquid, so the cells must decide
# These name one thing the world over, so they are what two catalogues have in common.
_CATALOGUE_WORDS = re.compile("isbn|issn|ean|upc|gtin|asin|doi")
_COUNTER_WORDS = re.compile("row|rownum|rownumber|no|nr|sno|serial")
_PHRASE = re.compile(r"[^\W\d_]{2}[,;:|&/]?\s+[^\W\d_]{2}")
_HASH = re.compile(r"(?=.*[a-f])[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{4,108}", re.IGNORECASE)
_URL = r"(?:[a-z][a-z0-9+.-]{1,20}://|www\.)\S+"
_URN = r"[a-z]+:[a-z]+:\S+"
_MEDIA_FILE = r"[^\n]{1,260}\.(?:jpe?g|png|gif|webp|bmp|tiff?|avif|svg|wav|mp[34]|flac|ogg|avi|mov|pdf|npy|dcm)"
_PATH = r"(?:[a-z]:|[~.\w-]{0,60})[/\\][^\n]{0,260}\.[a-z][a-z0-9]{0,4}|(?:/[\w.~-]+){2,}/?"
_URL_OR_PATH = re.compile(f"{_URL}|{_URN}|{_MEDIA_FILE}|{_PATH}", re.IGNORECASE)

_NEARLY_ALL = 0.9  # real tables have a few repeated and broken links
_MIN_COUNTED_ROWS = 20  # fewer could run 1, 2, 3 by chance
_SHORTEST_SERIAL = 7  # digits: quantities so large seldom all have one length
_UNLIKELY_COLLISIONS = 10  # where this many repeats are expected, having none has a probability of e⁻¹⁰
# A rare value becomes a huge one when its column is scaled. But many examples of it can be learned from.
_RARE_SHARE = 0.05
_FEW_CELLS = 50
_VERY_RARE_SHARE = 0.01


def default_features(sheet: Sheet, names: list[str], trusted: Collection[str], queries: Sheet | None) -> list[str]:
    """The features among some columns. The `trusted` ones are content, whatever they look like."""
    if queries is not None and queries.form == "table" and not queries.numbered:
        names = _shared(sheet, names, queries)
    empty, rare, ids, rounded, addresses = [], [], [], [], []
    for name in names:
        if name in trusted or sheet.matrix is not None:
            continue
        with sheet.reading(name) as cells:
            filled = _filled(cells, sheet.rows)
            if not filled:
                empty.append(name)
            elif filled < _VERY_RARE_SHARE * sheet.rows or filled < min(_RARE_SHARE * sheet.rows, _FEW_CELLS):
                rare.append(name)
            elif _is_id(cells, name, filled, matching=queries is not None):
                ids.append(name)
            elif _holds_rounded_codes(cells, name):
                rounded.append(name)
            elif _holds_urls_or_paths(cells, filled):
                addresses.append(name)
    if 2 * len(rare) > len(names):  # the table is sparse by design
        rare = []
    names = _without(names, empty, "are empty")
    names = _without(names, rare, "are nearly empty")
    names = _without(names, ids, "look like ids")
    names = _without(names, rounded, "hold codes which a spreadsheet has rounded, as to 1.23457E+12,")
    names = _without(names, addresses, "hold addresses or paths")
    if names[0] in addresses and _nearly_all_match(sheet.columns[names[0]], re.compile(_MEDIA_FILE, re.IGNORECASE)):
        raise SimsearchError(
            f"The only column to compare, {shown(names[0])}, names files that cannot be compared here. "
            f"To compare their names, give {option('--columns', [names[0]])}"
        )
    return names


def _shared(sheet: Sheet, names: list[str], queries: Sheet) -> list[str]:
    """Queries that share only `text` are bare texts, as BEIR's are, and are sought in a title too."""
    shared = match(names, queries.columns)
    if list(shared) == ["text"]:
        texts = [name for name in names if infer(sheet.columns[name], name, quiet=True) == "text"]
        if "text" in texts:
            return texts
    if not shared:
        raise SimsearchError(
            f"The items ({listed(map(printable, names))}) and the queries "
            f"({listed(map(printable, queries.columns))}) share no column to compare. "
            "Give the columns that correspond the same names."
        )
    return _without(names, [name for name in names if name not in shared], "the queries lack")


def _without(names: list[str], dropped: list[str], reason: str) -> list[str]:
    if len(dropped) == len(names):
        dropped = dropped[:-1]  # the last feature always stays
    if dropped:
        note(
            f"Columns that {reason} are stored but are not features: {listed(map(printable, dropped))}. "
            f"To choose the features yourself, use {option('--columns')}"
        )
    gone = set(dropped)
    return [name for name in names if name not in gone]


def _filled(cells: RawColumn, rows: int) -> int:
    if cells.kind in ("number", "date"):
        return rows - int(np.count_nonzero(np.isnan(cells.native())))
    if cells.kind:
        return rows
    return int(np.count_nonzero(cells.apply(lambda value: value not in (None, "", [], {}))))


def _is_id(cells: RawColumn, name: str, filled: int, matching: bool) -> bool:
    """Whether its name or its form says id, and its values are distinct and not measurements."""
    if cells.kind not in (None, "number"):
        return False
    words = name_words(name)
    if any(map(_ID_WORDS.fullmatch, words)) or (not matching and any(map(_CATALOGUE_WORDS.fullmatch, words))):
        is_named_clearly = len(words) == 1 or words[-1] == "key" or not {"index", "key"}.intersection(words)
        return _is_distinct(cells, filled) and _looks_like_ids(_sample(cells), is_named_clearly)
    if is_named(name, _ENDS_IN_ID):
        return _is_distinct(cells, filled) and _looks_like_ids(_sample(cells), is_named_clearly=False)
    if (name == "#" or any(map(_COUNTER_WORDS.fullmatch, words))) and _counts_rows(_sample(cells)):
        return True
    return _nearly_all_match(cells, _HASH) and _is_distinct(cells, filled)


def _looks_like_ids(texts: list[str], is_named_clearly: bool) -> bool:
    """Phrases are not ids. Under a name such as "Price index" or "liquid", distinct values need more evidence."""
    if 2 * sum(bool(_PHRASE.search(text)) for text in texts) > len(texts):
        return False
    if is_named_clearly:
        return True
    if not texts or not all(text.isdecimal() for text in texts):
        return all(re.search(r"\d", text) for text in texts)
    numbers = list(map(float, texts))
    span = max(numbers) - min(numbers) + 1
    # The birthday problem: n measurements within a span would have about n² / (2 span) repeats.
    is_dense = span <= len(numbers) or len(numbers) ** 2 / (2 * span) > _UNLIKELY_COLLISIONS
    has_fixed_width = len(set(map(len, texts))) == 1 and len(texts[0]) >= _SHORTEST_SERIAL
    return is_dense or has_fixed_width or numbers == sorted(numbers)


def _sample(cells: RawColumn) -> list[str]:
    """The first filled cells, as text."""
    return list(filter(None, map(text_of, cells.head(SAMPLE_CELLS))))


def _holds_rounded_codes(cells: RawColumn, name: str) -> bool:
    """Such codes have lost their last digits, so not even equal ones agree. Large quantities vary more in length."""
    if (cells.kind and not cells.is_text) or not cells.any_match(ROUNDED_BY_SPREADSHEET):
        return False
    texts = _sample(cells)
    lengths = [int(text[-2:]) + 1 for text in texts if re.match(ROUNDED_BY_SPREADSHEET, text)]
    if 2 * len(lengths) <= len(texts):
        return False
    is_named_as_code = any(is_named(name, pattern) for pattern in (DIGIT_CODE_NAMES, _ID_WORDS, _ENDS_IN_ID))
    return is_named_as_code or (len(lengths) >= _NEARLY_ALL * len(texts) and len(set(lengths)) == 1)


def _is_distinct(cells: RawColumn, filled: int) -> bool:
    if cells.kind == "number":
        numbers = cells.native()
        numbers = numbers[~np.isnan(numbers)]
        return bool((numbers == np.floor(numbers)).all()) and len(np.unique(numbers)) == filled
    values = cells.coded[0]
    if any(isinstance(value, list) or is_fraction(value) for value in values[:SAMPLE_CELLS]):
        return False
    return len(set(map(text_of, values)) - {""}) == filled


def _counts_rows(texts: list[str]) -> bool:
    numbers = np.array(list(map(parse_number, texts)), np.float64)
    return len(numbers) >= _MIN_COUNTED_ROWS and bool((numbers[1:] == numbers[:-1] + 1).all())


def _holds_urls_or_paths(cells: RawColumn, filled: int) -> bool:
    """Whether the cells are addresses or paths, and most are different: a few that recur are categories."""
    return _nearly_all_match(cells, _URL_OR_PATH) and 2 * len(set(map(text_of, cells.coded[0]))) > filled


def _nearly_all_match(cells: RawColumn, pattern: re.Pattern[str]) -> bool:
    values = [] if cells.kind else [value for value in cells.coded[0][:SAMPLE_CELLS] if value not in (None, "")]
    misses = (value for value in values if not isinstance(value, str) or not pattern.fullmatch(value.strip()))
    allowed = int((1 - _NEARLY_ALL) * len(values))
    return bool(values) and next(islice(misses, allowed, None), None) is None  # stops at one miss too many


def suggest_id(sheet: Sheet, names: list[str]) -> None:
    """Point to a column that could name the rows, for a table that has no id column."""
    for name in names:
        if name_words(name)[-1:] not in (["id"], ["uuid"], ["guid"], ["key"]):
            continue
        with sheet.reading(name) as cells:
            if _is_id(cells, name, sheet.rows, matching=False):
                note(f"The rows are numbered from 0. To name them by {shown(name)}, give {option('--id', name)}")
                return
