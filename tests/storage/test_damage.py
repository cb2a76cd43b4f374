"""A damaged file is named or rebuilt, and never served."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from simsearch import Collection, SimsearchError, SimsearchWarning
from simsearch.errors import DamagedFileError
from simsearch.serialization import FORMAT

ROWS = np.random.default_rng(0).normal(size=(400, 4))


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


HARMS = {
    "flipped": flip,
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
}
harms = pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "items"
    options = {"learner": "neighbors", "settings": {"steps": 5}, "index": "ivf"}
    items = Collection.build(ROWS[:150], label=ROWS[:150, 0] > 0, path=path, **options)
    items.add(ROWS[150:152])
    items.remove("3")
    items.feedback([("1", "2")])
    return path


@pytest.fixture
def path(template, tmp_path):
    return shutil.copytree(template, tmp_path / "items")


def answers(path):
    return Collection.open(path).search(ROWS[[1, 3, 150]]).to_dicts()


@harms
@pytest.mark.parametrize("part", ["index", "vectors"])
def test_a_question_rebuilds_an_index_once_and_in_memory(template, path, part, harm, recwarn, files_in):
    file = next(path.glob(f"parts/{part}-*"))
    harm(file)
    before = files_in(path)
    items = Collection.open(path)
    with pytest.warns(SimsearchWarning, match=file.name):
        found = items.search(ROWS[:20], exact=True)
    expected = Collection.open(template).search(ROWS[:20], exact=True)
    assert found.fields == expected.fields
    assert np.allclose(found.scores, expected.scores, atol=1e-5)
    assert items.info()["index"] == "ivf"
    assert not recwarn.list
    assert files_in(path) == before


@pytest.mark.parametrize("asked", [False, True])
def test_a_write_mends_the_disk_whether_or_not_a_question_came_first(template, path, asked, recwarn):
    file = next(path.glob("parts/index-*"))
    flip(file)
    items = Collection.open(path)
    if asked:
        items.search(ROWS[:1])
    items.feedback([("1", "4")])
    assert file.name in str(recwarn.pop(SimsearchWarning).message)
    assert not file.exists()
    assert Collection.open(path).info()["items"] == 151
    assert not recwarn.list


def test_a_fold_does_without_damaged_vectors(path):
    flip(next(path.glob("parts/vectors-*")))
    items = Collection.open(path)
    items.add(ROWS[200:])
    assert items.search(ROWS[[9, 399]], 1).ids.tolist() == [["9"], ["351"]]


@harms
@pytest.mark.parametrize("part", ["items", "rows", "model", "shadow"])
def test_any_other_part_is_named(template, path, part, harm):
    file = next(path.glob(f"parts/{part}-*"))
    harm(file)
    with pytest.raises(DamagedFileError, match=file.name):
        Collection.open(path).info()
    if part == "shadow":  # only retraining needs it
        assert answers(path) == answers(template)
    else:
        with pytest.raises(DamagedFileError, match=file.name):
            answers(path)
    Collection.open(template).save(path, force=True)
    assert Collection.open(path).info()["items"] == 151


@harms
def test_the_head_is_only_a_hint(template, path, harm):
    items = Collection.open(path)
    harm(path / "head")
    (path / "simsearch.lock").unlink(missing_ok=True)
    assert answers(path) == answers(template)
    Collection.open(path).remove("1")
    assert len(items) == 150


@pytest.mark.parametrize("harm", ["halved", "emptied", "deleted"])
def test_a_lost_catalogue_is_named_and_costs_no_other_file(path, harm, files_in):
    items = Collection.open(path)
    HARMS[harm](path / "catalog.sqlite")
    before = files_in(path)
    for call in (lambda: Collection.open(path), lambda: items.remove("1")):
        with pytest.raises(DamagedFileError, match=r"catalog\.sqlite"):
            call()
    with pytest.raises(SimsearchError, match="force=True"):
        Collection.build(ROWS, learner="none", path=path)
    assert files_in(path) == before
    assert len(Collection.build(ROWS, learner="none", path=path, force=True)) == 400


def test_a_flipped_bit_in_the_catalogue_is_named_or_harmless(path):
    def contents():
        items = Collection.open(path)
        state, (pairs,) = items._state(), items._store.feedback()
        return state.generation, state.next_id, len(items), pairs.second.tolist()

    file, expected, rng = path / "catalog.sqlite", contents(), np.random.default_rng(0)
    sound, named = file.read_bytes(), 0
    page_ends = [page + offset for page in range(0, len(sound), 4096) for offset in (*range(16), *range(4088, 4096))]
    for place in {*range(120), *page_ends, *rng.choice(np.flatnonzero(list(sound)), 300).tolist()}:
        file.write_bytes(sound[:place] + bytes([sound[place] ^ 1 << rng.integers(8)]) + sound[place + 1 :])
        try:
            assert contents() == expected
        except SimsearchError as error:
            assert str(path) in str(error)
            named += 1
    assert named > 200


def test_a_newer_format_is_refused_with_advice_and_left_alone(path, files_in, cli):
    items = Collection.open(path)
    with closing(sqlite3.connect(path / "catalog.sqlite")) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = files_in(path)
    with pytest.raises(SimsearchError, match=rf"format {FORMAT + 1}.*Upgrade simsearch"):
        items.remove("1")
    assert "Upgrade simsearch" in cli("info", path).err
    assert files_in(path) == before
