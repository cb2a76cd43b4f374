"""Lasting names, merged rows, and a second table as it comes: with other names for its columns, or with copies."""

import csv
import io
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import simsearch
from simsearch import Collection, SimsearchError, SimsearchWarning
from simsearch.matching.cluster_names import cluster_names

generate = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/records.py"))["generate"]
THEIR_NAMES = {"name": "customer", "address": "street", "city": "town", "phone": "tel"}
LIST = """id,name,address,phone
c1,Alder Bakery,12 Mill Street,
c2,ALDER BAKERY,12 Mill Street,555 0141 220
c3,Alder Bakrey,12 Mill Street,555 0141 220
c4,Birch Dental,3 Quay Road,555 0187 903
=5,Cedar Garage,88 North Lane,555 0112 468
"""


@pytest.fixture(scope="module")
def people():
    return generate(150, duplicated=0)[0].select(list(THEIR_NAMES)).to_pylist()


def renamed(rows, names=THEIR_NAMES):
    return [{names.get(name, name): cell for name, cell in row.items()} for row in rows]


@pytest.mark.parametrize(
    ("earlier", "now", "wanted"),
    [
        ("aacd", "0023", "aacd"),
        ("aaad", "0113", "a-2 a a d"),
        ("abbd", "0003", "bbbd"),
        ("aacd", "0123", "abcd"),
        ("cc", "0023", "c c c-2 d"),
    ],
    ids=["unchanged", "split", "merge", "even split", "a new cluster's id was a name"],
)
def test_the_larger_part_keeps_the_name(earlier, now, wanted):
    ids = np.array(list("abcd"))
    names = cluster_names(ids, np.array(list(now), int), dict(zip(ids.tolist(), earlier, strict=False)))
    assert names.tolist() == (wanted.split() if " " in wanted else list(wanted))


@pytest.mark.parametrize("seed", range(20))
def test_names_part_the_rows_as_the_clusters_do_and_only_heirs_take_earlier_ones(seed):
    rng = np.random.default_rng(seed)
    ids = np.arange(10, 40).astype(str)
    earlier = {str(id): str(rng.integers(20)) for id in range(25)}
    typical = rng.integers(15, 30, size=30)
    names = cluster_names(ids, typical, earlier)
    assert ((names[:, None] == names) == (typical[:, None] == typical)).all()
    for name in set(names) & set(earlier.values()):
        assert name in {earlier.get(id) for id in ids[names == name]}


def test_clusters_keep_their_names_as_rows_come_and_go(cli, tmp_path):
    path = tmp_path / "list.csv"
    path.write_text(LIST)
    earlier = tmp_path / "earlier.csv"
    earlier.write_text(cli("dedupe", path, "--csv").out)
    before = simsearch.dedupe(path)
    name = before.clusters[0]
    lines = [line for line in LIST.splitlines() if not line.startswith(name)]
    path.write_text("\n".join([lines[0], "c0,Cedar Garage,88 North Lane,555 0112 468", *lines[1:]]))
    for previous in (earlier, before, before.to_dicts()):
        assert simsearch.dedupe(path, previous=previous).clusters.tolist() == ["=5", name, name, "c4", "=5"]
    assert Collection.build(path).dedupe(previous=earlier).clusters[0] == "=5"
    with pytest.raises(SimsearchError, match="needs the columns id and cluster"):
        simsearch.dedupe(path, previous=path)


def test_a_merged_row_has_the_commonest_of_each_cell_and_no_gap(cli, tmp_path):
    path = tmp_path / "list.csv"
    path.write_text(LIST.replace("ALDER BAKERY", "Alder Bakery"))
    first, *others = simsearch.dedupe(path).merged().to_dicts()
    assert sorted(first["ids"]) == ["c1", "c2", "c3"]
    assert first["fields"] == {"name": "Alder Bakery", "address": "12 Mill Street", "phone": "555 0141 220"}
    assert [line["ids"] for line in others] == [["c4"], ["=5"]]
    rows = list(csv.DictReader(io.StringIO(cli("dedupe", path, "--merged", "--csv").out)))
    assert [row["name"] for row in rows] == ["Alder Bakery", "Birch Dental", "Cedar Garage"]
    assert "3 clusters" in cli("dedupe", path, "--merged").out


