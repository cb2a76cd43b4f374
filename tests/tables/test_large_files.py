"""A large file, which takes other code paths, reads as a small one does."""

import csv
import io
import json
import os
import threading

import numpy as np
import pytest

from simsearch import SimsearchError
from simsearch.tables import read_dataset, records
from simsearch.tables.formats import jsonlines
from simsearch.tables.formats.file import File
from simsearch.tables.formats.opening import read_file


@pytest.fixture(autouse=True)
def small_files_count_as_large(monkeypatch):
    monkeypatch.setattr(jsonlines, "LARGE_TEXT", 211)


def cells_of(sheet):
    coded = [cells.coded for cells in sheet.columns.values()]
    return [[values[codes[row]] for values, codes in coded] for row in range(sheet.rows)]


@pytest.mark.parametrize("seed", range(8))
def test_any_cells_that_python_writes_come_back_with_their_lines(tmp_path, seed):
    rng = np.random.default_rng(seed)
    letters = ["a", "é", "😀", "\ufeff", '"', ",", "\n", "\n\n", " ", "x" * 40, "\u2028"]
    text, rows, lines = io.StringIO(), [], []
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["first", "second", "third"])
    for _ in range(400):
        text.write("\n" * (rng.random() < 0.05))
        lines.append(f"line {text.getvalue().count(chr(10)) + 1}")
        rows.append(["".join(rng.choice(letters, rng.integers(6))).strip() for _ in range(2)] + ["end"])
        writer.writerow(rows[-1])
    encoding, ending = ["utf-8", "utf-8-sig", "utf-16", "utf-32"][seed % 4], ["\n", "\r\n", "\r"][seed % 3]
    (tmp_path / "a.csv").write_bytes(text.getvalue().replace("\n", ending).encode(encoding))
    sheet = read_file(tmp_path / "a.csv")
    assert [[cell or "" for cell in row] for row in cells_of(sheet)] == rows
    assert list(map(sheet.locate, range(400))) == lines


JSON_FORMS = {
    "lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "one line": json.dumps,
    "indented array": lambda rows: json.dumps(rows, indent=1),
    "indented objects": lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows),
}


@pytest.mark.parametrize("form", JSON_FORMS)
def test_json_reads_as_the_same_dicts_do(tmp_path, form):
    rows = [
        {"n": i / 4, "vector": [i, 1] if i < 20 else [i + 0.5, 1], "sets": list(range(i % 3 + 1))} for i in range(60)
    ]
    for i, row in enumerate(rows):
        row |= {"late": [i + 0.25, 2.0]} if i > 30 else {"early": "word"}
        row |= {"mixed": [i, 2] if i < 50 else ["a", "b"], "long": [2**53 + 1] * (i % 2 + 1) if i < 30 else [2**70]}
    (tmp_path / "a.json").write_text(JSON_FORMS[form](rows))
    read, given = read_dataset(tmp_path / "a.json"), read_dataset(rows)
    assert read.schema == given.schema
    assert records(read.table, read.schema) == records(given.table, given.schema)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"a":\n[1.5, 2]}\n' * 100 + '{"a":\n[1.5]}', "line 201.*has 1 numbers"),
        ("a.jsonl", '{"a":\n1}\n' * 100 + '{"a":\n', "line 201 is not valid JSON"),
        ("a.json", "[" + '{"a": 1},\n' * 100, "never closed"),
        ("a.csv", "a,b\n" + "1,2\n" * 300 + "1,\0\n", "line 302 holds binary"),
        ("a.csv", "a,b\né,ü\n" + "1,2\n" * 300 + "1,\udc81\n", "line 303 is not UTF-8"),
    ],
    ids=range(5),
)
def test_an_error_late_in_a_file_names_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content.encode(errors="surrogateescape"))
    with pytest.raises(SimsearchError, match=message):
        read_dataset(tmp_path / name)


def test_a_pipe_in_another_encoding(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    content = "a,b\n" + "x,y\n" * 300 + "café,€\n"
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[content.encode("cp1252")], daemon=True).start()
    assert cells_of(read_file(File(tmp_path / "pipe", encoding="cp1252"))) == [["x", "y"]] * 300 + [["café", "€"]]
