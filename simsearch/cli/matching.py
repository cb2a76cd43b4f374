"""Commands that match and de-duplicate."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import simsearch
from simsearch.cli import options
from simsearch.cli.output import percent, print_result, row_in_a_line, say, show_columns, strongest
from simsearch.errors import SimsearchError
from simsearch.registry.settings import parse_assignments

_MOST_REASONS = 3
_SHOWN_CLUSTERS = 15
_SHOWN_OF_EACH = 6

MinProbability = Annotated[
    float, Option(metavar="P", help="The threshold. Raise it for fewer wrong matches, or lower it to miss fewer.")
]
Explain = Annotated[bool, Option("--explain", help="Say which columns spoke for and against.")]


@options.reads("file")
def match(
    folder: options.Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="The rows to find in the collection.")],
    min_probability: MinProbability = 0.5,
    one_to_one: Annotated[bool, Option("--one-to-one", help="Give no item to two rows.")] = False,
    names: Annotated[
        list[str] | None, Option("--map", metavar="THEIRS=OURS", help="Compare a column of FILE with this one of DIR.")
    ] = None,
    explain: Explain = False,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """For each row of another table, find the item that is the same thing, or none."""
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        result = collection.match(
            file,
            min_probability=min_probability,
            one_to_one=one_to_one,
            map=parse_assignments(names, "--map"),
            explain=explain,
        )
    if print_result(result, as_json=as_json, as_csv=as_csv):
        return
    columns = {
        "query": result.queries.tolist(),
        "match": list(map(_answer, result.ids, result.candidates)),
        "probability": list(map(percent, result.probabilities)),
        **_reasons(result.explanations),
    }
    show_columns(columns)
    matched = sum(id is not None for id in result.ids)
    say(f"\n{matched:,} of {len(result):,} rows have a match, at a probability of {min_probability:g} or more.")


def _answer(id: str | None, candidate: str | None) -> str:
    if id is not None:
        return id
    if candidate is None:
        return "none"
    return f"none (likeliest: {candidate})"


@options.reads("source")
def dedupe(
    source: Annotated[Path, Argument(metavar="DIR|FILE", help="A collection, or a table.")],
    min_probability: MinProbability = 0.5,
    previous: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier output, whose clusters keep their names.")
    ] = None,
    merged: Annotated[bool, Option("--merged", help="Give one complete row for each cluster.")] = False,
    explain: Explain = False,
    id_column: options.IdColumn = None,
    columns: options.Columns = None,
    types: options.Types = None,
    compare: options.Compare = None,
    fields: Annotated[bool, Option("--fields", help="With --json, print the rows' cells too, as --csv does.")] = False,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """Group the rows that are the same thing. With --csv, print the table with each row's cluster."""
    from simsearch.storage.folder import CATALOG
    from simsearch.tables.formats.file import options_of

    reading = options.column_options(id_column, columns, types)
    reading["compare"] = parse_assignments(compare, "--compare") or None
    if Path(source, CATALOG).exists():
        if options_of(source) or any(value is not None for value in reading.values()):
            raise SimsearchError(
                "Options such as --id, --columns, --type and --skip say how to read a file. "
                "For a collection, give them to `simsearch build`."
            )
        with simsearch.Collection.open(Path(source), cluster=cluster) as collection:
            result = collection.dedupe(min_probability=min_probability, previous=previous, explain=explain)
    elif cluster is not None:
        raise SimsearchError("--cluster searches a collection's shards. Make one with `simsearch build --shards N`.")
    else:
        result = simsearch.dedupe(
            source, min_probability=min_probability, previous=previous, explain=explain, **reading
        )
    if merged:
        _print_merged(result.merged(), as_json, as_csv)
    elif not print_result(result, as_json=as_json, as_csv=as_csv, fields=fields or as_csv):
        _show_clusters(result)


def _print_merged(result: "simsearch.Merged", as_json: bool, as_csv: bool) -> None:
    if print_result(result, as_json=as_json, as_csv=as_csv):
        return
    shown = sorted(result.to_dicts(), key=lambda line: -len(line["ids"]))[:_SHOWN_CLUSTERS]
    columns = {
        "cluster": [line["cluster"] for line in shown],
        "rows": [len(line["ids"]) for line in shown],
        "merged": [row_in_a_line(line["fields"]) for line in shown],
    }
    show_columns(columns, cut=True)
    say(f"\nThese are the largest of {len(result):,} clusters. --csv prints them all.")


def _show_clusters(result: "simsearch.Clusters") -> None:
    """The first clusters that have several rows, and a count of all."""
    members: dict[str, list[int]] = {}
    for row in (result.sizes > 1).nonzero()[0].tolist():
        members.setdefault(result.clusters[row], []).append(row)
    if not members:
        say(f"None of the {len(result):,} rows has a duplicate. A lower --min-probability finds less certain ones.")
        return
    shown = result.take([row for rows in list(members.values())[:_SHOWN_CLUSTERS] for row in rows[:_SHOWN_OF_EACH]])
    lines = shown.to_dicts(fields=True)
    columns = {
        "cluster": shown.clusters.tolist(),
        "id": shown.ids.tolist(),
        "probability": list(map(percent, shown.probabilities)),
        **_reasons(shown.explanations),
        "row": [row_in_a_line(line["fields"]) for line in lines],
    }
    show_columns(columns, cut=True)
    repeated = sum(map(len, members.values()))
    distinct = len(result) - repeated + len(members)
    say(f"\nThe {len(result):,} rows are {distinct:,} distinct things; {len(members):,} of those have several rows.")
    say("--csv prints every row with its cluster.")


def compare(
    folder: options.Folder,
    pairs: Annotated[Path, Argument(metavar="PAIRS", help="A file of id_a and id_b.")],
    queries: options.Queries = None,
    min_probability: MinProbability = 0.5,
    explain: Explain = False,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """Give each pair a probability, and call it similar or different."""
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        result = collection.compare(pairs, queries=queries, min_probability=min_probability, explain=explain)
    if print_result(result, as_json=as_json, as_csv=as_csv):
        return
    columns = {
        "id_a": result.ids_a.tolist(),
        "id_b": result.ids_b.tolist(),
        "score": result.scores.tolist(),
        "probability": list(map(percent, result.probabilities)),
        "verdict": ["similar" if similar else "different" for similar in result.similar],
        **_reasons(result.explanations),
    }
    show_columns(columns)
    say(
        f"\n{result.similar.sum():,} of {len(result):,} pairs are similar. "
        f"The threshold is a probability of {min_probability:g}; --min-probability sets it."
    )


def _reasons(explanations: list[dict[str, float]] | None) -> dict[str, list[object]]:
    """The columns "for" and "against" of a table, if there are explanations."""
    if explanations is None:
        return {}
    effects = [{name: effect for name, effect in each.items() if name != "(prior)"} for each in explanations]
    return {
        "for": [strongest(each, 1, _MOST_REASONS) for each in effects],
        "against": [strongest(each, -1, _MOST_REASONS) for each in effects],
    }
