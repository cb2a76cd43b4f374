"""`simsearch suggest`."""

from typing import Annotated

from typer import Option

import simsearch
from simsearch.cli.options import Cluster, Csv, Folder, Json, Queries
from simsearch.cli.output import print_result, row_in_a_line, say, show_table
from simsearch.cli.pair_output import percent


def suggest(
    folder: Folder,
    n: Annotated[int, Option("-n", metavar="N", help="How many pairs.")] = 10,
    queries: Queries = None,
    fields: Annotated[bool, Option("--fields", help="With --json or --csv, print the rows' cells too.")] = False,
    cluster: Cluster = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """List the pairs whose verdicts would teach the most."""
    with simsearch.Collection.open(folder, cluster=cluster) as collection:
        result = collection.suggest(n, queries=queries)
    if print_result(result, as_json=as_json, as_csv=as_csv, fields=fields):
        return
    if not len(result):
        say("There is no pair left to ask about.")
        return
    rows = []
    for pair in result.to_dicts(fields=True):
        rows.append((pair["id_a"], pair["id_b"], percent(pair["probability"]), f"a: {row_in_a_line(pair['fields_a'])}"))
        rows.append(("", "", "", f"b: {row_in_a_line(pair['fields_b'])}"))
    show_table(["id_a", "id_b", "probability", "rows"], rows, cut=True)
    say("\n`simsearch review` asks you about them, and `simsearch feedback` takes a file of verdicts.")
