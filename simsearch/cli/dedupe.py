"""`simsearch dedupe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import simsearch
from simsearch.cli.options import Cluster, Columns, Compare, Csv, IdColumn, Json, Types, split_columns
from simsearch.cli.output import print_result, row_in_a_line, say, show_table
from simsearch.cli.pair_output import Explain, MinProbability, percent, reasons
from simsearch.cli.reading import reads
from simsearch.errors import SimsearchError
from simsearch.registry.settings import parse_assignments

if TYPE_CHECKING:
    from simsearch.collection.clusters import Clusters

_SHOWN_CLUSTERS = 15
_SHOWN_OF_EACH = 6


@reads("source")
def dedupe(
    source: Annotated[Path, Argument(metavar="DIR|FILE", help="A collection, or a table.", show_default=False)],
    min_probability: MinProbability = 0.5,
    explain: Explain = False,
    id_column: IdColumn = None,
    columns: Columns = None,
    types: Types = None,
    compare: Compare = None,
    fields: Annotated[bool, Option("--fields", help="With --json, print the rows' cells too, as --csv does.")] = False,
    cluster: Cluster = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Group the rows that are the same thing. With --csv, print the table with each row's cluster."""
    from simsearch.storage.folder import CATALOG
    from simsearch.tables.formats.file import options_of

    reading: dict[str, Any] = {
        "ids": id_column,
        "columns": split_columns(columns),
        "types": parse_assignments(types or [], "--type") or None,
        "compare": parse_assignments(compare or [], "--compare") or None,
    }
    if Path(source, CATALOG).exists():
        if options_of(source) or any(value is not None for value in reading.values()):
            raise SimsearchError(
                "Options such as --id, --columns, --type and --skip say how to read a file. "
                "For a collection, give them to `simsearch build`."
            )
        with simsearch.Collection.open(Path(source), cluster=cluster) as collection:
            result = collection.dedupe(min_probability=min_probability, explain=explain)
    elif cluster is not None:
        raise SimsearchError("--cluster searches a collection's shards. Make one with `simsearch build --shards N`.")
    else:
        result = simsearch.dedupe(source, min_probability=min_probability, explain=explain, **reading)
    if not print_result(result, as_json=as_json, as_csv=as_csv, fields=fields or as_csv):
        _show(result)


def _show(result: "Clusters") -> None:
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
        **reasons(shown.explanations),
        "row": [row_in_a_line(line["fields"]) for line in lines],
    }
    show_table(list(columns), zip(*columns.values(), strict=True), cut=True)
    repeated = sum(map(len, members.values()))
    distinct = len(result) - repeated + len(members)
    say(f"\nThe {len(result):,} rows are {distinct:,} distinct things; {len(members):,} of those have several rows.")
    say("--csv prints every row with its cluster.")
