import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from simsearch import Collection
from simsearch.search import explain


@pytest.fixture
def narrow_limits(monkeypatch):
    monkeypatch.setattr(explain, "_MOST_SWAPS", 20)
    monkeypatch.setattr(explain, "_SWAPS_WHEN_WIDE", 8)


def wide_rows(columns):
    rows = np.random.default_rng(0).normal(size=(16, columns))
    rows[:, [7, columns - 2]] *= 100
    return rows


def test_an_effect_is_the_score_less_its_mean_with_other_items_cells():
    rows = wide_rows(12)
    hits = Collection.build(rows, learner="none", similarity="euclidean").search(rows[:1] + 1, k=1)
    for column, effect in hits.explanations[0][0].items():
        swapped = np.tile(rows[0] + 1, (16, 1))
        swapped[:, int(column)] = rows[:, int(column)]
        assert effect == pytest.approx(hits.scores[0, 0] + cdist(swapped, rows[:1]).mean(), abs=1e-3)


def test_the_strongest_columns_of_a_wide_table_get_their_own_figures(request):
    rows = wide_rows(300)
    collection = Collection.build(rows, learner="none", similarity="euclidean")
    whole = collection.search(rows[:1], k=1).explanations[0][0]
    request.getfixturevalue("narrow_limits")
    narrowed = collection.search(rows[:1], k=1).explanations[0][0]
    assert narrowed.keys() == whole.keys()
    assert set(list(narrowed)[:2]) == {"7", "298"}
    assert [narrowed["7"], narrowed["298"]] == pytest.approx([whole["7"], whole["298"]])
    weights = collection.info()["weights"]
    assert sum(weights.values()) == pytest.approx(1)
    assert set(sorted(weights, key=weights.get)[-2:]) == {"7", "298"}


def test_swaps_grow_with_the_logarithm_of_the_columns(narrow_limits, monkeypatch):
    swaps = []
    swapped = explain._swapped

    def counted(rows, donors, groups):
        swaps.extend(groups)
        return swapped(rows, donors, groups)

    monkeypatch.setattr(explain, "_swapped", counted)
    rows = wide_rows(1024)
    assert Collection.build(rows, learner="none").search(rows[:1]).explanations
    assert len(swaps) <= 8 * 8


WORDS = ["river", "harbour", "winter", "letter", "orchard", "signal"]
FILMS = [
    {"title": f"{first} {second}", "year": 1950 + 3 * number, "genre": "ab"[number % 2]}
    for number, (first, second) in enumerate(itertools.product(["red", "long", "last", "quiet"], WORDS))
]


@pytest.mark.parametrize("given", [["title"], ["year"], ["title", "year"]])
@pytest.mark.parametrize("learner", ["none", "mahalanobis"])
def test_only_the_columns_that_a_query_gives_explain_its_hits(given, learner):
    rows = [film | {"minutes": 90 + number % 7, "label": number % 2} for number, film in enumerate(FILMS)]
    settings = {"holdout": False} | ({} if learner == "none" else {"steps": 20})
    collection = Collection.build(rows, label="label", learner=learner, types={"title": "text"}, settings=settings)
    effects = collection.search([{name: FILMS[3][name] for name in given}]).explanations[0][0]
    assert sorted(effects) == given
    assert min(effects.values()) > 0


@pytest.mark.parametrize("learner", ["network", "forest"])
def test_non_linear_learners_are_explained(learner):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    collection = Collection.build(rows, label=rows[:, 1] > 0, learner=learner, settings={"holdout": False})
    effects = collection.search([[0, 1.0, 0]]).explanations[0][0]
    assert next(iter(effects)) == "1"
    assert effects["1"] > 0
    weights = collection.info()["weights"]
    assert max(weights, key=weights.get) == "1"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_vector_column_is_swapped_whatever_width_it_is_stored_in(dtype):
    rows = np.random.default_rng(0).normal(size=(16, 4)).astype(dtype)
    items = [{"size": row[0], "shape": row[1:]} for row in rows]
    collection = Collection.build(items, learner="none", similarity="euclidean")
    effects = collection.similar_to("0", k=1).explanations[0][0]
    nearest = rows[[int(collection.similar_to("0", k=1).ids[0, 0])]]
    swapped = np.column_stack([np.full(16, rows[0, 0]), rows[:, 1:]])
    assert effects["shape"] == pytest.approx(cdist(swapped, nearest).mean() - cdist(rows[:1], nearest)[0, 0], abs=1e-3)
    assert collection.info()["weights"]["shape"] > 0.5
