"""More rows to calibrate on, where few were held out: each other fifth of the rows takes a turn.

An accuracy measured on 150 rows is often off by 0.03, and a confidence fitted to them is off by as much.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simsearch.answers.fitting import LEAST_ANSWERABLE
from simsearch.answers.neighbors import Neighbors
from simsearch.model.ranker import Ranker
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array
from simsearch.similarities.landmarks import is_costly
from simsearch.training import transfer
from simsearch.training.split import Split

_ENOUGH_HELD = 400  # past this, four more trainings cost more and gain less

TrainShadow = Callable[[Split], Ranker]


class Unseen(NamedTuple):
    """Rows, as shadows that never saw them found them. Scores are on the served ranker's scale."""

    neighbors: Neighbors
    truth: Array
    groups: Array | None


def with_other_turns(held: Unseen, split: Split, served: Ranker, train_shadow: TrainShadow) -> Unseen:
    if split.kind != "classify" or len(held.truth) >= _ENOUGH_HELD or is_costly(served.similarity):
        return held
    if split.answerable.mean() < LEAST_ANSWERABLE:
        return held  # once turns are joined, a row that took its whole class with it would pass for a miss

    def take_turn(turn: Split) -> Unseen:
        shadow = train_shadow(turn)
        neighbors = turn.judge(shadow).neighbors
        assert neighbors is not None
        neighbors = transfer.on_served_scale(neighbors, transfer.score_map(turn, shadow, served))
        return Unseen(neighbors, turn.truth, turn.judged_groups)

    neighbors, truths, groups = zip(held, *parallel.run(take_turn, split.other_turns()), strict=True)
    joined_groups = None if held.groups is None else np.concatenate(groups)
    return Unseen(Neighbors.joined(neighbors), np.concatenate(truths), joined_groups)
