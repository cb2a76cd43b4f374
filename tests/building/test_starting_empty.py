"""A collection that starts with no rows, and takes them one at a time."""

import numpy as np
import pytest

from simsearch import Collection, SimsearchError

TYPES = {"title": "text", "town": "category", "price": "number", "sold": "date", "tags": "tokens", "v": "vector(3)"}


def rows(count):
    rng = np.random.default_rng(0)
    words = [f"{a}{b}ing" for a in ("br", "cl", "st", "tr", "gl") for b in ("ow", "ick", "amp", "ud")]
    return [
        {
            "sku": f"s{number}",
            "title": " ".join(rng.choice(words, 4)),
            "town": str(rng.choice(["Bath", "Ely", "York"])),
            "price": float(rng.lognormal(3)),
            "sold": f"2024-{rng.integers(1, 13):02}-01",
            "tags": rng.choice(words, 2).tolist(),
            "v": rng.normal(size=3).tolist(),
        }
        for number in range(count)
    ]


@pytest.mark.parametrize("stored", [False, True])
def test_it_answers_while_empty_and_ends_as_a_fresh_build(stored, tmp_path):
    grown = Collection.build([], types=TYPES, ids="sku", path=tmp_path / "c" if stored else None)
    given = rows(140)
    queries = given[120:]
    assert len(grown) == grown.count({"town": "Ely"}) == len(grown.select()) == grown.info()["items"] == 0
    assert grown.search(["browing"]).ids.shape == (1, 0)
    for row in given[:120]:
        grown.add(row)
    grown = Collection.open(tmp_path / "c") if stored else grown
    fresh = Collection.build(given[:120], types=TYPES, ids="sku")
    assert grown.select().fields == fresh.select().fields == given[:120]
    pairs = zip(grown.search(queries).ids, fresh.search(queries).ids, strict=True)
    assert np.mean([len(set(ours) & set(theirs)) for ours, theirs in pairs]) > 9


@pytest.mark.filterwarnings("ignore:The column 'a' alone")
@pytest.mark.parametrize("task", [None, "regress", "tags"])
def test_labels_vote_at_once_and_are_learned_by_a_retrain(task):
    points = np.random.default_rng(0).normal(size=(300, 4))
    label = {None: lambda x: str(x > 0), "regress": float, "tags": lambda x: ["up"] if x > 0 else ["down", "low"]}[task]
    items = Collection.build([], types=dict.fromkeys("abcd", "number"), label="y", task=task)
    for point in points:
        items.add(dict(zip("abcd", point.tolist(), strict=True)) | {"y": label(point[0])})
    assert items.info()["retrain_due"] and items.retrain()["learner"] != "none"
    query = {"a": 1.5, "b": 0, "c": 0, "d": 0}
    if task == "regress":
        assert items.predict(query).predictions[0] == pytest.approx(1.5, abs=0.3)
    else:
        assert items.classify(query).labels[0] == label(1.5)


def test_from_the_shell_with_a_header_alone(cli, tmp_path):
    (tmp_path / "none.csv").write_text("id,text,queue\n")
    (tmp_path / "one.csv").write_text("id,text,queue\nt1,My parcel is late,delivery\n")
    folder = tmp_path / "c"
    assert "--type title=text" in cli("build", tmp_path / "none.csv", "--out", folder).err
    assert cli("build", tmp_path / "none.csv", "--type", "text=text", "--label", "queue", "--out", folder).status == 0
    assert cli("add", folder, tmp_path / "one.csv").status == 0
    (hit,) = cli("query", folder, "parcel", "--json").lines[0]["hits"]
    assert (hit["id"], hit["label"]) == ("t1", "delivery")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "to start empty"),
        ({"types": {"v": "vector"}}, r"vector\(384\)"),
        ({"types": {"v": "vector(0)"}}, "no column type"),
        ({"types": {"t": "text"}, "pairs": [("a", "b", 1)]}, "later, as feedback"),
    ],
)
def test_what_cannot_be_known_without_rows_is_asked_for(options, message):
    with pytest.raises(SimsearchError, match=message):
        Collection.build([], **options)


def test_a_stated_length_is_checked():
    with pytest.raises(SimsearchError, match="3"):
        Collection.build([{"v": [1.0, 2.0]}], types={"v": "vector(3)"})
    with pytest.raises(SimsearchError, match="3"):
        Collection.build([], types={"v": "vector(3)"}).add({"v": [1.0, 2.0]})
