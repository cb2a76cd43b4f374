import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simsearch.matching import cell_grams
from simsearch.numeric.arrays import objects


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("PS-LX350H", "pslx350h"),
        ("  Café,\nZoë ", "cafe zoe"),
        ("(312) 555 0100", "312.555.0100"),
        ("ＡＢＣ", "abc"),
        ("+44 20 7946 0958", "44-20-7946-0958"),
        ("007-Goldfinger", "7 goldfinger"),
        ("?!", None),
    ],
)
def test_cleaning_drops_what_says_nothing(one, other):
    assert len(set(cell_grams.cleaned([one, other]))) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2.5 mg", "25 mg"),
        ("1/2", "12"),
        ("2.05", "2.5"),
        ("C++", "C#"),
        ("A+", "A-"),
        ("-5 C", "5 C"),
        ("5%", "$5"),
        ("कम", "काम"),
    ],
)
def test_cleaning_spares_what_has_a_meaning(one, other):
    assert len(set(cell_grams.cleaned([one, other]))) == 2


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.none() | st.text(max_size=12), min_size=1, max_size=6))
def test_a_batch_has_each_text_s_own_words_and_trigrams(cells):
    texts = cell_grams.cleaned(cells)
    assert texts == [cell_grams.cleaned([cell])[0] for cell in cells]
    padded = [f" {text} " for text in texts]
    trigrams = [len({text[start : start + 3] for start in range(len(text) - 2)}) for text in padded]
    assert np.diff(cell_grams.trigrams(objects(texts)).indptr).tolist() == trigrams
    assert np.diff(cell_grams.words(objects(texts)).indptr).tolist() == [len(set(text.split())) for text in texts]


def test_cosines_are_those_of_the_sets_of_trigrams():
    marks = cell_grams.trigrams(objects(["abcd", "abce", "", "xyz"]))
    found = cell_grams.cosines(marks, cell_grams.row_lengths(marks), np.array([0, 0, 0, 0]), np.array([0, 1, 2, 3]))
    assert found == pytest.approx([1, 2 / 4, 0, 0])
