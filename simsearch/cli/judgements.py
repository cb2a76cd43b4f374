"""`simsearch judgements`."""

import simsearch
from simsearch.cli.options import Csv, Folder, Json
from simsearch.cli.output import print_result, say, show_table, stored_cell


def judgements(folder: Folder, as_json: Json = False, as_csv: Csv = False) -> None:
    """List the stored feedback: each pair once, with its latest verdict."""
    found = simsearch.Collection.open(folder).judgements()
    if print_result(found, as_json=as_json, as_csv=as_csv):
        return
    lines = found.to_dicts()
    if not lines:
        say("There is no feedback yet. `simsearch feedback` stores some.")
        return
    for line in lines:
        line["verdict"] = "similar" if line["label"] > 0 else "different"
        if "fields" in line:
            line["query"] = stored_cell([value for value in line["fields"].values() if value is not None])
    headers = [name for name in ("id_a", "id_b", "verdict", "grade", "query") if any(name in line for line in lines)]
    show_table(headers, [[line.get(name) for name in headers] for line in lines], cut=True)
