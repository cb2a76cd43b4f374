"""Commands that ask a collection."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import simsearch
from simsearch.cli.options import Cluster, Folder, Json, Pairs, Queries
from simsearch.cli.output import cell, emit, say, show_table
from simsearch.errors import SimsearchError

Text = Annotated[str | None, Argument(metavar="[TEXT]", help="A text to look for.", show_default=False)]
Id = Annotated[str | None, Option("--id", metavar="ID", help="An item of the collection, which is left out.")]
Row = Annotated[str | None, Option(metavar="JSON", help="A row, such as '{\"width\": 3}', or a list of numbers.")]
File = Annotated[Path | None, Option("--file", metavar="FILE", help="A file with a query in each row.")]


def _queries(text: str | None, id: str | None, row: str | None, file: Path | None) -> Any:
    """The queries, or None if they are given by id."""
    if sum(given is not None for given in (text, id, row, file)) != 1:
        raise SimsearchError("Give exactly one of TEXT, --id, --row and --file.")
    if row is None:
        return file if text is None else [text]
    try:
        parsed = json.loads(row)
    except (ValueError, RecursionError) as error:
        raise SimsearchError(f"--row is not JSON ({error}). Write it like '{{\"width\": 3}}'.") from None
    if not isinstance(parsed, dict | list):
        raise SimsearchError("--row takes a JSON object of cells, or a list of numbers.")
    return [parsed]


def query(
    folder: Folder,
    text: Text = None,
    id: Id = None,
    row: Row = None,
    file: File = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many hits.")] = 10,
    where: Annotated[
        list[str] | None, Option(metavar="COND", help="COL=VALUE, or with != < <= > >=. Repeats; all must hold.")
    ] = None,
    exact: Annotated[bool, Option("--exact", help="Compare with every item.")] = False,
    explain: Annotated[bool, Option("--explain", help="Say which columns made each hit near or far.")] = False,
    fields: Annotated[bool, Option("--fields", help="With --file, print each hit's stored row too.")] = False,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Find the most similar items."""
    queries = _queries(text, id, row, file)
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        if queries is None:
            hits = collection.similar_to([id], k, where=where, exact=exact)
        else:
            hits = collection.search(queries, k, where=where, exact=exact)
    schema = collection._state().model.schema
    for number, answer in enumerate(hits.to_dicts(fields=fields or file is None, explain=explain)):
        if as_json:
            emit(answer)
            continue
        if file is not None:
            say("\n" * bool(number) + f"Query {number + 1}")
        show_hits(answer["hits"], hidden=(schema.id_column, schema.label_column))


def show_hits(hits: list[dict[str, Any]], hidden: tuple[str | None, ...]) -> None:
    if not hits:
        return say("No item matches.")
    columns = {"id": [hit["id"] for hit in hits], "score": [hit["score"] for hit in hits]}
    if any(hit["label"] is not None for hit in hits):
        columns["label"] = [hit["label"] for hit in hits]
    if "explanation" in hits[0]:
        columns["near by"] = [_strongest(hit["explanation"], 1) for hit in hits]
        columns["far by"] = [_strongest(hit["explanation"], -1) for hit in hits]
    names = [name for name in hits[0].get("fields", ()) if name not in hidden]
    if len(names) == 1:
        columns[f"{names[0]} "] = [hit["fields"][names[0]] for hit in hits]
    elif names:
        columns["fields"] = ["  ".join(f"{name}={cell(hit['fields'][name])}" for name in names) for hit in hits]
    return show_table(list(columns), zip(*columns.values(), strict=True), cut=bool(names))


def _strongest(effects: dict[str, float], sign: int) -> list[str]:
    least = 0.02 * max(map(abs, effects.values()))
    return [f"{name} {effect:+.2f}" for name, effect in effects.items() if sign * effect > least][
        : 3 if sign > 0 else 2
    ]


def classify(
    folder: Folder,
    text: Text = None,
    id: Id = None,
    row: Row = None,
    file: File = None,
    k: Annotated[
        int | None, Option("-k", metavar="N", help="How many neighbours vote; training chose a default.")
    ] = None,
    abstain: Annotated[
        float | None,
        Option(metavar="RATE", help="Say unknown to queries less familiar than all but this share of known ones."),
    ] = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Label queries by the vote of their neighbours."""
    queries, ids = _queries(text, id, row, file), None if id is None else [id]
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        answers = collection.classify(queries, k, ids=ids, abstain=abstain).to_dicts()
    if as_json:
        for answer in answers:
            emit(answer)
        return
    rows = [
        ("(unknown)" if a["label"] is None else a["label"], f"{a['confidence']:.3f}", a["neighbors"]) for a in answers
    ]
    show_table(["label", "confidence", "neighbours"], rows, cut=True)


def compare(folder: Folder, pairs: Pairs, queries: Queries = None, as_json: Json = False) -> None:
    """Score given pairs, and call each similar or different."""
    from simsearch.tables import read_pairs

    given = read_pairs(pairs)
    answers = simsearch.Collection.open(folder).compare(given, queries=queries).to_dicts()
    answers = [
        {"id_a": a, "id_b": b, **answer}
        for a, b, answer in zip(given.first.tolist(), given.second.tolist(), answers, strict=True)
    ]
    if as_json:
        for answer in answers:
            emit(answer)
        return
    rows = [(a["id_a"], a["id_b"], a["score"], "similar" if a["similar"] else "different") for a in answers]
    show_table(["id_a", "id_b", "score", "verdict"], rows)
