"""Categories and words in a query that a view was not fitted on."""

from collections.abc import Mapping

import numpy as np

from simsearch.encoders.basic import Categories, codes_among
from simsearch.encoders.text.ngrams import Ngrams, Tokens
from simsearch.encoders.views import Encoding, View
from simsearch.errors import listed, warn
from simsearch.numeric.arrays import Array
from simsearch.tables import Table
from simsearch.tables.blanks import blank_rows
from simsearch.tables.values.cells import shown

_MOST_NAMED = 5


def unknown_to(view: View, queries: Table) -> dict[str, Array]:
    """For each column that has any, a mask of the queries."""
    found = {}
    for part in view.parts if isinstance(view, Encoding) else ():
        if isinstance(part.encoder, Categories):
            cells = queries.column(part.columns[0])
            unknown = (codes_among(part.state["values"], cells) < 0) & cells.astype(bool)
            if unknown.any():
                found[part.columns[0]] = unknown
    return found


def vocabulary_shares(view: View, rows: Table) -> Array:
    """How much of each row's text, by weight, is in the vocabulary. Of several columns, the least counts."""
    shares = np.ones(len(rows))
    for part in view.parts if isinstance(view, Encoding) else ():
        if isinstance(part.encoder, Ngrams | Tokens):
            is_known = np.zeros(part.width, np.float32)
            for span in part.encoder.vocabulary(part.state):
                is_known[span] = 1
            given = ~blank_rows(rows, part.columns)
            shares[given] = np.minimum(shares, part.encode(rows).power(2) @ is_known)[given]
    return shares


def warn_of_unknown(queries: Table, unknown: Mapping[str, Array]) -> None:
    named = []
    for name, rows in unknown.items():
        values = dict.fromkeys(queries.column(name)[rows])
        named.append(f"the column {shown(name)} has no {listed(map(shown, values), _MOST_NAMED)}")
    if named:
        warn(f"Some categories are unknown, and say nothing of their queries: {'; '.join(named)}. Check the spelling.")
