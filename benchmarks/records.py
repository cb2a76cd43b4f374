"""Generates a customer list in which some people were entered more than once, with slips."""

import numpy as np
import pyarrow as pa

_SYLLABLES = [c + v + e for c in "bcdfghjklmnprstvwz" for v in "aeiou" for e in ("", "n", "r", "l", "s")]
_STREET_KINDS = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Lane": "Ln", "Drive": "Dr"}
_LETTERS = "abcdefghijklmnopqrstuvwxyz"
_SHARING_A_HOME = 0.1  # these have another's surname and address, and are the hard non-matches
_TYPO_SHARE = 0.15
_EMPTY_SHARE = 0.07
_CHANGED_SHARE = 0.08


def generate(count: int, duplicated: float = 0.3, seed: int = 0) -> tuple[pa.Table, np.ndarray]:
    """(the records, the person behind each). A share `duplicated` of the records repeats an earlier person."""
    rng = np.random.default_rng(seed)
    people = round(count * (1 - duplicated))
    truth = np.concatenate([np.arange(people), rng.integers(people, size=count - people)])
    order = rng.permutation(count)
    columns = {}
    for name, cells in _people(people, rng).items():
        copies = _with_slips(name, cells, truth[people:], rng)
        columns[name] = pa.array(np.concatenate([cells, copies])[order], pa.string())
    return pa.table(columns), truth[order]


def _words(count: int, distinct: int, rng: np.random.Generator) -> np.ndarray:
    """Made-up names, a few of them common and most of them rare."""
    syllables = rng.choice(_SYLLABLES, (distinct, 3))
    lengths = rng.integers(2, 4, distinct)
    words = ["".join(parts[:length]).title() for parts, length in zip(syllables, lengths, strict=True)]
    shares = 1 / (np.arange(distinct) + 10)
    return np.array(words, object)[rng.choice(distinct, count, p=shares / shares.sum())]


def _numerals(low: int, high: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(low, high, count).astype(str).astype(object)


def _people(count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    home = np.where(rng.random(count) < _SHARING_A_HOME, rng.integers(count, size=count), np.arange(count))
    kinds = rng.choice(list(_STREET_KINDS), count).astype(object)
    addresses = _numerals(1, 2000, count, rng) + " " + _words(count, 20_000, rng) + " " + kinds
    births = np.datetime64("1940-01-01") + rng.integers(24_000, size=count)
    return {
        "name": _words(count, 5_000, rng) + " " + _words(count, 50_000, rng)[home],
        "address": addresses[home],
        "city": _words(count, 1_000, rng)[home],
        "born": births.astype(str).astype(object),
        "phone": _numerals(200, 1000, count, rng) + "-" + _numerals(1_000_000, 10_000_000, count, rng),
    }


def _with_slips(column: str, cells: np.ndarray, copied: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    copies = cells[copied]
    if column in ("address", "phone"):  # people move
        moved = np.flatnonzero(rng.random(len(copies)) < _CHANGED_SHARE)
        copies[moved] = cells[rng.integers(len(cells), size=len(moved))]
    if column == "address":
        for row in np.flatnonzero(rng.random(len(copies)) < 0.5):
            street, _, kind = copies[row].rpartition(" ")
            copies[row] = f"{street} {_STREET_KINDS[kind]}"
    for row in np.flatnonzero(rng.random(len(copies)) < _TYPO_SHARE):
        copies[row] = _mistyped(column, copies[row], rng)
    if column != "name":
        copies[rng.random(len(copies)) < _EMPTY_SHARE] = None
    return copies


def _mistyped(column: str, cell: str, rng: np.random.Generator) -> str:
    if column == "born":
        return str(np.datetime64(cell) + rng.choice([-10, -1, 1, 10, 365]))
    place = rng.integers(len(cell))
    if column == "phone":
        return cell[:place] + str(rng.integers(10)) + cell[place + 1 :]
    typed = _LETTERS[rng.integers(len(_LETTERS))] * rng.integers(2)
    return cell[:place] + typed + cell[place + 1 :]
