"""Names for clusters, which they keep from one run to the next."""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, option
from simsearch.numeric.arrays import Array
from simsearch.tables.schema.roles import id_texts
from simsearch.tables.sheet import match
from simsearch.tables.sources import open_sheet
from simsearch.tables.values.ids import id_array


def read_names(previous: Any) -> dict[str, str]:
    """By id, the name of each row's cluster in an earlier output of `dedupe`."""
    sheet = open_sheet(previous)
    found = match(["id", "cluster"], sheet.columns)
    if sheet.rows and len(found) < 2:
        raise SimsearchError(
            f"{option('--previous')} needs the columns id and cluster, and {sheet.name} lacks one. "
            f"Give an earlier output of dedupe, made without {option('--merged')}."
        )
    if not sheet.rows:
        return {}
    return dict(zip(*(id_texts(sheet, found[name]).tolist() for name in ("id", "cluster")), strict=True))


def cluster_names(ids: Array, typical: Array, earlier: Mapping[str, str]) -> Array:
    """For each row, its cluster's name. `typical` has the cluster's most typical row, whose id a new one takes.

    An earlier name goes to the cluster that has most of its rows, and a cluster takes the name of its largest part.
    """
    leaders = np.unique(typical)
    if not earlier and len(np.unique(ids[leaders])) == len(leaders):
        return np.asarray(ids[typical])
    parts = Counter(
        (leader, earlier[id]) for leader, id in zip(typical.tolist(), ids.tolist(), strict=True) if id in earlier
    )
    # Of equal parts, the one with the row that gave the name keeps it.
    namesakes = dict(zip(ids.tolist(), typical.tolist(), strict=True))
    names: dict[int, str] = {}
    taken: set[str] = set()
    for leader, name in sorted(parts, key=lambda part: (-parts[part], namesakes.get(part[1]) != part[0], part[1])):
        if leader not in names and name not in taken:
            names[leader] = name
            taken.add(name)

    taken.update(earlier.values())
    for leader, id in zip(leaders.tolist(), ids[leaders].tolist(), strict=True):
        if leader not in names:
            numbered = (name for number in itertools.count(2) if (name := f"{id}-{number}") not in namesakes)
            names[leader] = next(name for name in itertools.chain([id], numbered) if name not in taken)
            taken.add(names[leader])
    return id_array([names[leader] for leader in typical.tolist()])
