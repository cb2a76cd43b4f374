"""A question changes no file, and nothing that comes after it."""

import numpy as np
import pytest

from simsearch import Collection
from simsearch.matching import scorer_fitting


def firms(count):
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefghij"), 8)) for _ in range(count)]
    return [{"id": f"f{n}", "name": f"{names[n // 2]} {['ltd', 'limited'][n % 2]}"} for n in range(count)]


ROWS = firms(40)
PAIRS = [(f"f{n}", f"f{n + 1}", -1 if n % 2 else 1) for n in range(20)]


def verdicts(items):
    return items.compare([("f30", "f31"), ("f31", "f32")]).probabilities.tolist()


def test_no_question_changes_a_file(tmp_path, files_in):
    items = Collection.build(ROWS, path=tmp_path / "items")
    items.feedback(PAIRS[:2])
    before = files_in(items.path), {file: file.stat().st_mtime_ns for file in items.path.rglob("*")}
    items.match(ROWS[:2])
    items.dedupe()
    items.suggest()
    items.evaluate(pairs=PAIRS)
    items.search(ROWS[:2])
    items.info()
    assert verdicts(items) == verdicts(Collection.open(items.path))
    assert (files_in(items.path), {file: file.stat().st_mtime_ns for file in items.path.rglob("*")}) == before


@pytest.mark.parametrize("write", ["feedback", "add", "retrain"])
def test_a_write_does_the_same_after_a_question(write):
    def outcome(ask):
        items = Collection.build(ROWS)
        if ask:
            verdicts(items)
        items.feedback(PAIRS)
        if write == "add":
            items.add(firms(70)[40:])
        report = items.retrain() if write == "retrain" else None
        return report, verdicts(items)

    assert outcome(ask=True) == outcome(ask=False)


def test_verdicts_learn_at_a_retrain_and_roll_back(tmp_path):
    items = Collection.build(ROWS, path=tmp_path / "items")
    untaught = verdicts(items)
    items.feedback(PAIRS)
    assert verdicts(Collection.open(items.path)) == untaught
    assert items.retrain()["switched"]
    assert verdicts(Collection.open(items.path))[0] > untaught[0]
    items.rollback()
    assert verdicts(items) == untaught


def test_small_writes_to_a_large_collection_cost_no_new_fit(tmp_path, monkeypatch):
    rows = firms(600)
    items = Collection.build(rows[:-1], path=tmp_path / "items")
    verdicts(items)
    items.add(rows[-1:])
    expected = verdicts(Collection.open(items.path))
    monkeypatch.delattr(scorer_fitting, "fit_scorer")
    assert verdicts(items) == expected
    assert items.match(rows[-1:]).ids.tolist() == ["f599"]
