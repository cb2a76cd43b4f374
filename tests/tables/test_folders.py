"""Folders and columns of pictures and text files. The encoder here reads three numbers as a picture's colour."""

import base64
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from simsearch import Collection, SimsearchError
from simsearch.registry.lookup import registry
from simsearch.tables.formats.file import File
from simsearch.tables.paths import refusing_paths
from simsearch.tables.sources import open_sheet

SIGNATURE = b"\x89PNG\r\n"
ENCODED = []


def picture(*colour):
    return SIGNATURE + bytes(colour)


def data_url(content):
    return "data:image/png;base64," + base64.b64encode(content).decode()


def content_of(source):
    return base64.b64decode(source.split(",")[1]) if source.startswith("data:") else Path(source).read_bytes()


@dataclass(frozen=True)
class Colour:
    accepts = "picture"
    costly = True
    unit = True

    def fit(self, values):
        return {}

    def encode(self, values, state):
        ENCODED.extend(values)
        colours = np.array([list(content_of(value)[-3:]) if value else [0, 0, 0] for value in values], float)
        return colours / np.linalg.norm(colours, axis=1, keepdims=True).clip(min=1)

    def thumbnails(self, values):
        return [value and data_url(content_of(value)) for value in values]


@pytest.fixture
def no_encoder(monkeypatch):
    """Also where the real plugin is installed."""
    monkeypatch.setattr(registry(), "offers", [offer for offer in registry().offers if offer.name != "picture"])


@pytest.fixture
def encoder(no_encoder, plug_in):
    plug_in("encoder", "picture", Colour)
    ENCODED.clear()


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def photos(tmp_path):
    files = {f"red/{shade}.png": picture(200, shade, 0) for shade in range(0, 60, 5)}
    files |= {f"blue/{shade}.PNG": picture(0, shade, 200) for shade in range(0, 60, 5)}
    return fill(tmp_path / "photos", files | {"notes.txt": b"a stray", "red/.hidden.png": b""})


def test_a_folder_of_pictures_needs_no_option_and_each_is_encoded_once(encoder, photos, tmp_path, notes):
    Collection.build(photos, path=tmp_path / "c", settings={"effort": "low"})
    assert "skipped: notes.txt." in notes.text
    photos.rename(tmp_path / "moved")
    items = Collection.open(tmp_path / "c")
    items.retrain(force=True)
    assert len(ENCODED) == len(set(ENCODED)) == len(items) == 24
    assert items.get(["red/5.png"])[0]["label"] == "red"
    assert items.thumbnails(["red/5.png"]) == [{"image": data_url(picture(200, 5, 0))}]


def test_every_way_to_give_a_picture(encoder, photos, tmp_path, cli):
    items = Collection.build(photos, learner="none", path=tmp_path / "c")
    content = picture(0, 11, 200)
    file = fill(tmp_path / "new", {"q.png": content}) / "q.png"
    for query in (file, file.parent, [file], [str(file)], [content], [data_url(content)], {"image": content}):
        assert items.search(query, 1).ids.tolist() == [["blue/10.PNG"]]
    assert cli("query", tmp_path / "c", file, "-k", 1, "--json").lines[0]["hits"][0]["id"] == "blue/10.PNG"
    (line,) = cli("classify", tmp_path / "c", "--file", file.parent, "--json").lines
    assert (line["query"], line["label"]) == ("q.png", "blue")


def test_added_pictures_get_labels_and_thumbnails(encoder, photos, tmp_path):
    items = Collection.build(photos, learner="none")
    items.add(fill(tmp_path / "more", {"green/1.png": picture(0, 9, 0)}))
    items.add([{"id": "sent", "image": picture(1, 9, 0), "label": "green"}])
    assert items.classify([picture(0, 200, 0)], k=2).labels.tolist() == ["green"]
    assert items.thumbnails(["sent", "green/1.png"]) == [{"image": data_url(picture(red, 9, 0))} for red in (1, 0)]


@pytest.fixture
def catalogue(photos):
    lines = ["id,photo,title", "a,red/0.png,an oak chair", "b,blue\\0.PNG,a pine table", "c,,a steel lamp"]
    return fill(photos, {"items.csv": "\n".join(lines).encode()}) / "items.csv"


def test_a_column_of_paths_is_relative_to_its_table(encoder, catalogue, photos):
    items = Collection.build(catalogue)
    assert items.search([str(photos / "blue/5.PNG")], 1).ids.tolist() == [["b"]]
    assert items.search(["lamp"], 1).ids.tolist() == [["c"]]
    assert items.get(["a"])[0]["photo"] == "red/0.png"
    assert [list(each) for each in items.thumbnails(["a", "c"])] == [["photo"], []]


def test_without_the_plugin_the_user_is_told_what_to_install(no_encoder, catalogue, photos, notes):
    with pytest.raises(SimsearchError, match=r"pip install \./plugins/pictures"):
        Collection.build(photos)
    assert list(Collection.build(catalogue).info()["columns"]) == ["title"]
    assert "pip install ./plugins/pictures" in notes.text


def test_where_paths_are_refused_only_content_is_read(encoder, photos):
    items = Collection.build(photos, learner="none")
    file = photos / "red/0.png"
    ENCODED.clear()
    with refusing_paths():
        for query in (file, [str(file)], [{"IMAGE": str(file)}], [{"image": {"bytes": None, "path": str(file)}}]):
            with pytest.raises(SimsearchError, match="no file is opened here"):
                items.search(query)
        with pytest.raises(SimsearchError, match="no file is opened here"):
            items.add([{"id": "new", "image": str(file)}])
        assert not ENCODED
        assert items.search([data_url(file.read_bytes())], 1).ids.tolist() == [["red/0.png"]]


