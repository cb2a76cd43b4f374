"""`simsearch classify`."""

from typing import Annotated, Any

from typer import Option

import simsearch
from simsearch.cli.options import Cluster, Csv, Folder, Json
from simsearch.cli.output import print_result, show_table, stored_cell
from simsearch.cli.queries import File, Row, Text, given_queries
from simsearch.cli.reading import reads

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


@reads("file")
def classify(
    folder: Folder,
    text: Text = None,
    id: _Ids = None,
    row: Row = None,
    file: File = None,
    k: Voters = None,
    where: Among = None,
    abstain: _Abstain = None,
    cluster: Cluster = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Give queries a class, or tags, by the vote of their neighbours."""
    queries = given_queries(text, id, row, file)
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        answers = collection.classify(queries, k, ids=id, abstain=abstain, where=where)
    if print_result(answers, as_json=as_json, as_csv=as_csv):
        return
    rows = [
        (line["query"], label_cell(line["label"]), f"{line['confidence']:.3f}", _runner_up(line), line["neighbors"])
        for line in answers.to_dicts()
    ]
    show_table(["query", "label", "confidence", "runner-up", "neighbours"], rows, cut=True)


def label_cell(label: Any) -> str:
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
    label, chance = others[0]
    return f"{label} {chance:.3f}"
