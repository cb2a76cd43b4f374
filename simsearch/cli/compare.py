"""`simsearch compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import simsearch
from simsearch.cli.options import Cluster, Csv, Folder, Json, Queries
from simsearch.cli.output import print_result, say, show_table
from simsearch.cli.pair_output import Explain, MinProbability, percent, reasons


def compare(
    folder: Folder,
    pairs: Annotated[Path, Argument(metavar="PAIRS", help="A file of id_a and id_b.", show_default=False)],
    queries: Queries = None,
    min_probability: MinProbability = 0.5,
    explain: Explain = False,
    cluster: Cluster = None,
    as_json: Json = False,
    as_csv: Csv = False,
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
    }
    columns |= reasons(result.explanations)
    show_table(list(columns), zip(*columns.values(), strict=True))
    say(
        f"\n{result.similar.sum():,} of {len(result):,} pairs are similar. "
        f"The threshold is a probability of {min_probability:g}; --min-probability sets it."
    )
