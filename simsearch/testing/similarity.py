"""The checks on a similarity."""

import numpy as np

from simsearch.index.exact import rescore
from simsearch.index.nearest import embed, to_scores
from simsearch.numeric.arrays import Array
from simsearch.protocols import Similarity
from simsearch.similarities import calls
from simsearch.similarities.served import space_of
from simsearch.testing.subjects import Subject, expect, expect_close, read_only

_ROUNDING = 1e-6


class SimilaritySubject(Subject):
    """A similarity. Its inputs are queries, and differ in number from the items so that a transposed answer shows."""

    def __init__(self, plugin: Similarity, rows: Array) -> None:
        queries = len(rows) // 3
        super().__init__(plugin, rows[:queries])
        self.items = rows[queries:]

    def fit(self) -> Similarity:
        return calls.adapt(self.plugin, read_only(self.items))

    def answer(self, model: Similarity, inputs: Array) -> Array:
        items = self.items.astype(inputs.dtype)
        items.flags.writeable = inputs.flags.writeable
        return np.asarray(model.pairwise(inputs, items))

    def output(self) -> tuple[Array, tuple[int, ...]]:
        return self.answers, (len(self.inputs), len(self.items))

    def check_batch(self) -> None:
        super().check_batch()
        alone = [calls.pairwise(self.model, self.inputs.copy(), self.items[[row]]) for row in range(len(self.items))]
        expect_close(np.hstack(alone), self.answers, "Items alone and in a batch get different scores")

    def check_against(self) -> None:
        if not hasattr(self.model, "against"):
            return
        score = self.model.against(read_only(self.items))
        for rows in (slice(None), slice(1)):  # the function is called many times
            scores = np.asarray(score(self.inputs[rows].copy()))
            expect_close(scores, self.answers[rows], "against and pairwise disagree")

    def check_sparse(self) -> None:
        if not getattr(self.model, "sparse", False):
            return
        from scipy import sparse

        expect(self.model.accepts == "vector", 'It says sparse = True, which needs accepts = "vector".')
        queries = sparse.csr_array(self.inputs)
        items = sparse.csr_array(self.items)
        model = calls.adapt(self.plugin, items)
        expect_close(calls.pairwise(model, queries, items), self.answers, "Sparse input changes the scores")
        expect_close(calls.against(model, items)(queries), self.answers, "Sparse input changes the scores of against")

    def check_direction(self) -> None:
        scores = calls.pairwise(self.model, self.items.copy(), self.items.copy())
        expect(
            scores.diagonal().mean() > scores.mean(),
            "Items score no higher with themselves than with others. Return minus a distance.",
        )
        if getattr(self.model, "distance", False):
            expect(scores.max() <= _ROUNDING, "It says distance = True, but has scores above 0.")

    def check_space(self) -> None:
        if getattr(self.model, "space", lambda: None)() is None:
            return
        space = space_of(self.model)
        queries = embed(space, self.inputs.copy()).vectors
        items = embed(space, self.items.copy(), items=True).vectors
        expect(queries.shape[1] == items.shape[1], "Queries and items are embedded at different widths.")
        every_item = np.tile(np.arange(len(items)), (len(queries), 1))
        values = rescore(queries, items, space.metric, every_item)
        nearest_first = np.take_along_axis(self.answers, np.argsort(-values, axis=1), axis=1).astype(np.float64)
        if space.to_scores is None:
            half = len(items) // 2
            closer = nearest_first[:, :half].mean() > nearest_first[:, half:].mean()
            expect(closer, "Items that are near in its proxy Space score no higher than far ones.")
            return
        expect_close(to_scores(space, values), self.answers, "Its Space and pairwise disagree")
        expect_close(nearest_first, -np.sort(-nearest_first), "Its Space ranks in another order than pairwise")
