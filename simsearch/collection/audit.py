"""`Collection.audit`: the labels that are probably wrong."""

from dataclasses import dataclass, replace
from typing import Any

from simsearch.collection.results import Result, dicts_of, with_none_for_nan
from simsearch.errors import SimsearchError, option
from simsearch.filters import filtered
from simsearch.filters.binding import LABELLED, parse_where
from simsearch.filters.syntax import Where
from simsearch.numeric.arrays import Array
from simsearch.search.session import Session
from simsearch.storage.state import State
from simsearch.tables.arguments import whole_number

_FEWEST_ITEMS = 10
_MOST_ITEMS = 250_000  # each is searched for exactly, among some tens of thousands


@dataclass(frozen=True, eq=False)
class Audit(Result):
    """The doubted items, most doubted first."""

    _columns = ("id", "label", "suggested")

    ids: Array
    labels: Array
    suggested: Array
    confidence: Array
    """The chance that an item like this has the suggested label; NaN for a quantity."""
    neighbors: Array
    """The ids of the items behind each suggestion, nearest first."""
    checked: int
    doubted: int
    """How many of the checked items were doubted, whether or not they are listed."""

    def __len__(self) -> int:
        return len(self.ids)

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dict for each doubted item, as `simsearch audit --json` prints it."""
        columns = {
            "id": self.ids.tolist(),
            "label": [list(label) if isinstance(label, tuple) else label for label in self.labels],
            "suggested": self.suggested.tolist(),
            "confidence": with_none_for_nan(self.confidence),
            "neighbors": self.neighbors.tolist(),
        }
        return dicts_of(columns)


def audit(session: Session, n: int | None = 20, *, where: Where = None) -> Audit:
    """The n items whose labels are most doubtful; with None, all that are doubted. `where` narrows it to some items.

    Each item is judged by a model that never saw it. Five are trained, so this takes longer than a build.
    """
    from simsearch.evaluation.audit import find_doubts
    from simsearch.learners.labels import Labels
    from simsearch.learners.supervision import Pairs, Supervision
    from simsearch.training.split import Split

    if n is not None:
        n = whole_number("n", n, 1)
    state = session.state
    positions = _labelled_positions(state, where)
    labels = state.labels(positions)
    known = Supervision(Labels.of(labels), Pairs(), len(positions))
    if state.trained.label_kind != "regress" and known.labels.sizes.max() == 1:
        raise SimsearchError("No two items share a label, so none can speak for or against another's.")
    trained = replace(state.trained, copies=None)  # a near copy with another label is the best evidence of a slip
    doubts = find_doubts(Split.as_trained(state.table(positions), known, trained), trained)
    rows = doubts.rows[:n]
    return Audit(
        state.ids(positions[rows]),
        labels[rows],
        doubts.suggested[:n],
        doubts.confidence[:n],
        state.ids(positions[doubts.neighbors[:n]]),
        checked=len(positions),
        doubted=len(doubts.rows),
    )


def _labelled_positions(state: State, where: Where) -> Array:
    positions = filtered.positions(state, (LABELLED, *parse_where(where, state)))
    if len(positions) < _FEWEST_ITEMS:
        raise SimsearchError(
            f"An audit needs at least {_FEWEST_ITEMS} labelled items to compare, and there are {len(positions)}."
        )
    if len(positions) > _MOST_ITEMS:
        raise SimsearchError(
            f"An audit takes at most {_MOST_ITEMS:,} labelled items, and there are {len(positions):,}. "
            f"Take a part at a time with {option('--where')}."
        )
    return positions
