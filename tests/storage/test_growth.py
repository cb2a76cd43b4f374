"""Costs that must not grow as the product of two inputs."""

import tracemalloc

import numpy as np
import pytest

from simsearch import Collection, SimsearchError
from simsearch.storage.state import State

ROWS = np.random.default_rng(0).normal(size=(3000, 2))
LONG_ID = "x" * 512


def bytes_in(items):
    return sum(file.stat().st_size for file in items.path.glob("parts/items-*"))


@pytest.mark.parametrize("arrival", ["built", "added"])
def test_one_long_id_widens_no_other(arrival, tmp_path):
    ids = [*map(str, range(2799)), LONG_ID, *map(str, range(2800, 3000))]
    first = 3000 if arrival == "built" else 2799
    items = Collection.build(ROWS[:first], ids=ids[:first], learner="none", path=tmp_path / "items")
    items.add(ROWS[first:], ids=ids[first:])
    items.add([[9, 9]], ids=["in the tail"])
    assert bytes_in(items) < 50 * 3000
    for each in (items, Collection.open(items.path)):
        found = each.search(ROWS[2798:2801], 1).ids
        assert found.tolist() == [["2798"], [LONG_ID], ["2800"]]
        assert found.dtype.kind == "U"
        assert [list(row.values()) for row in each.get([LONG_ID, "7"])] == ROWS[[2799, 7]].tolist()
        assert each.search(ROWS[0], where={"id": [LONG_ID, LONG_ID[1:]]}).ids.tolist() == [[LONG_ID]]
    assert items.feedback([(LONG_ID, "1"), ("1", LONG_ID)]) == items.withdraw([("1", LONG_ID)]) == 1
    assert items.remove(LONG_ID) == 1
    with pytest.raises(SimsearchError, match="no item"):
        items.get(LONG_ID)


def test_asking_for_a_huge_id_among_many_takes_little_memory_and_a_short_message():
    items = Collection.build(ROWS[:3], learner="none")
    ids = ["x" * 100_000] + ["1"] * 999
    tracemalloc.start()
    try:
        for call in (items.get, items.remove, items.similar_to):
            with pytest.raises(SimsearchError, match=r"^.{,200}$"):
                call(ids)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5_000_000


def test_tiny_shards_grow_with_the_collection():
    items = Collection.build(ROWS[:200], learner="none", index="flat", shards=4)
    for _ in range(60):
        items.add(ROWS[:200])
    assert 2 <= items.info(thorough=False)["shards"] <= 15


def test_a_new_id_is_found_in_few_steps_past_many_that_are_taken(monkeypatch):
    items = Collection.build(ROWS, ids=range(3000, 6000), learner="none")
    lookups = []
    find = State.find
    monkeypatch.setattr(State, "find", lambda self, ids: lookups.append(ids) or find(self, ids))
    assert items.add(ROWS[:1]) == ["6000"]
    assert len(lookups) < 20


def test_added_columns_take_the_space_of_their_cells_and_have_a_limit(tmp_path):
    def size():
        return sum(file.stat().st_size for file in items.path.glob("parts/rows-*"))

    items = Collection.build(np.random.default_rng(0).normal(size=(3000, 2)), path=tmp_path / "items")
    before = size()
    row = {"0": 0, "1": 0} | {f"key{number}": number for number in range(100)}
    [id] = items.add(row)
    assert size() < before + 10_000
    assert Collection.open(items.path).get(id) == [row]
    with pytest.raises(SimsearchError, match="limit is 100"):
        items.add(row | {"one more": 1})
    assert len(items) == 3001
