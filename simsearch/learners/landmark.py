"""A distance learned over Ψ(x), an item's similarities to landmarks: non-linear, over any similarity, and indexable."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from simsearch.learners.mixing import Branch, class_count, default_rank, join_maps, origin
from simsearch.learners.neighbors import Neighbors
from simsearch.learners.placement import class_means, relevance, text_landmarks, text_products
from simsearch.learners.preparation import all_cosine, dense_width, values_per_row
from simsearch.learners.readout import KnownRows, Readout
from simsearch.learners.targets import labels_suffice
from simsearch.numeric.algebra import principal
from simsearch.numeric.arrays import Array, Features, cached, is_sparse, sample
from simsearch.protocols import Similarity, Task
from simsearch.registry.settings import setting
from simsearch.similarities.landmarks import choose_landmarks, is_costly, is_distance, make_kernel
from simsearch.similarities.maps import Affine, Chain, Columns, Landmarks, Map, Sketch, apply, chain, steps_of
from simsearch.similarities.served import Projection
from simsearch.similarities.vectors import Manhattan, Rbf

# The middle of each grid is the default.
LOCALITIES = (0.1, 0.3, 1.0, 3.0, 8.0)
RIDGES = (3.0, 1e-1, 3e-3, 1e-4)
_USUAL_RIDGE = 3e-3
_TEXT_RIDGE = 0.1
_FEW_TEXTS = 2000  # below this, the regression alone may beat the neighbors loss

_LANDMARKS = {"low": 1000, "normal": 2000, "high": 5000}
_TRIAL_LANDMARKS = {"low": 1000, "normal": 1000, "high": 2000}
_LARGE_TABLE_ROWS = 8000
_LANDMARKS_FOR_LARGE_TABLES = 3000
_COSTLY_PAIR_BUDGET = 100_000
_COSTLY_LANDMARK_RANGE = (48, 300)
_MOST_COSTLY_ROWS = 10_000
_MOST_CELLS = 150_000_000  # of Ψ, which is held in memory

_STEPS = {"low": 200, "normal": 400, "high": 1200}
_TRIAL_STEPS = 150

_WIDE = 200  # features; more are cut to their main directions, and are too slow for a Manhattan kernel
_WIDE_DIRECTIONS = (64, 256)
_WIDE_VARIANCE = 0.92
_RELEVANCE_POWER = 0.35  # a feature's own relevance overstates its use beside the others
_PLAIN_DIRECTIONS = 64
_PLAIN_RANK = 24
_PLAIN_TEXT_RANK = 48
_MOST_LEARNED_RANK = 512


@dataclass(frozen=True)
class LandmarkLearner:
    """A non-linear distance, learned over each item's similarities to landmarks.

    The similarity is --similarity; by default rbf, or the cosine on text. Settings left open are chosen by
    cross-validation on the training rows.
    """

    similarity: Similarity | None = None
    landmarks: int | None = setting(
        None, "how many; by default up to 3,000, and fewer for a costly similarity", least=1
    )
    choice: Literal["random", "diverse"] = setting("random", "diverse draws each landmark far from those before")
    locality: float | None = setting(None, "how fast rbf, or a distance, fades: higher looks closer", above=0)
    ridge: float | None = setting(None, "the penalty of the regression from landmarks to labels", above=0)
    steps: int | None = setting(None, "batches of the neighbors loss; 0 leaves the regression alone", least=0)
    before: Literal["plain", "relevance", "linear"] = setting("plain", "the metric under the similarity, for numbers")
    rank: int | None = setting(None, "dimensions of the result: fewer are quicker to search", least=1)
    plain: float = setting(0.6, "the weight of the plain distance in the mix", least=0)
    scalings = ("standard", "raw", "tamed")

    def candidates(self, task: Task) -> list["LandmarkLearner"]:
        if self.similarity is not None:
            return [self]
        if not task.supervision.labelled:
            matching = self._on_text(task) and task.supervision.items < len(task.labels)
            few = len(task.supervision.given) < _FEW_TEXTS and task.effort != "high"
            return [] if task.effort == "low" or (matching and few) else [self]
        if self._on_text(task):
            return self._text_candidates(task)
        if task.effort == "low":
            return [self]
        found = [self, replace(self, before="linear")]
        if not all_cosine(task):
            found.append(replace(self, before="relevance"))
            if task.inputs.shape[1] <= _WIDE:
                found.append(replace(self, similarity=Manhattan()))
        return found

    def _text_candidates(self, task: Task) -> list["LandmarkLearner"]:
        """Linear classifiers do better on text with labels alone, and are kinder to classes that are added later."""
        found = []
        if not all_cosine(task):  # the numbers may matter most
            found.append(replace(self, similarity=Rbf(), before="linear"))
        if task.quantities is not None:
            found.append(replace(self, steps=0))
        elif not labels_suffice(task) or task.effort == "high":
            found.append(self)
        return found

    def ladders(self, task: Task) -> dict[str, Sequence[float]]:
        grids: dict[str, Sequence[float]] = {}
        if not task.supervision.labelled or is_costly(self._similarity):
            return grids
        if self._on_text(task) and self.steps != 0:
            if self.steps is None and len(task.labels) < _FEW_TEXTS and not len(task.supervision.given):
                grids["steps"] = (_TRIAL_STEPS, 0)
            return grids
        if self.ridge is None:
            grids["ridge"] = RIDGES
        fades = isinstance(self._similarity, Rbf) or is_distance(self._similarity)
        if self.locality is None and fades and not self._on_text(task):
            grids["locality"] = LOCALITIES
        return grids

    def cost(self, task: Task) -> float:
        rank = self.rank or default_rank(task.supervision, _PLAIN_RANK)
        if self._on_text(task):
            return values_per_row(task) * rank
        width = min(task.inputs.shape[-1], _WIDE)
        return min(self._landmark_count(task, trial=False), len(task.labels)) * (width + class_count(task.supervision))

    def fit(self, task: Task) -> Projection:
        rng = np.random.default_rng(task.seed)
        count = self._landmark_count(task, task.trial)
        most_rows = _MOST_COSTLY_ROWS if is_costly(self._similarity) else _MOST_CELLS // max(count, 1000)
        known = KnownRows.of(task, _training_rows(task, most_rows, rng))
        if self._on_text(task):
            return Projection(self._fit_text(task, known, count, rng))
        if task.groups and getattr(self._similarity, "standardize", False):
            return Projection(self._fit_numbers(task, known, count, rng))
        return Projection(self._fit_unscaled(task, known, count, rng))

    @property
    def _similarity(self) -> Similarity:
        return self.similarity or Rbf()

    def _on_text(self, task: Task) -> bool:
        return self.similarity is None and is_sparse(task.inputs)

    def _landmark_count(self, task: Task, trial: bool) -> int:
        rows = len(task.labels)
        if is_costly(self._similarity):  # training scores every row against every landmark
            return self.landmarks or int(np.clip(_COSTLY_PAIR_BUDGET / rows, *_COSTLY_LANDMARK_RANGE))
        count = _LANDMARKS[task.effort]
        if task.effort == "normal" and rows > _LARGE_TABLE_ROWS:
            count = _LANDMARKS_FOR_LARGE_TABLES
        count = self.landmarks or count
        return min(count, _TRIAL_LANDMARKS[task.effort]) if trial else count

    def _learned(self, readout: Readout, task: Task) -> list[Branch]:
        steps = self.steps
        if steps is None:  # the regression cannot use pairs
            needed = self._on_text(task) or len(task.supervision.given)
            steps = _STEPS[task.effort] if needed else 0
        if task.trial:
            steps = min(steps, _TRIAL_STEPS)
        usual_ridge = _TEXT_RIDGE if self._on_text(task) else _USUAL_RIDGE
        return readout.learned(self.ridge or usual_ridge, steps)

    def _kernel(self, inputs: Features, seed: int) -> Similarity:
        similarity = self._similarity
        usual = similarity.sharpness if isinstance(similarity, Rbf) else Rbf().sharpness
        return make_kernel(similarity, inputs, usual * (self.locality or 1), seed)

    def _drawn(self, kernel: Similarity, inputs: Features, count: int, rng: np.random.Generator) -> Features:
        return inputs[choose_landmarks(kernel, inputs, count, rng, self.choice == "diverse")]

    def _fit_numbers(self, task: Task, known: KnownRows, count: int, rng: np.random.Generator) -> Map:
        before, compared = cached(task.cache, (LandmarkLearner, self.before), lambda: _metric_before(task, self.before))
        compared = compared[known.rows]

        kernel = self._kernel(compared, task.seed)
        points = class_means(compared, known.labels, count, rng) if self.choice == "random" else None
        if points is None:
            points = self._drawn(kernel, compared, count, rng)
        landmarks = Landmarks(kernel, points)
        psi = apply(landmarks, compared)
        learned = join_maps(self._learned(Readout(psi, known), task), psi, _MOST_LEARNED_RANK)

        mean, _, directions = principal(compared, _PLAIN_DIRECTIONS)
        branches = [(chain(landmarks, learned), 1), (Affine(directions, mean), self.plain)]
        rank = self.rank or default_rank(known.supervision, _PLAIN_RANK)
        return chain(task.scale, before, join_maps(branches, compared, rank))

    def _fit_unscaled(self, task: Task, known: KnownRows, count: int, rng: np.random.Generator) -> Map:
        inputs = task.inputs[known.rows]
        kernel = self._kernel(inputs, task.seed)
        landmarks = Landmarks(kernel, self._drawn(kernel, inputs, count, rng))
        psi = apply(landmarks, inputs)
        readout = Readout(psi, known)
        branches = [*self._learned(readout, task), (readout.plain(), self.plain)]
        rank = self.rank or default_rank(known.supervision, _PLAIN_RANK)
        return chain(landmarks, join_maps(branches, psi, rank))

    def _fit_text(self, task: Task, known: KnownRows, count: int, rng: np.random.Generator) -> Map:
        """The cosine is linear in the n-grams, so landmarks and what is learned over them fuse into one matrix."""
        scaled = task.standardize(task.inputs[known.rows])
        leading = dense_width(task)
        points = text_landmarks(scaled, leading, known.labels, known.supervision, count, rng)
        readout = Readout(text_products(scaled, points), known, on_text=True)

        branches: list[Branch] = []
        for learned, weight in self._learned(readout, task):
            linear, *rest = steps_of(learned)
            assert isinstance(linear, Affine)
            fused = Affine(points.T @ linear.matrix.astype(np.float32), shift=-origin(linear))
            branches.append((chain(fused, *rest), weight))
        branches.append((Sketch(_PLAIN_DIRECTIONS, leading), self.plain / 2))
        if leading:
            branches.append((Columns(np.arange(leading), scaled.shape[1]), self.plain / 3))
        joined = join_maps(branches, scaled, self.rank or default_rank(known.supervision, _PLAIN_TEXT_RANK))
        return chain(task.standardize, joined) if leading else joined


def _metric_before(task: Task, name: str) -> tuple[Map, Array]:
    """(the map from features to what the kernel compares, all rows so mapped)."""
    before: Map = Chain(())
    if name == "linear":
        before = Neighbors(plain=0.3).learn(task)
    elif name == "relevance" and task.supervision.labelled:
        before = Affine(relevance(task.features, task.supervision.membership) ** _RELEVANCE_POWER)
    compared = apply(before, task.features)
    if compared.shape[1] <= _WIDE:
        return before, compared

    fewest, most = _WIDE_DIRECTIONS
    mean, variances, directions = principal(compared, most)
    if not all_cosine(task):  # an embedding has no noise to drop
        enough = int((variances.cumsum() < _WIDE_VARIANCE * variances.sum()).sum())
        directions = directions[:, : max(fewest, enough)]
    cut = Affine(directions, mean)
    return chain(before, cut), apply(cut, compared)


def _training_rows(task: Task, most: int, rng: np.random.Generator) -> Array:
    """The rows of a sample of the pairs, with a sample of the labelled rows, or else of the items."""
    total = len(task.labels)
    labelled = np.flatnonzero(task.labels >= 0)
    if total <= most and len(labelled) in (0, total):
        return np.arange(total)
    given = task.supervision.given
    some = sample(len(given), most // 2, rng)
    paired = np.union1d(given.first[some], given.second[some])
    others = labelled if task.supervision.labelled else np.arange(task.supervision.items)
    return np.union1d(paired, others[sample(len(others), max(most - len(paired), most // 4), rng)])
