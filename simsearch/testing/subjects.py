"""Each kind of plugin as a subject: something that is fitted, and then answers a batch with one row for each input.

A subject's methods named `check_*` are its checks. They raise `Failed`.
"""

import functools
from collections.abc import Iterator
from typing import Any

import faiss
import numpy as np

from simsearch.arrays import Array, dense
from simsearch.encoders.views import fit_encoding
from simsearch.errors import SimsearchError
from simsearch.index.exact import FAISS_METRICS, closeness, rescore, scan
from simsearch.index.finder import embed, to_scores
from simsearch.index.ranking import recalls
from simsearch.learners.labels import Labels
from simsearch.learners.supervision import Pairs, Supervision
from simsearch.learners.task import Recipe, Task
from simsearch.protocols import Matrix, Metric
from simsearch.serialization import dumps, loads
from simsearch.similarities import calls
from simsearch.similarities.served import space_of
from simsearch.tables import Schema, Table
from simsearch.testing import samples

_K, _FULL_EFFORT = 10, 256


class Failed(Exception):
    """A check's verdict, as a sentence."""


def expect(holds: object, problem: str) -> None:
    if not holds:
        raise Failed(problem)


def expect_close(found: Array, wanted: Array, problem: str, tolerance: float = 1e-3) -> None:
    """The tolerance is a share of the largest value. The default leaves room for float32."""
    expect(found.shape == wanted.shape, f"{problem}: the shape is {found.shape}, not {wanted.shape}.")
    gap = np.abs(found.astype(np.float64) - wanted).max()
    expect(gap <= tolerance * np.abs(wanted).max(), f"{problem}, by up to {gap:.3g}.")


def read_only(array: Array) -> Array:
    copy = array.copy()
    copy.flags.writeable = False
    return copy


class Subject:
    """The checks that hold for every kind."""

    def __init__(self, plugin: Any, inputs: Array) -> None:
        self.plugin, self.inputs = plugin, inputs

    def fit(self) -> Any:
        raise NotImplementedError

    def answer(self, model: Any, inputs: Array) -> Array:
        raise NotImplementedError

    def output(self) -> tuple[Array, tuple[int, ...]]:
        """(what the plugin itself returned, the shape that was due)."""
        raise NotImplementedError

    def reloaded(self) -> Any:
        return loads(dumps(self.model))

    @functools.cached_property
    def model(self) -> Any:
        return self.fit()

    @functools.cached_property
    def answers(self) -> Array:
        return self.answer(self.model, self.inputs.copy())

    def check_shape(self) -> None:
        output, due = self.output()
        expect(output.shape == due, f"It returned shape {output.shape} where {due} was due.")

    def check_finite(self) -> None:
        expect(
            np.isfinite(self.output()[0].astype(np.float64)).all(),
            "It returned NaN or infinity. Input can be empty, or all zeros.",
        )

    def check_batch(self) -> None:
        rows = [self.answer(self.model, self.inputs[[row]]) for row in range(len(self.inputs))]
        expect(len({row.shape for row in rows}) == 1, "The shape of a row's answer depends on the row.")
        expect_close(np.concatenate(rows), self.answers, "Rows alone and in a batch get different answers")

    def check_input(self) -> None:
        inputs = read_only(self.inputs.astype(np.float32) if self.inputs.dtype == np.float64 else self.inputs)
        expect_close(self.answer(self.model, inputs), self.answers, "Float32 input changes the answers", 1e-2)

    def check_seed(self) -> None:
        again = self.answer(self.fit(), self.inputs.copy())
        expect_close(again, self.answers, "The same input and seed gave different answers", 1e-7)

    def check_reload(self) -> None:
        again = self.answer(self.reloaded(), self.inputs.copy())
        expect_close(again, self.answers, "Only plain fields are saved, and the reloaded answers differ", 1e-5)


