"""What the core does for any exporter, and the batches that exporters read."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from simsearch import Collection, SimsearchError


@dataclass(frozen=True)
class Ids:
    """Every id, and their count in a second file."""

    separator: str = " "

    def export(self, collection, out):
        out.write_text(self.separator.join(collection.select().ids))
        Path(f"{out}.count").write_text(str(len(collection)))
        return {"items": np.int64(len(collection)), "files": [out, f"{out}.count"]}


def exporter(export, **members):
    return type("Mine", (Ids,), {"export": staticmethod(export), **members})


@pytest.fixture
def items(tmp_path, monkeypatch, plug_in):
    monkeypatch.chdir(tmp_path)
    plug_in("exporter", "ids", Ids)
    return Collection.build(np.eye(3), learner="none", path="c")


def test_by_name_with_settings_or_as_an_instance(items, cli):
    (facts,) = cli("export", "c", "--format", "ids", "--out", "a", "--set", "separator=,", "--json").lines
    assert facts == {"format": "ids", "out": "a", "items": 3, "files": ["a", "a.count"]}
    assert items.export(Ids("-"), Path("b").absolute())["files"][0] == str(Path("b").absolute())
    assert [Path(name).read_text() for name in ("a", "b", "a.count")] == ["0,1,2", "0-1-2", "3"]
    assert sorted(map(str, Path().iterdir())) == ["a", "a.count", "b", "b.count", "c"]


@pytest.mark.parametrize("taken", ["a", "a.count"])
def test_none_of_its_files_is_replaced_without_force(items, taken, files_in):
    Path(taken).write_text("mine")
    before = files_in(Path())
    with pytest.raises(SimsearchError, match=f"^{taken} exists"):
        items.export("ids", "a")
    assert files_in(Path()) == before
    items.export("ids", "a", force=True)
    assert [Path(name).read_text() for name in ("a", "a.count")] == ["0 1 2", "3"]


@pytest.mark.parametrize(
    ("format", "out", "options", "message"),
    [
        ("ids", "c/ids", {}, "inside the collection"),
        ("ids", "link/head", {}, "inside the collection"),
        ("ids", ".", {}, "is a folder"),
        ("ids", "s3://bucket/key", {}, "ids writes a file"),
        ("ids", "absent/a", {}, "absent/a cannot be written"),
        ("ids", "a", {"table": "t"}, "ids has none"),
        ("ids", "a", {"settings": {"seperator": ","}}, "Did you mean 'separator'"),
        (Ids(), "a", {"settings": {"separator": ","}}, "an instance and no settings"),
        (Ids, "a", {}, "an instance"),
    ],
)
def test_a_mistake_writes_nothing_even_with_force(items, files_in, format, out, options, message):
    Path("link").symlink_to("c")
    before = files_in(Path())
    with pytest.raises(SimsearchError, match=message):
        items.export(format, out, force=True, **options)
    assert files_in(Path()) == before


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (lambda collection: 1 / 0, "exporter 'mine' from .* failed: ZeroDivisionError"),
        (lambda collection: [1], "exporter 'mine' from .* must return a dict"),
        (lambda collection: {"mean": float("nan")}, "must return a dict"),
        (lambda collection: collection.remove("0"), "cannot change the collection"),
        (lambda collection: collection.add(np.eye(3)), "cannot change the collection"),
    ],
)
def test_a_failure_is_blamed_and_leaves_the_old_file(items, plug_in, files_in, ending, message):
    plug_in("exporter", "mine", exporter(lambda collection, out: out.write_text("half") and ending(collection)))
    Path("a").write_text("old")
    before = files_in(Path())
    with pytest.raises(SimsearchError, match=message):
        items.export("mine", "a", force=True)
    assert files_in(Path()) == before


def test_it_sees_one_state_while_another_writer_works(items):
    def export(collection, out):
        other = Collection.open("c")
        other.remove("0")
        other.add(np.ones((2, 3)))
        other.retrain(force=True)
        return {"ids": [id for batch in collection.batches() for id in batch.ids], "items": collection.info()["items"]}

    facts = items.export(exporter(export)(), "a")
    assert (facts["ids"], facts["items"], len(items)) == (["0", "1", "2"], 3, 4)


def test_a_remote_exporter_gets_the_target_as_typed_and_it_is_not_repeated(items, plug_in):
    calls = []

    @dataclass(frozen=True)
    class Remote:
        remote = True
        force: bool = False

        def export(self, collection, out):
            calls.append((out, self.force))

    plug_in("exporter", "remote", Remote)
    target = "db://me:secret@localhost//x"
    assert items.export("remote", target) == items.export(Remote(), target, force=True) == {"format": "remote"}
    assert calls == [(target, False), (target, True)]


def test_batches_hold_the_live_items_and_vectors_that_give_the_scores(planted):
    rows, labels = planted(60)
    items = Collection.build(rows[:50], label=labels[:50], learner="none", shards=2)
    items.add(rows[50:], label=labels[50:])
    items.remove(["3", "55"])
    batches = list(items.batches(7))
    page = items.select()
    assert max(len(batch.ids) for batch in batches) == 7
    for name in ("ids", "labels", "fields"):
        assert [value for batch in batches for value in getattr(batch, name)] == list(getattr(page, name))
    assert {(batch.metric, batch.approximate, batch.vectors.flags.writeable) for batch in batches} == {
        ("l2", False, False)
    }
    distances = cdist(items.transform(rows[:5]), np.concatenate([batch.vectors for batch in batches]))
    assert page.ids[distances.argsort()[:, :10]].tolist() == items.search(rows[:5]).ids.tolist()


@pytest.mark.filterwarnings("ignore:.* is rebuilt from the rows")
def test_damaged_vectors_are_rebuilt_for_an_export(items):
    (wanted,) = (batch.vectors.copy() for batch in items.batches())
    (file,) = Path("c/parts").glob("vectors-*")
    file.unlink()
    Collection.open("c").export("vectors", "v.npy")
    np.testing.assert_array_equal(np.load("v.npy"), wanted)
