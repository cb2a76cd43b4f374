"""From a folder of documents to hits with their passages, and keeping the two in step."""

import io
import json
import shutil
import sys
import zipfile

import docx
import numpy as np
import pytest

from simsearch import Collection, SimsearchError, SimsearchWarning
from simsearch.encoders.text.passages import passages_of
from simsearch.storage import shard
from simsearch.tables.formats import documents

FILLER = "\n\n".join(
    f"Paragraph {number} says little about the usual things at some length. " * 4 for number in range(20)
)
NEEDLE = "Bicycles are kept in the cellar"


def pdf(*pages, bookmark=None):
    """Each page is a list of lines. The bookmark is (its title, its page from 0)."""
    kids = " ".join(f"{6 + 2 * number} 0 R" for number in range(len(pages)))
    title, page = bookmark or ("none", 0)
    objects = [
        "<</Type/Catalog/Pages 2 0 R/Outlines 4 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        "<</First 5 0 R/Last 5 0 R>>",
        f"<</Title({title})/Parent 4 0 R/Dest[{6 + 2 * page} 0 R/Fit]>>",
    ]
    for lines in pages:
        content = "BT /F 10 Tf 14 TL 50 700 Td " + "".join(f"({line}) Tj T* " for line in lines) + "ET"
        resources = "/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R{resources}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(content)}>>stream\n{content}\nendstream")
    body = "".join(f"{number} 0 obj{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>".encode()


def word_file():
    document = docx.Document()
    for heading, text in (("Lunch", "The canteen closes at two"), ("Storage", NEEDLE)):
        document.add_heading(heading)
        document.add_paragraph(text)
    document.save(file := io.BytesIO())
    return file.getvalue()


def notebook():
    cells = [("markdown", [FILLER]), ("markdown", ["## Storage\n", "Where?"]), ("code", [f"# {NEEDLE}\n", "x = 1"])]
    return json.dumps({"cells": [{"cell_type": kind, "source": source} for kind, source in cells]})


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


PAGE = f"<html><script>bicycles()</script><nav>Bicycles</nav><h1>Rules</h1><p>{FILLER}<h2>Storage</h2><p>{NEEDLE}"


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.md", f"\n\n# Rules\n\n{FILLER}\n\n## Storage\n\n```\n# no heading\n```\n{NEEDLE}\n", (45, None, "Storage")),
        ("a.md", f"# Rules\r\n\r\nBe kind.\r\n\r\n# Storage\r\n{NEEDLE}".encode("utf-16"), (5, None, "Storage")),
        ("a.rst", f"=====\nRules\n=====\n\n{FILLER}\n\nStorage\n~~~~~~~\n\n{NEEDLE}", (45, None, "Storage")),
        ("a.txt", NEEDLE, (1, None, None)),
        ("a.py", f"# A comment\nx = 1\n\n# {NEEDLE}\ny = 2", (1, None, None)),
        (
            "a.pdf",
            pdf([], ["Lunch"], ["2 Storage", "# a comment", NEEDLE], bookmark=("Storage", 2)),
            (None, 3, "2 Storage"),
        ),
        ("a.html", PAGE, (..., None, "Storage")),
        ("a.docx", word_file(), (5, None, "Storage")),
        ("a.ipynb", notebook(), (41, None, "Storage")),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_a_hit_shows_its_passage_and_where_it_is(name, content, place, tmp_path):
    folder = fill(tmp_path / "docs", {f"sub/{name}": content, "b.md": FILLER})
    [hit, other] = Collection.build(folder).search(["the bicycle celar"]).to_dicts()[0]["hits"]
    assert hit["id"] == f"sub/{name}"
    assert NEEDLE in hit["passage"]
    assert "Paragraph" not in hit["passage"]
    assert (... if place[0] is ... else hit["line"], hit["page"], hit["heading"]) == place
    assert (
        {"Bicycles", "cellar"}
        <= {hit["passage"][start:end] for start, end in hit["marks"]}
        <= {"Bicycles", "the", "cellar"}
    )
    assert len(other["passage"]) <= 1500


@pytest.mark.parametrize("seed", range(10))
def test_passages_cover_a_text_once(seed):
    pieces = ["word ", "語" * 900, "end. ", "\n\n", "\n# Title\n", "\n```\n", "\f", "\n\nTitle\n=====\n", "😀"]
    text = "".join(np.random.default_rng(seed).choice(pieces, 3000, p=[0.9, 0.005, 0.05, 0.02, *[0.005] * 5]))
    spans = passages_of(text)
    assert "".join("".join(text[start:end].split()) for start, end in spans) == "".join(text.split())
    assert all(0 < end - start <= 2400 and "\f" not in text[start:end] for start, end in spans)


def test_passages_can_be_the_hits(tmp_path, cli):
    sections = "".join(f"# Part {number}\n\n{'bicycle ' * number}and other things\n\n" for number in range(1, 4))
    folder = fill(tmp_path / "docs", {"a.md": sections, "b.txt": "a bicycle shed \x1b[2J", "c.md": FILLER})
    items = Collection.build(folder, path=tmp_path / "c")
    hits = cli("query", tmp_path / "c", "bicycle", "--passages", "-k", 4, "--json").lines[0]["hits"]
    assert sorted(hit["id"] for hit in hits) == ["a.md", "a.md", "a.md", "b.txt"]
    assert [hit["heading"] for hit in hits if hit["id"] == "a.md"] == ["Part 3", "Part 2", "Part 1"]
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)
    assert hits[0]["score"] == items.search(["bicycle"]).scores[0, 0]
    assert items.search(["bicycle"], 9, passages=True, min_score=hits[1]["score"]).ids.shape == (1, 2)
    assert set(items.similar_to(["b.txt"], 3, passages=True).ids[0]) == {"a.md"}
    assert set(items.recommend(["b.txt"], k=3, passages=True).ids[0]) == {"a.md"}
    printed = cli("query", tmp_path / "c", "bicycle").out
    assert "a.md, line 9  ·  Part 3" in printed
    assert "a *bicycle* shed \\x1b[2J" in printed


