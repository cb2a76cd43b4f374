"""`simsearch audit`."""

from typing import Annotated

from typer import Option

import simsearch
from simsearch.cli.classify import label_cell
from simsearch.cli.options import Csv, Folder, Json
from simsearch.cli.output import print_result, say, show_table


def audit(
    folder: Folder,
    n: Annotated[int, Option("-n", metavar="N", help="The most items to list.")] = 20,
    where: Annotated[
        list[str] | None, Option(metavar="COND", help="Audit only the items that pass, among themselves; repeats.")
    ] = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """List the labels that are probably wrong, as judged by models that never saw them."""
    found = simsearch.Collection.open(folder).audit(n, where=where)
    if print_result(found, as_json=as_json, as_csv=as_csv):
        return
    if not found.doubted:
        say(f"None of the {found.checked:,} labels is doubted.")
        return
    lines = found.to_dicts()
    columns = {"id": [line["id"] for line in lines], "label": [label_cell(line["label"]) for line in lines]}
    if lines[0]["confidence"] is None:  # the suggestions are estimates of a quantity
        columns["suggested"] = [line["suggested"] for line in lines]
    else:
        columns["suggested"] = [label_cell(line["suggested"]) for line in lines]
        columns["confidence"] = [f"{line['confidence']:.3f}" for line in lines]
    columns["neighbours"] = [line["neighbors"] for line in lines]
    show_table(list(columns), zip(*columns.values(), strict=True), cut=True)
    say(
        f"\nThe {len(found):,} most doubted of {found.checked:,} labels; the neighbours disagree with "
        f"{found.doubted:,} in all.\nSome are just hard cases, so read each row before you correct it with `update`."
    )
