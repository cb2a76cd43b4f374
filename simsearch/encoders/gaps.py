"""What a query lacks, and what it has that the encoders were not fitted on: categories and words."""

from collections.abc import Mapping

import numpy as np

from simsearch.encoders.basic import Categories, Numbers, codes_among
from simsearch.encoders.text.ngrams import Ngrams, Tokens
from simsearch.encoders.views import EncodedColumns, Encoding, View
from simsearch.errors import listed, warn
from simsearch.numeric.arrays import Array
from simsearch.tables import Table
from simsearch.tables.blanks import blank_rows, filled_cells
from simsearch.tables.values.cells import shown

_MAX_NAMED = 5


def is_unseen(table: Table, part: EncodedColumns) -> Array:
    """Marks the rows whose category the encoder was not fitted on, and so cannot tell from other such categories."""
    return np.asarray(codes_among(part.state["values"], table.column(part.columns[0])) < 0)


def given_features(table: Table, part: EncodedColumns) -> Array:
    """Of shape (rows, features) for plain numbers. Any other encoder's features stand or fall together: (rows, 1)."""
    given = filled_cells(table, part.columns)
    if isinstance(part.encoder, Numbers):
        return given
    return np.asarray(given.any(axis=1, keepdims=True))


def unknown_to(view: View, queries: Table) -> dict[str, Array]:
    """For each column that has any, a mask of the queries."""
    found = {}
    for part in view.parts if isinstance(view, Encoding) else ():
        if isinstance(part.encoder, Categories):
            unknown = is_unseen(queries, part) & queries.column(part.columns[0]).astype(bool)
            if unknown.any():
                found[part.columns[0]] = unknown
    return found


def vocabulary_shares(view: View, rows: Table) -> Array:
    """How much of each row's text, by weight, is in the vocabulary. Of several columns, the least counts."""
    shares = np.ones(len(rows))
    for part in view.parts if isinstance(view, Encoding) else ():
        if isinstance(part.encoder, Ngrams | Tokens):
            features = part.encode(rows)
            bounds = [bound for span in part.encoder.vocabulary(part.state) for bound in (span.start or 0, span.stop)]
            is_known = np.searchsorted(bounds, features.indices, "right") % 2  # odd within a span
            row_of_entry = np.arange(len(rows)).repeat(np.diff(features.indptr))
            known = np.bincount(row_of_entry, is_known * features.data**2, len(rows))
            shares = np.where(blank_rows(rows, part.columns), shares, np.minimum(shares, known))
    return shares


def warn_of_unknown(queries: Table, unknown: Mapping[str, Array]) -> None:
    named = []
    for name, rows in unknown.items():
        values = dict.fromkeys(queries.column(name)[rows])
        named.append(f"the column {shown(name)} has no {listed(map(shown, values), _MAX_NAMED)}")
    if named:
        warn(f"Some categories are unknown, and say nothing of their queries: {'; '.join(named)}. Check the spelling.")
