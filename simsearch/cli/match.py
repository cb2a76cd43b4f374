"""`simsearch match`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import simsearch
from simsearch.cli.options import Cluster, Csv, Folder, Json
from simsearch.cli.output import print_result, say, show_table
from simsearch.cli.pair_output import Explain, MinProbability, percent, reasons
from simsearch.cli.reading import reads


@reads("file")
def match(
    folder: Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="The rows to find in the collection.", show_default=False)],
    min_probability: MinProbability = 0.5,
    one_to_one: Annotated[bool, Option("--one-to-one", help="Give no item to two rows.")] = False,
    explain: Explain = False,
    cluster: Cluster = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """For each row of another table, find the item that is the same thing, or none."""
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        result = collection.match(file, min_probability=min_probability, one_to_one=one_to_one, explain=explain)
    if print_result(result, as_json=as_json, as_csv=as_csv):
        return
    columns = {
        "query": result.queries.tolist(),
        "match": list(map(_answer, result.ids, result.candidates)),
        "probability": list(map(percent, result.probabilities)),
    }
    columns |= reasons(result.explanations)
    show_table(list(columns), zip(*columns.values(), strict=True))
    matched = sum(id is not None for id in result.ids)
    say(f"\n{matched:,} of {len(result):,} rows have a match, at a probability of {min_probability:g} or more.")


def _answer(id: str | None, candidate: str | None) -> str:
    if id is not None:
        return id
    if candidate is None:
        return "none"
    return f"none (likeliest: {candidate})"
