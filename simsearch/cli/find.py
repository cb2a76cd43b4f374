"""The command that finds similar items."""

from typing import Annotated, Any

from typer import Option

import simsearch
from simsearch.cli import options
from simsearch.cli.output import cell, emit, print_result, say, show_columns, show_marked, stored_cell, strongest
from simsearch.errors import SimsearchError
from simsearch.registry.settings import instance_of, parse_assignments

_MOST_NEAR_BY = 3
_MOST_FAR_BY = 2

Ids = Annotated[
    list[str] | None, Option("--id", metavar="ID", help="An item, which is left out of its own hits. Repeats.")
]
Like = Annotated[
    list[str] | None, Option(metavar="ID", help="Find more like this item. Repeats, for one list of hits.")
]
Unlike = Annotated[list[str] | None, Option(metavar="ID", help="With --like: and less like this item. Repeats.")]
Where = Annotated[
    list[str] | None, Option(metavar="COND", help="COL=VALUE, or with != < <= > >=, or JSON. Repeats; all must hold.")
]


@options.reads("file")
def query(
    folder: options.Folder,
    text: options.Text = None,
    id: Ids = None,
    row: options.Row = None,
    file: options.File = None,
    like: Like = None,
    unlike: Unlike = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many hits.")] = 10,
    where: Where = None,
    min_score: Annotated[float | None, Option(metavar="S", help="Leave out hits that score less.")] = None,
    exact: Annotated[bool, Option("--exact", help="Compare with every item.")] = False,
    passages: Annotated[bool, Option("--passages", help="Make the passages of long texts the hits.")] = False,
    distinct: Annotated[
        list[str] | None, Option(metavar="COL[=N]", help="At most N hits (or 1) share a value. Repeats.")
    ] = None,
    diverse: Annotated[
        float, Option(metavar="W", help="From 0 to 1: lower the hits that are like an earlier one.")
    ] = 0,
    boost: Annotated[
        list[str] | None,
        Option(metavar="COL=W", help="Lift hits by their rank in a number or date column; below 0 lowers. Repeats."),
    ] = None,
    offset: Annotated[int, Option(metavar="N", min=0, help="Skip so many hits, for a later page.")] = 0,
    explain: Annotated[bool, Option("--explain", help="Say which columns made each hit near or far.")] = False,
    rerank: Annotated[str | None, Option(metavar="NAME", help="A plugin that scores the best hits again.")] = None,
    settings: options.Settings = None,
    fields: Annotated[bool, Option("--fields", help="With --file, print each hit's stored row too.")] = False,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """Find the most similar items. A query is compared on the columns that it gives."""
    queries = None
    if not (like or unlike):
        queries = options.given_queries(text, id, row, file)
    elif any(given is not None for given in (text, id or None, row, file)):
        raise SimsearchError("--like and --unlike are the query. Leave out TEXT, --id, --row and --file.")
    shared: dict[str, Any] = {"where": where, "exact": exact, "min_score": min_score, "passages": passages}
    shared |= {"distinct": _limits(distinct), "diverse": diverse, "boost": _weights(boost), "offset": offset}
    if rerank is not None:
        shared["rerank"] = instance_of("reranker", rerank, parse_assignments(settings))
    elif settings:
        raise SimsearchError("--set gives a re-ranker's settings. Give --rerank with it, or give them to `build`.")
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        if like or unlike:
            hits = collection.recommend(like, unlike, k, **shared)
        elif queries is None:
            hits = collection.similar_to(id, k, **shared)
        else:
            hits = collection.search(queries, k, **shared)
    fields = fields or file is None
    if as_csv:
        print_result(hits, as_json=as_json, as_csv=as_csv, fields=fields, explain=explain)
        return
    for number, line in enumerate(hits.iter_dicts(fields=fields, explain=explain)):
        if as_json:
            emit(line)
            continue
        if number:
            say()
        if file is not None or len(hits) > 1:
            say(f"Query {cell(line['query'])}")
        _show_hits(line["hits"])


def _limits(distinct: list[str] | None) -> dict[str, int] | None:
    limits: dict[str, int] = {}
    for given in distinct or ():
        name, equals, limit = given.rpartition("=")
        if equals and not limit.strip().isdecimal():
            raise SimsearchError(f"--distinct {given!r} needs a whole number after the =, as in brand=2.")
        limits |= {name.strip(): int(limit)} if equals else {given: 1}
    return limits or None


def _weights(boost: list[str] | None) -> dict[str, float] | None:
    weights = {}
    for given in boost or ():
        name, _, weight = given.rpartition("=")
        try:
            weights[name.strip()] = float(weight)
        except ValueError:
            raise SimsearchError(f"--boost {given!r} needs a column and a number, as in year=0.2.") from None
    return weights or None


def _show_hits(hits: list[dict[str, Any]]) -> None:
    if not hits:
        say("No item matches.")
        return
    if "passage" in hits[0]:
        _show_passages(hits)
        return
    columns = {"id": [hit["id"] for hit in hits], "score": [hit["score"] for hit in hits]}
    if any(hit["label"] is not None for hit in hits):
        columns["label"] = [stored_cell(hit["label"]) for hit in hits]
    if "explanation" in hits[0]:
        columns["near by"] = [strongest(hit["explanation"], 1, _MOST_NEAR_BY) for hit in hits]
        columns["far by"] = [strongest(hit["explanation"], -1, _MOST_FAR_BY) for hit in hits]
    names = [name for name in hits[0].get("fields", ()) if not _is_shown_already(name, hits)]
    if names:
        header = f"{names[0]} " if len(names) == 1 else "fields"  # the space tells a field "score" from the score
        columns[header] = [_summary(hit, names) for hit in hits]
    show_columns(columns, cut=bool(names))


def _show_passages(hits: list[dict[str, Any]]) -> None:
    from simsearch.tables.formats.documents import is_converted

    for rank, hit in enumerate(hits):
        place = "" if is_converted(hit["id"]) else f", line {hit['line']}"
        if hit["page"] is not None:
            place = f", page {hit['page']}"
        label = None if hit["label"] is None else f"label {stored_cell(hit['label'])}"
        effects = hit.get("explanation") and f"near by {cell(strongest(hit['explanation'], 1, _MOST_NEAR_BY))}"
        facts = [hit["id"] + place, hit["heading"], label, effects, f"score {cell(hit['score'])}"]
        say("\n" * bool(rank) + "  ·  ".join(map(cell, filter(None, facts))))
        show_marked(hit["passage"], hit["marks"])


def _is_shown_already(name: str, hits: list[dict[str, Any]]) -> bool:
    """Whether a field is just the id or the label."""
    return any(all(hit["fields"].get(name) == hit[key] for hit in hits) for key in ("id", "label"))


def _summary(hit: dict[str, Any], names: list[str]) -> str:
    if len(names) == 1:
        return stored_cell(hit["fields"][names[0]])
    return "  ".join(f"{name}={stored_cell(hit['fields'].get(name))}" for name in names)