def test_a_long_text_finds_itself_whole():
    texts = [f"{FILLER}\n\n{topic * 9}\n\n{FILLER}" for topic in ("red apples ", "red cars ", "blue whales ")]
    hits = Collection.build(texts).search(texts[:1])
    assert hits.ids.tolist() == [["0", "1", "2"]]
    assert hits.scores[0, 0] == pytest.approx(1, abs=1e-4)


def test_a_learned_model_shows_passages_too():
    texts = [f"{FILLER}\n\n# Topic\n\n{('apples', 'whales')[row % 2]} {row}" for row in range(12)]
    items = Collection.build(texts, label=[0, 1] * 6, learner="svm", settings={"holdout": False})
    assert items.search(["whales"], 1).to_dicts()[0]["hits"][0]["heading"] == "Topic"


def bomb():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * 200_000)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("a.pdf", pdf(["text"])[:60], "damaged or encrypted"),
        ("a.pdf", pdf([], []), "no text.*OCR"),
        ("a.docx", b"\xd0\xcf\x11\xe0 locked", "damaged or encrypted"),
        ("a.docx", bomb(), "unpacks to over"),
        ("a.ipynb", b"[]", "damaged"),
        ("a.md", b"caf\xe9", "not UTF-8"),
        ("a.md", b"x" * 100_001, "over 100,000 bytes"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_named_and_skipped(name, content, why, tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "_MOST_TEXT_BYTES", 100_000)
    folder = fill(tmp_path, {name: content, "b.md": "fine"})
    with pytest.warns(SimsearchWarning, match=f"Skipped.*{name}.* {why}"):
        assert len(Collection.build(folder)) == 1
    with pytest.raises(SimsearchError, match=why):
        Collection.build(folder / name)


def test_without_the_extra_the_user_is_told_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.warns(SimsearchWarning, match=r"a\.pdf.*\[documents\]"):
        Collection.build(fill(tmp_path, {"a.pdf": pdf(["text"]), "b.md": "fine"}))


def ids_of(items):
    return sorted(row["id"] for row in items.select().rows())


def test_gitignore_is_honoured_and_links_out_are_not_followed(tmp_path, caplog):
    caplog.set_level("INFO", "simsearch")
    names = ["a.md", "keep.txt", "log.txt", "build/b.md", "sub/c.md", "sub/d.md", "sub/secret.md", "../outside/e.md"]
    folder = fill(
        tmp_path / "docs",
        dict.fromkeys(names, "words") | {".gitignore": "*.txt\n!keep.txt\nbuild/", "sub/.gitignore": "/d.md"},
    )
    fill(tmp_path, {".git/HEAD": "", ".gitignore": "secret.md"})
    (folder / "file.md").symlink_to(tmp_path / "outside/e.md")
    (folder / "more").symlink_to(tmp_path / "outside")
    assert ids_of(Collection.build(folder)) == ["a.md", "keep.txt", "sub/c.md"]
    assert "not followed: file.md, more" in caplog.text
    assert ids_of(Collection.build(folder / "build")) == ["b.md"]


def test_one_file_is_added_as_one_document(tmp_path):
    items = Collection.build(fill(tmp_path / "docs", {"a.md": "one", "b.md": "two"}))
    for name in ("c.md", "d.txt", "e.py"):
        assert items.add(fill(tmp_path, {name: "three\n\nfour"}) / name) == [name]
    assert len(Collection.build(["one", "two"]).add(tmp_path / "d.txt")) == 2


def test_sync_makes_a_collection_equal_to_its_folder(tmp_path, cli, monkeypatch):
    folder = fill(tmp_path / "docs", {f"{number}.md": f"page {number}" for number in range(12)})
    items = Collection.build(folder, path=tmp_path / "c")
    items.update([{"id": "2.md", "owner": "legal"}])
    (folder / "0.md").unlink()
    fill(folder, {"1.md": NEEDLE, "new/a.md": "a new page"})
    counts = {"added": 1, "updated": 1, "removed": 1, "unchanged": 10, "items": 12}
    assert cli("sync", tmp_path / "c", folder, "--json").lines == [counts]
    assert ids_of(items) == ids_of(Collection.build(folder))
    assert items.search(["bicycles"], 1).ids.tolist() == [["1.md"]]
    assert items.get(["2.md"])[0]["owner"] == "legal"
    monkeypatch.setattr(shard.Batch, "embedded", None)
    before = items._state()
    assert items.sync(shutil.move(folder, tmp_path / "moved"))["unchanged"] == 12
    assert items._state() is before


def test_sync_is_all_or_none_and_keeps_most_items_unless_forced():
    rows = [{"id": name, "size": size, "note": "old"} for size, name in enumerate("abcdef")]
    items = Collection.build(rows, columns=["size"])
    refused = {
        "lacks 4 of the 6.*force=True": rows[:2],
        "size": [*rows[1:], {"id": "g", "size": "x"}],
        "have ids": [{"size": 1}],
    }
    for why, source in refused.items():
        with pytest.raises(SimsearchError, match=why):
            items.sync(source)
    assert items.get(list("abcdef")) == rows
    assert items.sync([rows[0], {"id": "b", "size": 1}], force=True)["updated"] == 1
    assert items.get(["b"])[0]["note"] is None
    assert items.sync([], force=True)["items"] == len(items) == 0
    assert items.sync(rows)["added"] == 6


def test_rows_without_ids_are_known_by_their_features(tmp_path):
    file = fill(tmp_path, {"a.csv": "colour,size,kind\nred,1,a\nred,1,a\nblue,2,a\ngreen,3,b\n"}) / "a.csv"
    items = Collection.build(file, label="kind", learner="none")
    file.write_text("colour,size,kind\npink,9,b\ngreen,3,a\nred,1,a\nblue,2,a\n")
    assert items.sync(file) == {"added": 1, "updated": 1, "removed": 1, "unchanged": 2, "items": 4}
    assert [(row["colour"], row["kind"]) for row in items.get(["0", "3", "4"])] == [
        ("red", "a"),
        ("green", "a"),
        ("pink", "b"),
    ]
