import numpy as np
import pytest

from simsearch.numeric.folds import k_fold, shuffled_keys


def cases():
    """(keys with ties, a number of folds, the rows to cut), from no rows up."""
    for size in range(60):
        rng = np.random.default_rng(size)
        yield rng.integers(-5, size + 1, size), int(rng.integers(2, 7)), rng.random(size) < rng.choice([0, 0.7, 1])


@pytest.mark.parametrize("by", ["modulo", "rank", "time"])
def test_each_row_is_tested_once_and_never_while_its_group_trains(by):
    for keys, count, among in cases():
        folds = k_fold(keys, count, by, among)
        assert len(folds) == count
        assert (sum(fold.test for fold in folds) == among).all()
        for train, test in folds:
            assert not set(keys[test]) & set(keys[train & among])
            assert train[~among].all()
            assert by == "time" or (train == ~test).all()


def test_by_time_a_fold_trains_on_exactly_the_earlier_rows():
    for times, count, among in cases():
        folds = [fold for fold in k_fold(times, count, "time", among) if fold.test.any()]
        starts = [times[fold.test].min() for fold in folds]
        assert starts == sorted(starts, reverse=True)
        for fold, start in zip(folds, starts, strict=True):
            assert (fold.train[among] == (times[among] < start)).all()


def test_folds_by_rank_are_even_ranges():
    keys = np.random.default_rng(0).lognormal(size=103)
    parts = [np.sort(keys[test]) for _, test in k_fold(keys, 5, "rank")]
    assert np.concatenate(parts).tolist() == sorted(keys)
    assert {len(part) for part in parts} == {20, 21}


def test_shuffled_groups_are_dealt_evenly_and_by_the_seed():
    groups = np.arange(200) % 20 * 5  # all would share a fold, were they not numbered anew

    def tested(seed):
        return [set(groups[test]) for _, test in k_fold(shuffled_keys(groups, seed), 5)]

    assert [len(fold) for fold in tested(0)] == [4] * 5
    assert tested(0) == tested(0) != tested(1)
