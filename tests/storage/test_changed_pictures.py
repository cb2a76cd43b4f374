"""Which picture an item has after `add` and `update`. A picture here is one byte of brightness."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from simsearch import Collection, SimsearchError
from simsearch.registry.lookup import registry


@dataclass(frozen=True)
class Brightness:
    accepts = "picture"
    costly = True

    def fit(self, values):
        return {}

    def encode(self, values, state):
        return np.array([[Path(value).read_bytes()[0], 1] for value in values], float)

    def thumbnails(self, values):
        return [str(Path(value).read_bytes()[0]) for value in values]


@pytest.fixture(autouse=True)
def folders(monkeypatch, plug_in, tmp_path):
    monkeypatch.setattr(registry(), "offers", [offer for offer in registry().offers if offer.name != "picture"])
    plug_in("encoder", "picture", Brightness)
    monkeypatch.chdir(tmp_path)
    for folder, start in {"may": 10, "copy": 10, "june": 20}.items():
        Path(folder).mkdir()
        for number in range(2):
            Path(folder, f"{number}.png").write_bytes(bytes([start + number]))


def brightness(items, id):
    state = items._state()
    table = state.table(state.require(np.array([id])))
    return next(int(cells[0]) for name, cells in table.others.items() if "thumbnail" in name)


def test_an_unedited_path_keeps_its_picture_from_any_folder(monkeypatch, tmp_path):
    Path("may/t.csv").write_text("id,photo,price\na,0.png,1\nb,1.png,2\n")
    items = Collection.build("may/t.csv", learner="none")
    for folder in (tmp_path, tmp_path / "june"):
        monkeypatch.chdir(folder)
        for change in (items.update, items.add):
            change(items.get("a")[0] | {"price": 9})
            assert brightness(items, "a") == 10
    items.update({"id": "a", "photo": "1.png"})
    assert brightness(items, "a") == 21


def test_a_name_in_a_folder_replaces_no_other_picture():
    items = Collection.build("may", learner="none")
    assert items.add("copy").added == 0
    Path("copy/1.png").write_bytes(b"\x63")
    for other in ("june", "june/1.png", "copy"):
        with pytest.raises(SimsearchError, match="other content"):
            items.add(other)
    assert brightness(items, "1.png") == 11
    items.update("copy")
    assert brightness(items, "1.png") == 99
