import functools

import numpy as np
from numpy.testing import assert_allclose

from simsearch.numeric.arrays import objects
from simsearch.similarities.edit import Edit

TEXTS = objects(["", "kitten", "sitting", "Kitten", "naïve", "naive", "東京都", "京都", "ab" * 40, "ba" * 41])


@functools.cache
def levenshtein(a, b):
    if not (a and b):
        return len(a) + len(b)
    return min(levenshtein(a[1:], b) + 1, levenshtein(a, b[1:]) + 1, levenshtein(a[1:], b[1:]) + (a[0] != b[0]))


def test_agrees_with_the_recursive_definition():
    distances = np.array([[levenshtein(a, b) for b in TEXTS] for a in TEXTS])
    longer = np.array([[max(len(a), len(b), 1) for b in TEXTS] for a in TEXTS])
    assert_allclose(Edit().pairwise(TEXTS, TEXTS), -distances)
    assert_allclose(Edit(normalize=True).pairwise(TEXTS, TEXTS), -distances / longer, rtol=1e-6)
