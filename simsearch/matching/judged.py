"""What a collection's labels mean to matching."""

from simsearch.answers.classes import Classes
from simsearch.storage.state import State

# Labels name single things, rather than classes, only if there are many of them and each has few rows.
_FEWEST_THINGS = 20
_MOST_ROWS_OF_A_THING = 50


def has_classes(state: State) -> bool:
    """Whether the labels plainly stand for kinds of thing, so that "similar" cannot mean "the same thing"."""
    sizes = state.class_sizes[state.live_classes]
    if not len(sizes):
        return False
    if state.trained.label_kind is not Classes:
        return True
    return bool(len(sizes) < _FEWEST_THINGS or sizes.mean() > _MOST_ROWS_OF_A_THING)
