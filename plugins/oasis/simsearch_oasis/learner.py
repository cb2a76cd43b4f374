"""OASIS: Chechik, Sharma, Shalit and Bengio, "Large Scale Online Learning of Image Similarity Through Ranking"."""

from dataclasses import dataclass

import numpy as np

from simsearch.protocols import Matrix, Task, setting

SAMPLED_TRIPLETS = 2000  # enough to tell a typical lead


@dataclass(frozen=True)
class Oasis:
    """A bilinear similarity from triplets: the query should score higher with this item than with that one.

    The matrix starts as the identity, and each triplet that misses the margin moves it just enough, up to a cap. Unlike
    the paper's, the margin and the cap follow the data's scale, and the result is the average of the last half.
    """

    steps: int = setting(30_000, "the triplets to learn from", least=1)
    margin: float = setting(0.3, "the lead that the better item needs, as a share of a typical lead", above=0)
    aggressiveness: float = setting(0.02, "the cap on one step: lower it for little or noisy feedback", above=0)

    def fit(self, task: Task) -> Matrix:
        """With q the query and d = better − worse, W gains τ·q·dᵀ, where τ = min(C, (margin − qᵀW d) / (|q|²·|d|²))."""
        rows = task.features.astype(np.float64)
        rows /= np.sqrt(np.square(rows).sum(axis=1).mean()) or 1
        anchors, better, worse = task.supervision.triplets(self.steps, np.random.default_rng(task.seed))
        some = slice(SAMPLED_TRIPLETS)
        leads = (rows[anchors[some]] * (rows[better[some]] - rows[worse[some]])).sum(axis=1)
        typical = np.sqrt(np.square(leads).mean()) or 1
        weights = np.eye(rows.shape[1])
        average = weights.copy()
        for step in range(self.steps):
            query = rows[anchors[step]]
            gap = rows[better[step]] - rows[worse[step]]
            loss = self.margin * typical - query @ weights @ gap
            size = (query @ query) * (gap @ gap)
            if loss > 0 and size > 0:
                change = np.outer(min(self.aggressiveness * typical, loss / size) * query, gap)
                weights += change
                average += change * min(1, 2 * (self.steps - step) / self.steps)  # the share of the half that it lasts
        return Matrix(average, "bilinear")
