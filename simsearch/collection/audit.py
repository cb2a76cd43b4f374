"""`Collection.audit`: the labels that are probably wrong."""

from dataclasses import dataclass, replace

import numpy as np

from simsearch.collection.confirm import are_confirmed
from simsearch.collection.results import Result, json_keys
from simsearch.errors import SimsearchError, option
from simsearch.filters import filtered
from simsearch.filters.binding import LABELLED, parse_where
from simsearch.filters.syntax import Where
from simsearch.numeric.arrays import Array
from simsearch.search.session import Session
from simsearch.storage.state import State
from simsearch.tables.arguments import whole_number

_MIN_ITEMS = 10
_MAX_ITEMS = 250_000  # each is searched for exactly, among some tens of thousands


@dataclass(frozen=True, eq=False)
class Audit(Result):
    """The items whose labels are probably wrong, the likeliest error first."""

    _keys = json_keys(id="ids", label="labels", suggested="suggested", confidence="confidence", neighbors="neighbors")

    ids: Array
    labels: Array
    suggested: Array
    confidence: Array
    """The probability that an item like this has the suggested label; NaN for a quantity."""
    neighbors: Array
    """The ids of the items behind each suggestion, nearest first."""
    checked: int
    doubted: int
    """How many of the checked items have a suspect label, whether or not they are listed."""


def audit(session: Session, n: int | None = 20, *, where: Where = None) -> Audit:
    """The n items whose labels are likeliest wrong; with None, all suspects. `where` narrows it to some items.

    It is a five-fold cross-validation, so it takes longer than a build. A label that is confirmed is not listed.
    """
    from simsearch.evaluation.audit import find_label_errors
    from simsearch.learners.labels import Labels
    from simsearch.learners.supervision import Supervision
    from simsearch.numeric.pairs import Pairs
    from simsearch.training.split import Split

    if n is not None:
        n = whole_number("n", n, 1)
    state = session.state
    positions = _labelled_positions(state, where)
    labels = state.labels(positions)
    known = Supervision(Labels.of(labels), Pairs(), len(positions))
    if not state.trained.label_kind.numeric and known.labels.sizes.max() == 1:
        raise SimsearchError("No two items share a label, so none can speak for or against another's.")
    trained = replace(state.trained, copies=None)  # a near copy with another label is the best evidence of an error
    errors = find_label_errors(Split.as_trained(state.table(positions), known, trained), trained)
    unsettled = np.flatnonzero(~are_confirmed(state, positions[errors.rows]))
    rows, suggested, confidence, neighbors = (each[unsettled[:n]] for each in errors)
    return Audit(
        state.ids(positions[rows]),
        labels[rows],
        suggested,
        confidence,
        state.ids(positions[neighbors]),
        checked=len(positions),
        doubted=len(unsettled),
    )


def _labelled_positions(state: State, where: Where) -> Array:
    positions = filtered.positions(state, (LABELLED, *parse_where(where, state)))
    if len(positions) < _MIN_ITEMS:
        raise SimsearchError(
            f"An audit needs at least {_MIN_ITEMS} labelled items to compare, and there are {len(positions)}."
        )
    if len(positions) > _MAX_ITEMS:
        raise SimsearchError(
            f"An audit takes at most {_MAX_ITEMS:,} labelled items, and there are {len(positions):,}. "
            f"Take a part at a time with {option('--where')}."
        )
    return positions
