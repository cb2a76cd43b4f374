import datetime as dt

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from simsearch import Collection, SimsearchError

CSV = """\
id,x,size,colour,sold,made,tags,note,embedding,a<b,"it's ""odd"";--",grade
007,0,1.5,red,TRUE,2024-01-05,a|b,Café au lait,"[1,0]",1,x'; DROP TABLE states;--,1
7,1,2,Red,FALSE,2024-02-01,b,100% =5,"[0,1]",2,a=b,2
é/1,2,,NA,true,,,,"[1,1]",3,%,10
true,3,-4,,False,2023-12-31,c|a,True,"[1,2]",4,3,
"""
ODD = 'it\'s "odd";--'


@pytest.fixture(scope="module", params=["built", "added"])
def items(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    (folder / "rows.csv").write_text(CSV, encoding="utf-8")
    types = {"made": "date", "tags": "tokens", "note": "text", "embedding": "vector", ODD: "category"}
    items = Collection.build(
        folder / "rows.csv", label="grade", columns=["x"], types=types, learner="none", path=folder / "items"
    )
    if request.param == "added":
        items.add(folder / "rows.csv")
        items.add(folder / "rows.csv")
    return Collection.open(items.path)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ({}, [0, 1, 2, 3]),
        ("size=2.0", [1]),
        ("size != 2", [0, 2, 3]),
        ("size=", [2]),
        ({"size": float("nan")}, [2]),
        (["size>-4", "size<=1.5"], [0]),
        ({"size": {">=": np.int8(-4), "<": float("inf")}}, [0, 1, 3]),
        ({"size": np.array([2, -4])}, [1, 3]),
        ({"size": []}, []),
        ("COLOUR=red", [0]),
        ("colour=NA", [2]),
        ({"colour": None}, [3]),
        ({"colour": {"!=": ["red", None]}}, [1, 2]),
        ("colour=blue", []),
        ("sold=TRUE", [0, 2]),
        ({"sold": False}, [1, 3]),
        ("made>=2024-01-05", [0, 1]),
        ({"made": {"<": dt.datetime(2024, 1, 1, 12)}}, [3]),
        ({"made": [dt.date(2024, 2, 1), np.datetime64("2024-01-05"), None]}, [0, 1, 2]),
        ("tags=a", [0, 3]),
        ("tags!=b", [2, 3]),
        ("tags=", [2]),
        ({"note": " Cafe\u0301 au lait"}, [0]),
        ("note=100% =5", [1]),
        ("note=True", [3]),
        ("a<b<3", [0, 1]),
        (f"{ODD}=x'; DROP TABLE states;--", [0]),
        (f"{ODD}=a=b", [1]),
        ({ODD: "%"}, [2]),
        ({ODD: 3.0}, [3]),
        ("id=007", [0]),
        ({"id": [7, "é/1", "absent", "007\0"]}, [1, 2]),
        ("id!=true", [0, 1, 2]),
        ("id=True", []),
        ({"id": []}, []),
        ({"grade": 2.0}, [1]),
        ("label>1", [1, 2]),
        ("grade=", [3]),
    ],
)
def test_a_condition_picks_its_rows(items, where, rows):
    ids = ["007", "7", "é/1", "true"]
    assert items.search({"x": -1}, where=where).ids[0].tolist() == [ids[row] for row in rows]


@pytest.mark.parametrize(
    ("where", "named"),
    [
        ("color=red", "Did you mean 'colour'"),
        ("colour", "no comparison"),
        (5, "no comparison"),
        ("colour<red", "'colour' is read as category"),
        ("size<big", "'size' is compared as a number"),
        ("size<", "'size' is compared as a number"),
        ({"size": 10**400}, "'size' is compared as a number"),
        ("made=01/02/2024", "like 2024-12-31"),
        ("embedding=1", "'embedding' is read as vector"),
        ({"size": {"~": 1}}, "no comparison '~'"),
        ({"size": {"<": [1, 2]}}, "single value"),
    ],
)
def test_a_bad_condition_is_named(items, where, named):
    with pytest.raises(SimsearchError, match=named):
        items.search({"x": 0}, where=where)


def test_the_command_line_repeats_where(items, cli):
    run = cli("query", items.path, "--id", "007", "--where", "sold=True", "--where", "a<b>=1", "--json")
    assert [hit["id"] for hit in run.lines[0]["hits"]] == ["é/1"]


@pytest.mark.parametrize("near", [15, 300])
def test_a_far_group_is_found_whole_and_in_order(euclidean, rows_of, near):
    far = np.array([[53.0, 0], [51, 0], [54, 0], [50, 0], [52, 0]])
    rows = np.vstack([np.random.default_rng(0).normal(size=(near, 2)), far])
    hits = euclidean(rows_of(rows, group="A" * near + "B" * 5)).search([0, 0], 5, where={"group": "B"})
    assert (hits.ids[0].astype(int) - near).tolist() == [3, 1, 4, 0, 2]


def test_recall_holds_however_narrow_or_clustered_the_filter(euclidean, rows_of):
    rng = np.random.default_rng(0)
    centres, cluster, draw = 2 * rng.normal(size=(21, 12)), rng.integers(20, size=5000), rng.random(5000)
    centres[20], cluster[::250] = 30, 20
    rows = centres[cluster] + rng.normal(size=(5000, 12))
    queries = centres[rng.integers(20, size=300)] + rng.normal(size=(300, 12))
    items = euclidean(rows_of(rows, cluster=cluster.tolist(), draw=draw.tolist()))
    cases = [({"cluster": 20}, cluster == 20, 1)]
    cases += [({"draw": {"<": share}}, draw < share, 0.94) for share in (0.01, 0.12, 0.5, 1)]
    cases += [({"cluster": {"<": count}}, cluster < count, 0.94) for count in (1, 3, 10, 18)]
    cases += [({"x0": {">": edge}}, rows[:, 0] > edge, 0.94) for edge in (0, 2)]
    for where, mask, least in cases:
        found, distances = items.search(queries, where=where).ids.astype(int), cdist(queries, rows)
        assert mask[found].all()
        recall = (np.take_along_axis(distances, found, 1) <= np.sort(distances[:, mask])[:, [9]]).mean()
        assert recall >= least, where
