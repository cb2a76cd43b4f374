"""The sets in SIMSEARCH_DATA: their files, their training and test parts, and the measure of their clusters."""

import csv
import gzip
import json
import random
import zlib
from dataclasses import dataclass
from pathlib import Path

TABLES = ("letter", "satellite", "dna", "usps", "vehicle", "vowel", "churn", "hpc", "credit", "adult")
QUICK_ROWS = 1500  # the most that a quick split trains on, and the most that it tests on
_TEST_SHARE = 0.25


class Skipped(Exception):
    """A case cannot run here, for the reason given."""


def file_in(folder, stem):
    for path in folder.glob(f"{stem}.*"):
        return path
    raise Skipped(f"{folder.name} has no {stem} file")


def read_rows(path):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            return [json.loads(line) for line in file]
        return list(csv.DictReader(file))


def write_rows(stem, rows):
    """As CSV, or as JSON Lines where cells hold lists. Returns the path."""
    has_lists = any(isinstance(cell, list) for cell in rows[0].values())
    path = stem.with_suffix(".jsonl" if has_lists else ".csv")
    with path.open("w", encoding="utf-8", newline="") as file:
        if has_lists:
            for row in rows:
                print(json.dumps(row), file=file)
        else:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return path


def column(rows, name):
    return [row[name] for row in rows]


def unlabelled(rows):
    return [{name: row[name] for name in row if name != "label"} for row in rows]


def pair_f1(found, truth):
    """F1 over the pairs of rows that share a cluster."""
    from sklearn.metrics import pair_confusion_matrix  # the processes that are timed import this module too

    (_, wrongly_joined), (missed, joined) = pair_confusion_matrix(truth, found)
    return 2 * joined / (2 * joined + wrongly_joined + missed)


@dataclass(frozen=True)
class Data:
    """One set, as published or, with a `split`, as that seeded split of its training part."""

    folder: Path
    scratch: Path
    split: int | None = None

    @property
    def quick(self):
        return self.split is not None

    @property
    def seed(self):
        return self.split or 0

    def file(self, stem):
        return file_in(self.folder, stem)

    def read(self, stem):
        if self.quick and "test" in stem:
            raise Skipped(f"{self.folder.name} has only test judgements")
        return read_rows(self.file(stem))

    def write(self, stem, rows):
        """Rows reach simsearch as a file, so that their types are inferred as a user's would be."""
        return write_rows(self.scratch / stem, rows)

    def parts(self, train="train", test="test", by=None, most=QUICK_ROWS):
        """(training rows, test rows). Rows with one value in the column `by` stay together."""
        rows = self.read(train)
        if not self.quick:
            return rows, self.read(test)
        return self.divide(rows, column(rows, by) if by else range(len(rows)), most)

    def divide(self, rows, groups, most=QUICK_ROWS):
        """A quarter of the groups are for testing. Each part stops growing at `most` rows."""
        shuffled = self._shuffled(rows, groups)
        cut = round(_TEST_SHARE * len(shuffled))
        return _first_rows(shuffled[cut:], most), _first_rows(shuffled[:cut], most)

    def development(self, rows, groups):
        """For a set with no training part: all rows or, in a quick split, most of a fixed half of the groups."""
        if not self.quick:
            return rows
        half = [place for place, group in enumerate(groups) if zlib.crc32(group.encode()) % 2]
        return self.divide([rows[place] for place in half], [groups[place] for place in half])[0]

    def _shuffled(self, rows, groups):
        members = {}
        for place, group in enumerate(groups):
            members.setdefault(group, []).append((place, rows[place]))
        return random.Random(self.split).sample(list(members.values()), len(members))


def _first_rows(groups, most):
    """Whole groups of (position, row), put back in the file's order."""
    taken = {}
    for group in groups:
        if len(taken) < most:
            taken.update(group)
    return [taken[place] for place in sorted(taken)]
