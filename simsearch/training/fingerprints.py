"""32-bit fingerprints of rows and pairs, for a model's `Experience`."""

import numpy as np

from simsearch.answers.labels import distinct_tags
from simsearch.model.experience import Experience, label_fingerprints
from simsearch.numeric.arrays import Array, factorize, not_none, objects
from simsearch.numeric.pairs import Pairs
from simsearch.tables import Table
from simsearch.training.split import Split
from simsearch.training.split_hash import row_hashes


def experience_of(split: Split, columns: tuple[str, ...], items: int, learned: bool) -> Experience:
    """`items` counts all that the collection holds, and `learned` is false if the shadow took nothing from labels."""
    labels = split.labels
    given = split.known.given
    is_seen = ~split.holdout.held & learned
    rows = labels.rows[is_seen[labels.rows]]
    pairs = given.take(is_seen[given.first] & is_seen[given.second])
    seen = np.union1d(of_rows(split, rows), of_pairs(split, pairs))
    classes = [] if split.kind.numeric else distinct_tags(labels.values[np.unique(labels.codes[labels.rows])])
    sampled = items > split.known.items
    labelled = np.zeros(0, np.uint32)
    if len(labels.rows) and not sampled:
        values = np.append(labels.values, objects([None]))  # for the code -1
        labelled = of_labelled(split.table, columns, values[labels.codes])
    return Experience(seen, labelled, label_fingerprints(classes), items, sampled, len(given))


def of_rows(split: Split, rows: Array) -> Array:
    return _from_hashes(split.hashes.keys[rows])


def of_pairs(split: Split, pairs: Pairs) -> Array:
    """The same for a pair either way round."""
    return np.asarray(of_rows(split, pairs.first) + of_rows(split, pairs.second))


def of_labelled(table: Table, columns: tuple[str, ...], labels: Array) -> Array:
    """Of each row that has a label, together with that label."""
    distinct, codes = factorize(labels)
    fingerprints = _from_hashes(row_hashes(table, columns, 0)) ^ label_fingerprints(distinct)[codes]
    return np.asarray(fingerprints[not_none(labels)])


def _from_hashes(hashes: Array) -> Array:
    return (hashes * 2.0**32).astype(np.uint32)