def test_the_service_takes_a_pictures_content_and_never_its_path(encoder, photos, tmp_path):
    from fastapi.testclient import TestClient

    from simsearch.service import create_app

    items = Collection.build(photos, learner="none", path=tmp_path / "c")
    client = TestClient(create_app(items, writable=True), base_url="http://127.0.0.1")
    file = photos / "red/0.png"
    ENCODED.clear()
    for route in ("/search", "/classify"):
        for queries in ([str(file)], [{"image": str(file)}], [{"image": str(file)}] * 20):
            reply = client.post(route, json={"queries": queries})
            assert reply.status_code == 400
            assert "no file is opened here" in reply.text
    assert "no file is opened here" in client.put("/items", json={"items": [{"id": "n", "image": str(file)}]}).text
    assert not any(ENCODED)  # the service warms up on an empty row
    reply = client.post("/search", json={"queries": [{"image": data_url(file.read_bytes())}], "k": 1})
    assert reply.json()["results"][0]["hits"][0]["id"] == "red/0.png"


def test_a_folder_of_text_files(tmp_path):
    files = {"bills/a.txt": "charged twice, café".encode(), "post/2024/b.md": b"# Parcel\nIt is late."}
    folder = fill(tmp_path / "letters", files | {"c.txt": b"12", "logo.png": picture(0, 0, 0)})
    (folder / "post" / "loop").symlink_to(folder)
    items = Collection.build(folder, learner="none")
    assert items.get(["bills/a.txt", "post/2024/b.md", "c.txt"]) == [
        {"id": "bills/a.txt", "text": "charged twice, café", "label": "bills"},
        {"id": "post/2024/b.md", "text": "# Parcel\nIt is late.", "label": "post/2024"},
        {"id": "c.txt", "text": "12", "label": None},
    ]
    other = Collection.build([{"body": "my parcel is late", "n": 1}, {"body": "you charged me twice", "n": 2}])
    assert other.search(folder / "bills", 1).ids.tolist() == [["1"]]


def test_a_folder_of_tables_is_not_read_as_its_readme(tmp_path):
    with pytest.raises(SimsearchError, match=r"only README\.md, train\.csv\. Name one data file"):
        Collection.build(fill(tmp_path, {"train.csv": b"x\n1\n", "README.md": b"About"}))


def test_documents_learn_from_their_sub_folders_only_when_asked(tmp_path):
    files = {f"{year}/{page}.md": f"the {page} of {year}".encode() for year in ("2023", "2024") for page in "abcdef"}
    folder = fill(tmp_path / "pages", files)
    items = Collection.build(folder)
    flat = Collection.build([{"id": name, "text": text.decode()} for name, text in files.items()])
    assert items.search(["the c"], 12).scores.tolist() == flat.search(["the c"], 12).scores.tolist()
    with pytest.raises(SimsearchError, match="label"):
        items.classify(["the c"])
    items.add(fill(tmp_path / "more", {"drafts/a.md": b"the next"}))
    assert [items.count({"label": name}) for name in ("2023", "drafts")] == [6, 1]
    assert Collection.build(folder, label="label").classify(["of 2024"]).labels.tolist() == ["2024"]


@pytest.mark.parametrize(
    ("files", "column"),
    [
        ({"a.md": b"![](img/a.png) ![](img/b%201.png)", "img/a.png": b"", "img/b 1.png": b""}, "text"),
        ({"a.png": b"", "captions/a.txt": b"a cat", "README.md": b"![](a.png)"}, "image"),
    ],
)
def test_figures_and_captions_are_not_the_content(tmp_path, files, column):
    assert list(open_sheet(fill(tmp_path, files)).types) == [column]


def test_a_folder_of_both_kinds_needs_a_choice(tmp_path):
    fill(tmp_path, {"a.md": b"one", "b.md": b"two", "c.png": b"", "d.png": b"", "e.png": b""})
    with pytest.raises(SimsearchError, match=r"2 text files and 3 pictures.*sheet='text'.*sheet='pictures'"):
        open_sheet(tmp_path)
    assert [open_sheet(File(tmp_path, sheet=kind)).rows for kind in ("text", "pictures")] == [2, 3]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.HEIC"], "a.HEIC. Convert"),
        (["a.heic", "a.jpg", "b.heic"], r"read: b\.heic\. Convert"),
        (["a.odt"], "only a.odt"),
    ],
)
def test_files_that_are_not_read_are_named(tmp_path, names, message):
    with pytest.raises(SimsearchError, match=message):
        open_sheet(fill(tmp_path, dict.fromkeys(names, b"")))


def test_sync_encodes_only_the_pictures_that_changed(encoder, photos, tmp_path):
    items = Collection.build(photos, learner="none", path=tmp_path / "c")
    fill(photos, {"red/5.png": picture(0, 200, 0), "red/new.png": picture(9, 9, 9)})
    ENCODED.clear()
    assert items.sync(photos) == {"added": 1, "updated": 1, "removed": 0, "unchanged": 23, "items": 25}
    assert {Path(each).name for each in ENCODED} == {"5.png", "new.png"}
    assert items.search([picture(0, 9, 0)], 1).ids.tolist() == [["red/5.png"]]
    assert items.sync(photos.rename(tmp_path / "moved"))["unchanged"] == 25
