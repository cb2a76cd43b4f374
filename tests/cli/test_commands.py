"""The command line's contract: JSON keys, exit statuses, and text that stays text."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
from typer.core import TyperGroup

from simsearch.cli import main
from simsearch.registry.builtin import simsearch_commands
from simsearch.serialization import FORMAT


@pytest.fixture
def table(tmp_path, planted):
    rows, labels = planted(120, width=3)
    ids = ["0007", "1e5", "NA", "é/1", *(f"r{i}" for i in range(116))]
    lines = [
        f"{id},{a:.4f},{b:.4f},{c:.4f},{['007', 'NA', 'yes'][label]}"
        for id, (a, b, c), label in zip(ids, rows, labels, strict=True)
    ]
    (tmp_path / "birds.csv").write_text("\n".join(["ID,a,b,c,kind", *lines]), encoding="utf-8")
    return tmp_path / "birds.csv"


@pytest.fixture
def built(cli, table):
    folder = table.parent / "c"
    assert (
        cli("build", table, "--label", "kind", "--out", folder, "--learner", "neighbors", "--set", "steps=40").status
        == 0
    )
    return folder


def test_build_reports_what_it_read_and_gained(cli, table, monkeypatch):
    monkeypatch.chdir(table.parent)
    run = cli("build", table, "--label", "kind", "--set", "effort=low", "--json")
    (facts,) = run.lines
    assert facts["columns"] == {"a": "number", "b": "number", "c": "number"} and "number: a, b, c" in run.err
    assert (facts["items"], facts["index"], facts["format"], facts["heldout"]["metric"]) == (
        120,
        "flat",
        FORMAT,
        "p@10",
    )
    (again,) = cli("info", "indexes/birds", "--json").lines
    assert all(again[key] == facts[key] for key in ("items", "learner", "dimensions", "heldout"))


def test_ids_and_labels_come_back_as_written(cli, built, table):
    answers = cli("query", built, "--file", table, "-k", 1, "--json").lines
    written = [line.split(",") for line in table.read_text(encoding="utf-8").splitlines()[1:]]
    assert [(a["hits"][0]["id"], a["hits"][0]["label"]) for a in answers] == [(row[0], row[-1]) for row in written]
    assert "fields" not in answers[0]["hits"][0]


def test_a_query_by_id_leaves_it_out_and_shows_fields(cli, built):
    (answer,) = cli("query", built, "--id", "0007", "-k", 500, "--json").lines
    assert len(answer["hits"]) == 119 and "0007" not in [hit["id"] for hit in answer["hits"]]
    assert list(answer["hits"][0]["fields"]) == ["ID", "a", "b", "c", "kind"]
    assert np.all(np.diff([hit["score"] for hit in answer["hits"]]) <= 0)


def test_columns_are_matched_by_name(cli, built):
    answers = [
        cli("classify", built, "--row", row, "--json").lines
        for row in ('{"a":1,"b":0,"c":2}', '{"C":2,"a":1,"b":0}', "[1,0,2]")
    ]
    assert answers[0] == answers[1] == answers[2] and answers[0][0]["label"] == "007"
    missing = cli("classify", built, "--row", '{"a":1,"c":2}')
    assert missing.status == 2 and "'b'" in missing.err


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("query {c} --id nobody", "nobody"),
        ("query {c} --id NA -k 0", "k must"),
        ("query {c}", "exactly one"),
        ("query {c} --row {{", "not JSON"),
        ("query {c} words", "text"),
        ("query {c} --id NA --where size=3", "size"),
        ("query {c}/none --id NA", "not a collection"),
        ("query {t} --id NA", "it is a file"),
        ("classify {c} --id NA --abstain 2", "abstain"),
        ("remove {c} NA nobody", "nobody"),
        ("rollback {c}", "no previous"),
        ("export {c} --format pdf --out {c}.pdf", "matrix"),
        ("build {t} --out {c}", "--force"),
        ("build {t} --out {t}/.. --force", "--out"),
        ("build {t} --out {c}2/deep --label sort", "sort"),
        ("build {t} --out {c}2 --learner neighbours", "neighbors"),
        ("build {t} --out {c}2 --set rnak=2", "rank"),
        ("build {t} --out {c}2 --set rank=0", "at least 1"),
        ("build {t} --out {c}2 --set rank", "NAME=VALUE"),
        ("build {t}.missing --out {c}2", "birds.csv.missing'. Check the path."),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(cli, built, table, files_in, arguments, named):
    before = files_in(table.parent)
    run = cli(*arguments.format(c=built, t=table).split(), "--json")
    assert (run.status, run.out) == (2, "") and named in run.err and "Traceback" not in run.err
    assert files_in(table.parent) == before


def test_every_command_prints_for_people_and_for_programs(cli, built, table):
    pairs = table.with_name("pairs.csv")
    pairs.write_text("id_a,id_b,label\n0007,NA,1\n1e5,r3,-1\n")
    commands = {
        "query --id NA --explain --where a>-9": "near by",
        "classify --id NA": "confidence",
        f"compare {pairs}": "verdict",
        f"evaluate {table}": "precision@10",
        f"evaluate --pairs {pairs}": "auc",
        "info": "counts",
        f"add {table}": "replaced 120",
        f"feedback {pairs}": "2 pairs",
        "retrain --force": "Switched",
        "rollback": "neighbors",
        f"export --format vectors --force --out {table.with_name('v.npz')}": "120",
    }
    for command, expected in commands.items():
        name, *rest = command.split()
        assert expected in cli(name, built, *rest).out
        assert cli(name, built, *rest, "--json").lines


def test_stored_numbers_keep_their_digits(cli, tmp_path, monkeypatch):
    table, folder = tmp_path / "t.csv", tmp_path / "c"
    table.write_text("name,lat\nAlder Bakery,41.87811\nAlder Bakery,41.87812\nElm Books,12.5\nCedar Garage,-3.25\n")
    cli("build", table, "--out", folder)
    monkeypatch.setattr("sys.stdin", io.StringIO("s\n" * 6))
    for command in (["query", "--id", 0], ["select"], ["dedupe"], ["suggest"], ["review"]):
        out = cli(command[0], folder, *command[1:]).out
        assert "87812" in out, command
    assert not [line for line in out.splitlines() if "lat" in line and "=" in line]  # no two are equal


def test_cell_text_cannot_drive_the_terminal(cli, tmp_path):
    rows = [{"id": "\x1b[2Jone", "text": "[bold]red\x1b]0;title\x07 apple\nline"}, {"id": "two", "text": "green pear"}]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cli("build", tmp_path / "t.jsonl", "--out", tmp_path / "c")
    out = cli("query", tmp_path / "c", "apple").out
    assert "\x1b" not in out and "[bold]red\\x1b]0;title\\x07 apple\\nline" in out


@pytest.mark.parametrize("command", [entry.name for entry in simsearch_commands()])
def test_help(cli, command):
    run = cli(command, "--help")
    assert run.status == 0 and ("--json" in run.out) == (command != "serve")


def test_queries_import_nothing_heavy(cli, built, tmp_path):
    (tmp_path / "t.csv").write_text(
        "text,label\n" + "".join(f"a {word} number {i},{word}\n" for i in range(20) for word in ("cat", "dog"))
    )
    assert (
        cli(
            "build",
            tmp_path / "t.csv",
            "--label",
            "label",
            "--out",
            tmp_path / "t",
            "--learner",
            "landmark",
            "--set",
            "steps=5",
        ).status
        == 0
    )

    def imported(*arguments):
        run = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "simsearch", "query", *arguments],
            capture_output=True,
            text=True,
            check=True,
        )
        return {line.split("|")[-1].strip().split(".")[0] for line in run.stderr.splitlines()}

    numeric = imported(built, "--id", "NA")
    assert "faiss" in numeric and not numeric & {"sklearn", "scipy", "pyarrow", "pandas", "rich"}
    assert not imported(tmp_path / "t", "a cat") & {"sklearn", "pyarrow", "pandas"}


def test_the_demo_shows_a_gain(cli):
    run = cli("demo")
    plain, learned = next(line for line in run.out.splitlines() if line.startswith("precision@10")).split()[1:]
    assert float(learned) > float(plain) and "query" in run.out


def test_an_option_that_takes_one_value_is_refused_twice(cli, built):
    run = cli("query", built, "--id", "r1", "--id", "r2", "-k", "1", "-k", "2")
    assert (run.status, run.out) == (2, "")
    assert "-k was given 2 times" in run.err and "--id was" not in run.err


def test_a_text_is_not_taken_for_a_pattern_of_files_on_windows(monkeypatch):
    options = {}
    monkeypatch.setattr(TyperGroup, "main", lambda self, *arguments, **given: options.update(given))
    main()
    assert options["windows_expand_args"] is False


def test_a_value_that_is_dropped_draws_a_warning(cli, built):
    run = cli("query", built, "--id", "r1", "--where", "kind!=NA|yes")
    assert "kind not in NA,yes" in run.err


def test_a_file_given_as_a_text_draws_a_hint(cli, tmp_path):
    file = tmp_path / "notes.csv"
    file.write_text("text\nmy card was lost\nthe parcel is late\n")
    cli("build", file, "--type", "text=text", "--out", tmp_path / "c")
    assert "put --file before it" in cli("query", tmp_path / "c", file).err
    assert not cli("query", tmp_path / "c", "absent.csv").err
