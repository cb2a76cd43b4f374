import numpy as np
import pytest

from simsearch import Collection, SimsearchError

WRONG = ["20", "31"]


def table():
    return [{"id": f"{n}", "x": 10 * (n % 2) + n / 100, "kind": "ab"[(n + (f"{n}" in WRONG)) % 2]} for n in range(60)]


@pytest.fixture(params=[None, 3], ids=["whole", "sharded"])
def items(tmp_path, request):
    return Collection.build(table(), label="kind", learner="none", path=tmp_path / "items", shards=request.param)


def confirmed(items):
    return sorted(Collection.open(items.path).confirmed().ids.tolist())


def test_an_audit_leaves_out_what_is_confirmed_until_that_is_undone(items):
    assert sorted(items.audit().ids) == WRONG
    rows = items.get(WRONG)
    assert items.confirm(["20", 20]) == 1
    assert (items.audit(1).ids.tolist(), items.audit().doubted) == (["31"], 1)
    assert items.get(WRONG) == rows
    assert items.confirmed(["31", "absent"]).ids.tolist() == []
    items.confirm("20", undo=True)
    assert sorted(items.audit().ids) == WRONG


def test_it_outlasts_other_writes_and_lapses_with_its_label_or_features(items, tmp_path):
    items.confirm(["1", "2", "3", "4"])
    items.sync(table())
    items.add(table())
    items.update([{"id": "1", "note": "seen"}, {"id": "2", "x": 0.5}, {"id": "3", "kind": "a"}])
    items.add([{"id": f"new/{n}", "x": n, "kind": "a"} for n in range(100)])  # enough to fit the scales again
    items.retrain(force=True)
    items.rollback()
    items.remove("9", erase=True)
    items.save(tmp_path / "copy")
    assert confirmed(items) == confirmed(Collection.open(tmp_path / "copy")) == ["1", "4"]
    items.remove("4")
    items.add([table()[4]])
    assert confirmed(items) == ["1"]


def test_it_is_all_or_none(items):
    items.add([{"id": "bare", "x": 1}])
    for ids, words in [(["1", "absent"], "no item with the id 'absent'"), (["1", "bare"], "no label to confirm")]:
        with pytest.raises(SimsearchError, match=words):
            items.confirm(ids)
    assert confirmed(items) == []


def test_the_shell_corrects_confirms_and_lists(items, cli):
    assert cli("confirm", items.path, 20, "--label", "a", "--json").lines == [{"confirmed": 1}]
    assert cli("confirm", items.path, 31, "--label", "a", "--label", "b").status == 2
    assert [(line["id"], line["label"]) for line in cli("confirmed", items.path, "--json").lines] == [("20", "a")]
    assert [line["id"] for line in cli("audit", items.path, "--json").lines] == ["31"]
    cli("confirm", items.path, 20, "--undo")
    assert "No label is confirmed" in cli("confirmed", items.path).out


def test_tags_that_no_neighbour_has_do_not_come_in_row_order():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 2)) + 50 * (np.arange(400) % 2)[:, None]
    tags = [["ab"[n % 2], *([f"stray {n}"] if n < 40 else [])] for n in range(400)]
    listed = Collection.build(points, label=tags, learner="none").audit(40).ids.astype(int)
    assert sorted(listed) == list(range(40))
    assert abs(np.corrcoef(listed, np.arange(40))[0, 1]) < 0.5
