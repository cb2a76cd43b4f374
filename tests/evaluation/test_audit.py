from dataclasses import replace

import numpy as np
import pytest

from simsearch import Collection, SimsearchError

CHANGED = np.arange(0, 300, 20)


def found_share(collection):
    return np.isin(collection.audit(len(CHANGED)).ids.astype(int), CHANGED).mean()


def test_changed_classes_come_first_with_the_true_one_suggested(planted, cli, tmp_path):
    rows, labels = planted(width=4)
    wrong = labels.copy()
    wrong[CHANGED] = (labels[CHANGED] + 1) % 3
    Collection.build(rows, label=wrong, learner="neighbors", settings={"steps": 30}, path=tmp_path / "c")
    lines = cli("audit", tmp_path / "c", "-n", 10, "--json").lines
    assert len(lines) == 10 and sum(int(line["id"]) in CHANGED for line in lines) >= 9
    for line in lines:
        assert line["label"] == wrong[int(line["id"])] != line["suggested"]
        assert line["id"] not in line["neighbors"]
        assert (wrong[np.array(line["neighbors"], int)] == line["suggested"]).mean() >= 0.5


def test_a_learner_that_memorises_does_not_vouch_for_its_own_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(80, 100))
    collection = Collection.build(rows, label=rng.integers(2, size=80), learner="neighbors", settings={"steps": 40})
    assert (collection.classify(ids=range(80)).labels == collection.search(rows, 1).labels[:, 0]).mean() > 0.9
    assert collection.audit(None).doubted > 25


def test_wrong_tags():
    rows = np.random.default_rng(0).normal(size=(300, 2))
    has = rows > 0
    has[CHANGED, np.abs(rows[CHANGED]).argmax(axis=1)] ^= True
    labels = [["thing", *np.array(["x", "y"])[own]] for own in has]
    assert found_share(Collection.build(rows, label=labels, learner="none")) > 0.75


def test_wrong_quantities():
    rows = np.random.default_rng(0).normal(size=(300, 2))
    values = 10 + rows.sum(axis=1)
    values[CHANGED] *= 10
    assert found_share(Collection.build(rows, label=values, learner="none")) > 0.75


def test_a_group_does_not_vouch_for_itself(planted):
    centres, labels = planted(60, width=2)
    groups = np.repeat(np.arange(60), 8)
    worst = np.abs(centres).max(axis=1).argmax()
    labels[worst] = (labels[worst] + 1) % 3
    rows = centres[groups] + 0.001 * np.random.default_rng(0).normal(size=(480, 2))
    doubted = Collection.build(rows, label=labels[groups], group=groups, learner="none").audit(8).ids.astype(int)
    assert (groups[doubted] == worst).all()


@pytest.mark.parametrize(("labels", "message"), [(None, "at least 10"), (range(20), "No two items")])
def test_labels_that_cannot_be_audited(labels, message):
    with pytest.raises(SimsearchError, match=message):
        Collection.build(np.eye(20), label=labels and list(labels), learner="none").audit()


def test_texts_under_the_default_learner():
    rng = np.random.default_rng(0)
    topics = np.arange(300) // 100
    chatter = rng.choice(["please help me with", "I have been wondering about", "can you tell me more of"], 300)
    words = np.array(["rent", "fees", "card"])[topics]
    texts = [f"{opening} {word} {rng.integers(10**6)}" for opening, word in zip(chatter, words, strict=True)]
    topics[CHANGED] = (topics[CHANGED] + 1) % 3
    collection = Collection.build(texts, label=topics, learner="svm")
    trained = collection._state().trained
    object.__setattr__(trained, "options", replace(trained.options, learner="auto"))  # spares the race
    assert found_share(collection) > 0.9
