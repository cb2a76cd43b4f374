"""A model keeps up with the items, and does not outlive the judgements that it rests on."""

import numpy as np
import pytest

from simsearch import Collection
from simsearch.building import retraining


def flats(count):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.integers(1, 7, count), rng.normal(90, 30, count), rng.integers(3000, size=count)])
    rows[:20, 2] = 0
    return rows


def shared_neighbors(first, second, ids):
    pairs = zip(first.similar_to(ids).ids, second.similar_to(ids).ids, strict=True)
    return np.mean([len(set(ours) & set(theirs)) / 10 for ours, theirs in pairs])


@pytest.mark.parametrize("step", [7, 580])
def test_a_grown_collection_finds_what_a_fresh_build_does(step, tmp_path):
    rows = flats(600)
    grown = Collection.build(rows[:20], path=tmp_path / "grown")
    for start in range(20, 600, step):
        grown.add(rows[start : start + step])
    assert shared_neighbors(Collection.open(grown.path), Collection.build(rows), range(100)) > 0.9
    facts = grown.info()
    assert (facts["items"], facts["model"], facts["can_roll_back"], facts["retrain_due"]) == (600, 1, False, False)


def test_a_collection_of_steady_size_follows_its_items():
    rows = flats(60)
    items = Collection.build(rows[:20])
    for start in (20, 30, 40, 50):
        items.remove(range(start - 20, start - 10))
        items.add(rows[start : start + 10])
    fresh = Collection.build(rows[40:], ids=range(40, 60))
    assert shared_neighbors(items, fresh, range(40, 60)) == 1


@pytest.mark.parametrize("learner", ["none", "fields"])
def test_words_that_became_common_lose_their_weight(learner):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefgh"), 6)) for _ in range(200)]
    rows = [{"text": f"{word} {'invoice' * (n >= 40)}", "size": n % 2, "n": n % 5} for n, word in enumerate(words)]
    labels = [n % 2 for n in range(200)]
    grown = Collection.build(rows[:40], label=labels[:40], learner=learner)
    grown.add(rows[40:], label=labels[40:])
    fresh = Collection.build(rows, label=labels, learner=learner)
    ours, theirs = (items._state().ranker.retrieval.words["text"] for items in (grown, fresh))
    query = f"invoice {words[3]}"
    np.testing.assert_allclose(ours.query(query).weights, theirs.query(query).weights)


def test_updates_refit_too_but_not_those_that_change_no_feature():
    rows = flats(90)
    items = Collection.build(rows * [1, 1, 0.01], ids=range(90))
    items.add(rows * [1, 1, 0.01], ids=range(90))
    items.update([{"note": "seen"}] * 90, ids=range(90))
    assert items._state().trained.refits == 0
    items.update(rows, ids=range(90))
    assert shared_neighbors(items, Collection.build(rows), range(90)) == 1


def test_small_writes_add_up_across_processes_and_folds(tmp_path):
    rows = flats(900)
    Collection.build(rows[:600], path=tmp_path / "items")
    refits = []
    for start in (600, 700, 800):
        Collection.open(tmp_path / "items").add(rows[start : start + 100])
        refits.append(Collection.open(tmp_path / "items")._state().trained.refits)
    assert refits == [0, 0, 1]


def test_growth_learns_nothing_and_leaves_a_retrain_due(planted):
    rows, labels = planted(400)
    items = Collection.build(rows[:6], label=labels[:6])
    items.add(rows[6:], label=labels[6:])
    facts = items.info(thorough=False)
    assert (facts["learner"], facts["retrain_due"], facts["heldout"]["count"]) == ("none", True, 80)


def test_a_retrain_survives_growth_while_it_trains(planted, monkeypatch):
    rows, labels = planted(300)
    items = Collection.build(rows[:100], label=labels[:100], learner="none")
    train = retraining.train

    def train_while_adding(*arguments, **options):
        items.add(rows[100:], label=labels[100:])
        return train(*arguments, **options)

    monkeypatch.setattr(retraining, "train", train_while_adding)
    assert items.retrain(force=True)["items"] == 300


@pytest.fixture
def taught():
    rows = np.random.default_rng(0).normal(size=(200, 5))
    items = Collection.build(rows, learner="neighbors", settings={"steps": 40})
    hits = items.similar_to(range(60), 15).ids.astype(int)
    items.feedback([(a, b, bool(rows[a, 0] * rows[b, 0] > 0)) for a in range(60) for b in hits[a].tolist()])
    assert items.retrain(force=True)["learner"] == "neighbors"
    assert not items.info(thorough=False)["retrain_due"]
    return items


@pytest.mark.parametrize("how", ["all withdrawn", "one withdrawn", "one reversed"])
def test_a_model_that_rests_on_withdrawn_pairs_is_replaced(taught, how):
    lines = taught.judgements().to_dicts()
    if how == "one reversed":
        taught.feedback([lines[0] | {"label": -lines[0]["label"]}])
    else:
        taught.withdraw(lines if how == "all withdrawn" else lines[:1])
    assert taught.info(thorough=False)["retrain_due"]
    outcome = taught.retrain()
    assert (outcome["switched"], outcome["retrain_due"]) == (True, False)
    assert (outcome["learner"] == "none") == (how == "all withdrawn")
    assert taught.rollback()["retrain_due"]


def test_a_pair_that_is_judged_again_the_other_way_round_still_stands(taught):
    line = taught.judgements().to_dicts()[0]
    taught.feedback([(line["id_b"], line["id_a"], line["label"])])
    assert not taught.info(thorough=False)["retrain_due"]
