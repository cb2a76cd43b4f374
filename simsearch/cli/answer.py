"""Commands that get answers from neighbours."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import simsearch
from simsearch.cli import options
from simsearch.cli.output import print_result, report, say, show_columns, show_table, stored_cell
from simsearch.cli.start import holds_predictor
from simsearch.errors import SimsearchError

Voters = Annotated[int | None, Option("-k", metavar="N", help="How many neighbours count; training chose a default.")]
Among = Annotated[
    list[str] | None, Option("--where", metavar="COND", help="Only items that pass count, as in query; repeats.")
]
_Ids = Annotated[
    list[str] | None,
    Option(
        "--id",
        metavar="ID",
        help="An item; repeats. It does not vote, but the model has learned its label, so this is no check on that "
        "label: `audit` is.",
    ),
]
_Abstain = Annotated[
    float | None,
    Option(metavar="RATE", help="Say unknown to queries less familiar than all but this share of known ones."),
]
_Folder = Annotated[Path, Argument(metavar="DIR", help="A collection whose label is a quantity, or what fit wrote.")]
_File = Annotated[Path, Argument(metavar="FILE", help="The rows to predict for.")]


@options.reads("file")
def classify(
    folder: options.Folder,
    text: options.Text = None,
    id: _Ids = None,
    row: options.Row = None,
    file: options.File = None,
    k: Voters = None,
    where: Among = None,
    abstain: _Abstain = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """Give queries a class, or tags, by the vote of their neighbours."""
    queries = options.given_queries(text, id, row, file)
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        answers = collection.classify(queries, k, ids=id, abstain=abstain, where=where)
    if print_result(answers, as_json=as_json, as_csv=as_csv):
        return
    rows = [
        (line["query"], _label_cell(line["label"]), f"{line['confidence']:.3f}", _runner_up(line), line["neighbors"])
        for line in answers.to_dicts()
    ]
    show_table(["query", "label", "confidence", "runner-up", "neighbours"], rows, cut=True)


def _label_cell(label: Any) -> str:
    if label is None:
        return "(unknown)"
    if label == []:
        return "(no tags)"
    return stored_cell(label)


def _runner_up(line: dict[str, Any]) -> str:
    given = len(line["label"]) if isinstance(line["label"], list) else 1
    others = list(line["probabilities"].items())[given:]
    if not others:
        return ""
    label, probability = others[0]
    return f"{label} {probability:.3f}"


@options.reads("file")
def predict(
    folder: _Folder,
    file: _File,
    k: Voters = None,
    where: Among = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """Estimate a quantity from comparable items, or apply a fitted model."""
    if holds_predictor(folder):
        if k is not None or where or cluster:
            raise SimsearchError(f"{folder} is a fitted model, with no items. Leave out -k, --where and --cluster.")
        predictions = simsearch.Model.open(folder).predictions(file)
        if not print_result(predictions, as_json=as_json, as_csv=as_csv):
            rows = [[line["query"], line["prediction"]] for line in predictions.to_dicts()]
            show_table(["query", "prediction"], rows)
        return
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        estimates = collection.predict(file, k, where=where)
    if not print_result(estimates, as_json=as_json, as_csv=as_csv):
        keys = ("query", "prediction", "low", "high", "neighbors")
        rows = [[line[key] for key in keys] for line in estimates.to_dicts()]
        show_table(["query", "prediction", "90% from", "to", "comparables"], rows, cut=True)


def audit(
    folder: options.Folder,
    n: Annotated[int, Option("-n", metavar="N", help="The most items to list.")] = 20,
    where: Annotated[
        list[str] | None, Option(metavar="COND", help="Audit only the items that pass, among themselves; repeats.")
    ] = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """List the labels that are probably wrong, as judged by models that never saw them."""
    found = simsearch.Collection.open(folder).audit(n, where=where)
    if print_result(found, as_json=as_json, as_csv=as_csv):
        return
    if not found.doubted:
        say(f"None of the {found.checked:,} labels is doubted.")
        return
    lines = found.to_dicts()
    columns = {"id": [line["id"] for line in lines], "label": [_label_cell(line["label"]) for line in lines]}
    if lines[0]["confidence"] is None:  # the suggestions are estimates of a quantity
        columns["suggested"] = [line["suggested"] for line in lines]
    else:
        columns["suggested"] = [_label_cell(line["suggested"]) for line in lines]
        columns["confidence"] = [f"{line['confidence']:.3f}" for line in lines]
    columns["neighbours"] = [line["neighbors"] for line in lines]
    show_columns(columns, cut=True)
    say(
        f"\nThe {len(found):,} most doubted of {found.checked:,} labels; the neighbours disagree with "
        f"{found.doubted:,} in all.\nSome are just hard cases, so read each row before you `confirm` or correct it."
    )


def confirm(
    folder: options.Folder,
    ids: Annotated[list[str], Argument(metavar="ID...", help="The items whose labels you have checked.")],
    label: Annotated[
        list[str] | None, Option("--label", metavar="LABEL", help="Correct them to this first; repeats for tags.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Take the confirmations back.")] = False,
    as_json: options.Json = False,
) -> None:
    """Store that labels are right, so that audit leaves them out."""
    items = simsearch.Collection.open(folder)
    count = items.confirm(ids, label=[_one_label(label, items)] * len(ids) if label else None, undo=undo)
    sentence = f"{count:,} are no longer confirmed." if undo else f"Confirmed {count:,}. `audit` will not list them."
    report(sentence, {"unconfirmed" if undo else "confirmed": count}, as_json)


def _one_label(given: list[str], items: "simsearch.Collection") -> str | list[str]:
    if items.info(thorough=False)["task"] == "tags":
        return given
    if len(given) > 1:
        raise SimsearchError("Each item has one label here, so give --label once.")
    return given[0]


def confirmed(folder: options.Folder, as_json: options.Json = False, as_csv: options.Csv = False) -> None:
    """List the items whose labels are confirmed."""
    found = simsearch.Collection.open(folder).confirmed()
    if print_result(found, as_json=as_json, as_csv=as_csv):
        return
    if not len(found):
        say("No label is confirmed yet. `simsearch confirm` stores that one is right.")
        return
    show_columns({"id": found.ids.tolist(), "label": list(map(_label_cell, found.labels))}, cut=True)