@pytest.mark.parametrize("cells", [["Alder Bakery", "Birch Dental", "Cedar Garage"], [1.5, 20.25, 300.75]])
def test_an_id_may_come_twice_and_does_not_decide(cells):
    rows = [{"id": id, "cell": cells[place]} for id, place in zip("1112", (0, 0, 1, 2), strict=True)]
    found = simsearch.dedupe(rows)
    assert (found.ids.tolist(), found.clusters.tolist()) == (list("1112"), ["1", "1", "1-2", "2"])


def test_columns_are_paired_by_their_cells_for_matching_and_for_teaching(people):
    items = Collection.build(people[:100])
    theirs = [row | {"stock": number % 7} for number, row in enumerate(renamed(people[70:]))]
    with pytest.warns(SimsearchWarning, match="customer as name"):
        assert items.match(theirs).to_dicts() == items.match(people[70:]).to_dicts()
    with pytest.warns(SimsearchWarning, match="tel as phone"):
        items.feedback([(0, 70, False)], queries=theirs)
    assert items.match(people[70:]).ids[0] is None


def test_the_commands_pair_a_files_columns(people, cli, tmp_path):
    items = Collection.build(people[:100], path=tmp_path / "items")
    path = tmp_path / "theirs.csv"
    path.write_text("\n".join(["who", *(row["name"] for row in people[:30] if row["name"])]))
    for run in (cli("match", items.path, path), cli("suggest", items.path, "--queries", path)):
        assert (run.status, "who as name" in run.err) == (0, True)


def test_a_map_overrules_the_names(people, cli, tmp_path):
    items = Collection.build(people[:100], path=tmp_path / "items")
    swap = {"name": "city", "city": "name"}
    assert items.match(renamed(people[90:], swap), map=swap).to_dicts() == items.match(people[90:]).to_dicts()
    (tmp_path / "theirs.csv").write_text(f"who\n{people[3]['name']}\n")
    assert "0,3," in cli("match", items.path, tmp_path / "theirs.csv", "--map", "who=name", "--csv").out
    for names, message in [
        ({"nmae": "name"}, "Did you mean 'name'"),
        ({"name": "city", "phone": "city"}, "two columns"),
    ]:
        with pytest.raises(SimsearchError, match=message):
            items.match(people[:2], map=names)


@pytest.mark.parametrize(("rows", "items"), [(12, 12), (60, 45), (45, 60)])
def test_equal_rows_pair_off_with_equal_items(people, rows, items):
    found = Collection.build(people[1:] + people[:1] * items).match(people[:1] * rows + people[1:30], one_to_one=True)
    counts = Counter(found.ids[:rows].tolist())
    assert counts.pop(None, 0) == max(rows - items, 0)
    assert set(counts.values()) == {1}


def test_a_file_teaches_what_a_single_row_cannot_know():
    """Each source pads its titles with its own words, and only a code is common to both."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("bcdfglmnraeiou"), 6)) for _ in range(80)]
    codes = ["".join(rng.choice(list("kpqstvwxyz"), 7)) for _ in range(200)]
    ours, theirs = ([f"{code} {' '.join(rng.choice(pads, 5))}" for code in codes] for pads in (words[:40], words[40:]))
    items = Collection.build(ours[:150])
    wanted = np.array([str(row) if row < 150 else None for row in range(50, 200)])
    alone = np.concatenate([items.match(theirs[start : start + 10]).ids for start in range(50, 200, 10)])
    assert np.mean(items.match(theirs[50:]).ids == wanted) > max(0.95, np.mean(alone == wanted))
    assert set(items.match(theirs[150:]).ids) == {None}
