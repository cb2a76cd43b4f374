"""A learned metric over Ψ(x), an item's similarities to landmarks: non-linear, over any similarity, and indexable."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from simsearch.arrays import Array, Features, blocks, dense, is_sparse, sample
from simsearch.encoders import Encoding
from simsearch.learners.algebra import moments, principal, ridge, spectrum, whitener
from simsearch.learners.mixing import blend
from simsearch.learners.neighbors import Neighbors, default_rank, learn_projection
from simsearch.learners.placement import class_means, relevance, text_landmarks, text_products
from simsearch.learners.supervision import Supervision
from simsearch.learners.task import Recipe, Scaling, Task
from simsearch.learners.trials import Trials
from simsearch.protocols import Similarity
from simsearch.settings import setting
from simsearch.similarities.calls import adapt
from simsearch.similarities.landmarks import Decay, choose_landmarks, is_costly, is_distance
from simsearch.similarities.maps import Affine, Chain, Columns, Landmarks, Map, Rescale, Sketch, Unit, apply, chain
from simsearch.similarities.served import Projection
from simsearch.similarities.vectors import Rbf

TRIAL_LANDMARKS = 1000
LOCALITIES = (0.1, 0.3, 1.0, 3.0, 8.0)
RIDGES = (3.0, 1e-1, 3e-3, 1e-4)
START = {"locality": 1.0, "ridge": 3e-3}
_MOST_CELLS = 150_000_000  # of Ψ, which is held in memory
_MOST_TARGETS = 256
_FEW_TEXTS = 2000


@dataclass(frozen=True)
class Landmark:
    """A non-linear distance, learned over each item's similarities to landmarks. Usually the most accurate.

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

    def choose(self, trials: Trials, scaling: Scaling | None) -> Recipe:
        """Settle the locality and the penalty, on fewer landmarks."""
        scaling = scaling or "standard"
        task = trials.task
        if self._on_text(task) and self.steps is None and task.known.labelled and len(task.known) < _FEW_TEXTS:
            return trials.best([Recipe(replace(self, steps=steps, ridge=self.ridge or 0.1)) for steps in (0, 150)])
        if not self._regresses(task) or is_costly(self._similarity):
            return Recipe(self, scaling)
        fades = not self._on_text(task) and (isinstance(self._similarity, Rbf) or is_distance(self._similarity))
        fewer = min(self.landmarks or TRIAL_LANDMARKS, TRIAL_LANDMARKS)
        unset = {name: value for name, value in START.items() if getattr(self, name) is None}
        best = Recipe(self, scaling).with_settings(landmarks=fewer, steps=0, **unset)
        if self.ridge is None:
            best = trials.climb(best, "ridge", RIDGES)
        if fades and self.locality is None:
            best = trials.climb(best, "locality", LOCALITIES)
        return best.with_settings(landmarks=self.landmarks, steps=self.steps)

    def fit(self, task: Task) -> Projection:
        rng = np.random.default_rng(task.seed)
        total, costly = task.raw.shape[0], is_costly(self._similarity)
        count = self.landmarks or (int(np.clip(1e5 / total, 48, 300)) if costly else 3000 if total > 8000 else 2000)
        rows = _training_rows(task.known, 10_000 if costly else _MOST_CELLS // max(count, 1000), rng)
        known = task.known.take(rows) if len(rows) < total else task.known
        if self._on_text(task):
            return Projection(self._fit_text(task, task.raw[rows], known, count, rng))
        if not (isinstance(task.view, Encoding) and getattr(self._similarity, "standardize", False)):
            return Projection(self._fit_any(task.raw[rows], known, count, task.seed, rng))
        to_inputs, inputs = self._inputs(task)
        return Projection(chain(to_inputs, self._fit_numbers(inputs[rows], known, count, task.seed, rng)))

    @property
    def _similarity(self) -> Similarity:
        return self.similarity or Rbf()

    @property
    def _diverse(self) -> bool:
        return self.choice == "diverse"

    def _on_text(self, task: Task) -> bool:
        return self.similarity is None and is_sparse(task.raw)

    def _regresses(self, task: Task) -> bool:
        return task.known.labelled and not (self._on_text(task) and self.steps != 0)

    def _kernel(self, inputs: Features, seed: int) -> Similarity:
        similarity, locality = self._similarity, self.locality or 1
        if isinstance(similarity, Rbf):
            similarity = replace(similarity, sharpness=similarity.sharpness * locality)
        similarity = adapt(similarity, inputs, seed)
        return (
            Decay.fit(similarity, inputs, 2 * locality, np.random.default_rng(seed))
            if is_distance(similarity)
            else similarity
        )

    def _inputs(self, task: Task) -> tuple[Map, Array]:
        """What the similarity compares. Wide input is cut to the directions that hold most of its variance."""
        if self.before not in task.memo:
            features = task.features
            before: Map = Chain(())
            if self.before == "linear":
                before = Neighbors(plain=0.3).learn(task)
            elif self.before == "relevance" and task.known.labelled:
                before = Affine(relevance(features, task.known.labels) ** 0.35)
            inputs = apply(before, features)
            if inputs.shape[1] > 200:
                mean, variances, directions = principal(inputs, 256)
                enough = (
                    256 if task.encoding.unit else max(64, int((variances.cumsum() < 0.92 * variances.sum()).sum()))
                )
                cut = Affine(directions[:, :enough], mean)
                before, inputs = chain(before, cut), apply(cut, inputs)
            task.memo[self.before] = chain(task.to_features, before), inputs
        found: tuple[Map, Array] = task.memo[self.before]
        return found

    def _fit_numbers(self, inputs: Array, known: Supervision, count: int, seed: int, rng: np.random.Generator) -> Map:
        kernel = self._kernel(inputs, seed)
        points = None if self._diverse else class_means(inputs, known.labels, count, rng)
        landmarks = Landmarks(
            kernel, inputs[choose_landmarks(kernel, inputs, count, rng, self._diverse)] if points is None else points
        )
        psi = apply(landmarks, inputs)
        learned = chain(landmarks, blend(self._learn(psi, known, seed, sphere=False)[0], psi, 512))
        mean, _, directions = principal(inputs, 64)
        return blend(
            [(learned, 1), (Affine(directions, mean), self.plain)], inputs, self.rank or default_rank(known, 24)
        )

    def _fit_any(self, items: Features, known: Supervision, count: int, seed: int, rng: np.random.Generator) -> Map:
        """Here the plain part of the mix is the similarity's own geometry: the leading directions of Ψ."""
        kernel = self._kernel(items, seed)
        landmarks = Landmarks(kernel, items[choose_landmarks(kernel, items, count, rng, self._diverse)])
        psi = apply(landmarks, items)
        branches, covariance = self._learn(psi, known, seed, sphere=False)
        plain = whitener(psi.mean(axis=0), *spectrum(covariance, 32), 0.3)
        return chain(landmarks, blend([*branches, (plain, self.plain)], psi, self.rank or default_rank(known, 24)))

    def _fit_text(self, task: Task, raw: Features, known: Supervision, count: int, rng: np.random.Generator) -> Map:
        """The cosine is linear in the n-grams, so landmarks and metric fuse into one matrix."""
        standard = task.standard
        assert isinstance(standard, Rescale)
        scaled, lead = standard(raw), len(standard.center)
        points = text_landmarks(scaled, lead, known.labels, count, rng)
        branches, _ = self._learn(text_products(scaled, points), known, task.seed, sphere=True)
        fused: list[tuple[Map, float]] = []
        for branch, weight in branches:
            first = branch.steps[0] if isinstance(branch, Chain) else branch
            assert isinstance(first, Affine)
            origin = first(np.zeros((1, points.shape[0])))[0]
            fused.append((chain(Affine(points.T @ first.matrix.astype(np.float32), shift=-origin), Unit()), weight))
        numbers = [(Columns(np.arange(lead), raw.shape[1]), self.plain / 3)] * bool(lead)
        mixed = blend(
            [*fused, (Sketch(64, lead), self.plain / 2), *numbers], scaled, self.rank or default_rank(known, 48)
        )
        return chain(standard, mixed) if lead else mixed

    def _learn(self, psi: Array, known: Supervision, seed: int, sphere: bool) -> tuple[list[tuple[Map, float]], Array]:
        """(the learned maps from Ψ with their weights, the covariance of Ψ)."""
        mean, covariance = moments(psi)
        steps = self.steps if self.steps is not None else 400 if sphere or len(known.given) else 0
        maps: list[Map] = []
        if known.labelled and not (sphere and steps):
            maps.append(chain(_regression(psi, mean, covariance, known, self.ridge or 3e-3, seed), Unit()))
        if steps or not maps:
            whiten = whitener(mean, *spectrum(covariance, 2000 if sphere else 700), 0.6 if sphere else 0.65)
            projection = learn_projection(apply(whiten, psi), known, steps or 400, seed, sphere)
            maps.append(chain(whiten, Affine(projection), *([Unit()] if sphere else [])))
        return [(map, len(maps) ** -0.5) for map in maps], covariance


def _training_rows(known: Supervision, most: int, rng: np.random.Generator) -> Array:
    """A sample of the labelled rows, with the rows of a sample of the pairs; then others, which can be landmarks."""
    if len(known) <= most and len(known.labels.rows) in (0, len(known)):
        return np.arange(len(known))
    pairs = known.given.take(sample(len(known.given), most // 2, rng))
    rest = known.labels.rows if known.labelled else np.arange(known.items)
    named = np.union1d(pairs.first, pairs.second)
    return np.union1d(named, rest[sample(len(rest), max(most - len(named), most // 4), rng)])


def _regression(psi: Array, mean: Array, covariance: Array, known: Supervision, penalty: float, seed: int) -> Affine:
    """Ridge regression from Ψ to one-hot labels, or to a random code for each class where they are very many."""
    targets = known.labels.membership
    if targets.shape[1] > _MOST_TARGETS:
        targets = targets @ np.random.default_rng(seed).standard_normal((targets.shape[1], _MOST_TARGETS), np.float32)
    prior = np.asarray(targets.mean(axis=0), np.float64)
    cross = np.zeros((len(mean), len(prior)))
    for block in blocks(len(psi), 4096):
        cross += (psi[block] - mean.astype(np.float32)).T @ dense(targets[block])
    return Affine(ridge(covariance, cross / len(psi), penalty), mean, -prior)