class Scorer(Subject):
    """A similarity. Its inputs are queries, and differ in number from the items so that a transposed answer shows."""

    def __init__(self, plugin: Any, rows: Array) -> None:
        super().__init__(plugin, rows[: len(rows) // 3])
        self.items = rows[len(rows) // 3 :]

    def fit(self) -> Any:
        return calls.adapt(self.plugin, read_only(self.items))

    def answer(self, model: Any, inputs: Array) -> Array:
        items = self.items.astype(inputs.dtype)
        items.flags.writeable = inputs.flags.writeable
        return np.asarray(model.pairwise(inputs, items))

    def output(self) -> tuple[Array, tuple[int, ...]]:
        return self.answers, (len(self.inputs), len(self.items))

    def check_batch(self) -> None:
        super().check_batch()
        alone = [calls.against(self.model, self.items[[row]])(self.inputs.copy()) for row in range(len(self.items))]
        expect_close(np.hstack(alone), self.answers, "Items alone and in a batch get different scores")

    def check_direction(self) -> None:
        scores = calls.pairwise(self.model, self.items.copy(), self.items.copy())
        expect(
            scores.diagonal().mean() > scores.mean(),
            "Items score no higher with themselves than with others. Return minus a distance.",
        )
        if getattr(self.model, "distance", False):
            expect(scores.max() <= 1e-6, "It says distance = True, but has scores above 0.")

    def check_space(self) -> None:
        if getattr(self.model, "space", lambda: None)() is None:
            return
        space = space_of(self.model)
        queries, items = embed(space, self.inputs.copy()).vectors, embed(space, self.items.copy(), items=True).vectors
        expect(queries.shape[1] == items.shape[1], "Queries and items are embedded at different widths.")
        values = rescore(queries, items, space.metric, np.tile(np.arange(len(items)), (len(queries), 1)))
        nearest_first = np.take_along_axis(self.answers, np.argsort(-values, axis=1), axis=1).astype(np.float64)
        if space.to_scores is None:
            half = len(items) // 2
            closer = nearest_first[:, :half].mean() > nearest_first[:, half:].mean()
            expect(closer, "Items that are near in its proxy Space score no higher than far ones.")
            return
        expect_close(to_scores(space, values), self.answers, "Its Space and pairwise disagree")
        expect_close(nearest_first, -np.sort(-nearest_first), "Its Space ranks in another order than pairwise")


class Learning(Scorer):
    """A learner, from labels or from pairs. What it learns is then checked as a similarity, on rows it did not see."""

    def __init__(self, plugin: Any, labelled: bool) -> None:
        rows, labels = samples.classes(120, 4)
        super().__init__(plugin, rows[90:])
        self.alike = labels[90 : 90 + len(self.inputs), None] == labels[90 + len(self.inputs) :]
        first, second = np.random.default_rng(0).permutation(np.transpose(np.triu_indices(90, 1)))[:1000].T
        self.rows, self.labels = rows[:90], Labels.of(labels[:90].astype(object) if labelled else np.full(90, None))
        self.pairs = Pairs() if labelled else Pairs(first, second, labels[first] == labels[second])

    def task(self) -> Task:
        names = tuple(map(str, range(self.rows.shape[1])))
        view = fit_encoding(Table(self.rows, names), Schema(dict.fromkeys(names, "number"), names))
        return Task(self.rows, view, Supervision(self.labels, self.pairs, len(self.rows)))

    def fit(self) -> Any:
        return Recipe(self.plugin).train(self.task())

    def output(self) -> tuple[Array, tuple[int, ...]]:
        try:
            return super().output()
        except SimsearchError:  # the core refused what was learned, so look at the matrix itself
            if not isinstance(learned := self.plugin.fit(self.task()), Matrix):
                raise
            return np.asarray(learned.A), (self.rows.shape[1],) * 2

    def check_form(self) -> None:
        self.model  # noqa: B018  (the core refuses a matrix that does not suit its form)

    def check_direction(self) -> None:
        wins = (self.answers[self.alike][:, None] > self.answers[~self.alike]).mean()
        expect(wins > 0.65, f"On easy classes, a similar pair outscores a different one only {wins:.0%} of the time.")


class Encoding(Subject):
    """An encoder, fitted on half of the values so that it meets new ones."""

    def fit(self) -> Any:
        return self.plugin, dict(self.plugin.fit(read_only(self.inputs[: len(self.inputs) // 2])))

    def answer(self, model: Any, inputs: Array) -> Array:
        features = model[0].encode(inputs, model[1])
        return dense(features.tocsr() if hasattr(features, "tocsr") else features)

    def output(self) -> tuple[Array, tuple[int, ...]]:
        return self.answers, (len(self.inputs), self.answers.shape[-1] if self.answers.ndim == 2 else 1)

    def check_features(self) -> None:
        expect((self.answers != self.answers[0]).any(), "Every row gets the same features.")
        if getattr(self.plugin, "unit", False):
            lengths = np.linalg.norm(self.answers, axis=1)
            expect(lengths.max() < 1.001, f"It says unit = True, but a row has the length {lengths.max():.3g}.")


class Indexing(Subject):
    """An index kind under one metric. Its answers are the values of the best hits."""

    def __init__(self, plugin: Any, metric: Metric) -> None:
        expect(metric in FAISS_METRICS, f"metrics holds {metric!r}, and may hold only {', '.join(FAISS_METRICS)}.")
        rows = read_only(samples.classes(1020, 16)[0].astype(np.float32))
        super().__init__(plugin, rows[:20])
        self.vectors, self.metric = rows[20:], metric

    def fit(self) -> Any:
        index = self.plugin.build(self.vectors, FAISS_METRICS[self.metric], 0)
        expect(isinstance(index, faiss.Index), f"build returned {type(index).__name__}, not a FAISS index.")
        return self.plugin, index

    def answer(self, model: Any, inputs: Array) -> Array:
        # The least effort shows most of how the index was built. Hits that it does not find count as 0.
        values, positions = model[1].search(inputs, _K, params=model[0].parameters(1))
        return np.where(positions < 0, 0, values)

    def output(self) -> tuple[Array, tuple[int, ...]]:
        return self.answers, (len(self.inputs), _K)

    def reloaded(self) -> Any:
        return loads(dumps(self.plugin)), faiss.deserialize_index(faiss.serialize_index(self.model[1]))

    def check_shape(self) -> None:
        held = self.model[1].ntotal, self.model[1].d
        expect(held == self.vectors.shape, f"The index holds shape {held} where {self.vectors.shape} was due.")
        super().check_shape()

    def check_recall(self) -> None:
        approximate = getattr(self.plugin, "rescore", False)
        parameters = self.plugin.parameters(_FULL_EFFORT)
        values, positions = self.model[1].search(self.inputs, 2 * _K if approximate else _K, params=parameters)
        expect(positions.max() < len(self.vectors), "Its ids are not the vectors' row numbers.")
        true = rescore(self.inputs, self.vectors, self.metric, positions)
        recall = recalls(-np.sort(-true)[:, :_K], scan(self.inputs, self.vectors, self.metric, _K)[0]).mean()
        expect(recall >= 0.9, f"At effort {_FULL_EFFORT}, its recall under {self.metric} is only {recall:.2f}.")
        if not approximate:
            told = closeness(values, self.metric)[positions >= 0]
            expect_close(told, true[positions >= 0], "Without rescore = True distances must be exact, but they differ")


def subjects_of(kind: str, plugin: Any) -> Iterator[Subject]:
    match kind:
        case "similarity":
            yield Scorer(plugin, samples.for_similarity(plugin))
        case "learner":
            yield from (Learning(plugin, labelled) for labelled in (True, False))
        case "encoder":
            yield Encoding(plugin, samples.for_encoder(plugin))
        case "index":
            expect(plugin.metrics, "metrics is empty.")
            yield from (Indexing(plugin, metric) for metric in plugin.metrics)
