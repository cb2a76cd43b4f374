"""What a learner is given, and how its result becomes a similarity over the user's own features."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from simsearch import protocols
from simsearch.arrays import Array, Features, dense, is_sparse, sample
from simsearch.encoders import Encoding, View
from simsearch.learners.algebra import bilinear_factors, psd_root, spectrum, spread
from simsearch.learners.mixing import blend
from simsearch.learners.supervision import Supervision
from simsearch.protocols import Matrix, Similarity
from simsearch.registry import blaming, fault
from simsearch.similarities.calls import checked
from simsearch.similarities.maps import Affine, Chain, Columns, Map, Rescale, Squash, apply, chain, standardizer
from simsearch.similarities.served import Projection

Scaling = Literal["standard", "raw", "tamed"]
_TEXT_DIRECTIONS = 128


@dataclass(frozen=True, eq=False)
class Task:
    """Follows `protocols.Task`. Built-in learners also read the features before scaling, and the maps in between."""

    raw: Features
    view: View
    known: Supervision
    seed: int = 0
    scaling: Scaling = "standard"
    memo: dict[Any, Any] = field(default_factory=dict)
    """Results that several candidates for the same task can share."""

    def scaled(self, scaling: Scaling) -> "Task":
        if scaling == self.scaling:
            return self
        task: Task = self.memo.setdefault(scaling, replace(self, scaling=scaling, memo={}))
        return task

    @property
    def encoding(self) -> Encoding:
        assert isinstance(self.view, Encoding)
        return self.view

    @functools.cached_property
    def supervision(self) -> Supervision:
        return self.known if self.known.labelled else replace(self.known, features=self.features)

    @functools.cached_property
    def standard(self) -> Affine | Rescale:
        return standardizer(self.raw, self.encoding.standardized)

    @functools.cached_property
    def features(self) -> Array:
        features: Array = apply(self.to_features, self.raw)
        features.flags.writeable = False  # candidates share it
        return features

    @functools.cached_property
    def to_features(self) -> Map:
        if is_sparse(self.raw):
            assert isinstance(self.standard, Rescale)
            return chain(self.standard, self._text_directions(self.standard))
        varying = np.flatnonzero(np.ptp(self.raw, axis=0) > 0)
        raw, wanted, steps = self.raw, self.encoding.standardized, list[Map]()
        if 0 < len(varying) < raw.shape[1]:  # so that a constant column changes nothing at all
            raw, wanted, steps = raw[:, varying], wanted[varying], [Columns(varying, raw.shape[1])]
        standard = standardizer(raw, wanted)
        assert isinstance(standard, Affine)
        if self.scaling == "raw" and wanted.any():  # one factor for all numbers keeps their proportions
            common = np.sqrt(wanted.sum()) / spread(raw[:, wanted])
            return chain(*steps, replace(standard, matrix=np.where(wanted, common, 1)))
        if self.scaling == "tamed" and wanted.any():
            return chain(*steps, *_tamer(raw, standard, wanted))
        return chain(*steps, standard)

    def _text_directions(self, standard: Rescale) -> Affine:
        """Keep the dense features, and cut the sparse ones to their leading directions (by subspace iteration)."""
        rng, lead = np.random.default_rng(self.seed), len(standard.center)
        text = self.raw[sample(self.raw.shape[0], 8000, rng)][:, lead:].astype(np.float32)
        basis = text.T @ rng.standard_normal((text.shape[0], _TEXT_DIRECTIONS), dtype=np.float32)
        basis = text.T @ np.linalg.qr(text @ basis)[0]
        values, vectors = spectrum(basis.T @ basis, _TEXT_DIRECTIONS)
        matrix = np.zeros((self.raw.shape[1], lead + len(values)), np.float32)
        matrix[:lead, :lead], matrix[lead:, lead:] = (
            np.eye(lead),
            basis @ (vectors / np.sqrt(values)).astype(np.float32),
        )
        return Affine(matrix, shift=np.concatenate([np.zeros(lead), text.mean(axis=0) @ matrix[lead:, lead:]]))


def _tamer(raw: Array, standard: Affine, wanted: Array) -> list[Map]:
    """Standardise, squash the tails, and standardise again. Columns with heavy tails are squashed harder."""
    values = standard(raw)
    typical = np.median(values, axis=0)
    bulk = np.abs(values - typical).mean(axis=0).clip(min=1e-3) ** 2
    steps: list[Map] = [standard, Affine(np.where(wanted, 1 / bulk, 1), typical * wanted), Squash()]
    return [*steps, standardizer(dense(Chain(tuple(steps))(raw)), wanted)]


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a model, but the rows."""

    learner: Any
    scaling: Scaling = "standard"
    partners: tuple["Recipe", ...] = ()
    """Other distances to average this one with."""

    def with_settings(self, **settings: Any) -> "Recipe":
        return replace(self, learner=replace(self.learner, **settings))

    def train(self, task: Task) -> Similarity:
        if not self.partners:
            return self._train_alone(task)
        members = [recipe._train_alone(task) for recipe in (self, *self.partners)]
        maps = [member.query_map for member in members if isinstance(member, Projection)]
        rank = self.learner.rank or 2 * maps[0](task.raw[:1]).shape[1]
        return Projection(blend([(map, len(maps) ** -0.5) for map in maps], task.raw, rank))

    def _train_alone(self, task: Task) -> Similarity:
        task = task.scaled(self.scaling)
        with blaming(self.learner):
            learned = self.learner.fit(task)
        if isinstance(learned, Matrix):
            return _serve(self.learner, learned, task)
        if not hasattr(learned, "space"):  # a built-in may return a similarity that is ready to serve
            raise fault(self.learner, f"returned {type(learned).__name__} from fit, where a protocols.Matrix was due")
        return learned  # type: ignore[no-any-return]


def _serve(learner: protocols.Learner, learned: Matrix, task: Task) -> Projection:
    """Factor A, and fuse the factors with the scaling."""
    width = task.features.shape[1]
    matrix = checked(learner, learned.A, (width, width)).astype(np.float64)
    if learned.form == "bilinear":
        left, right = (chain(task.to_features, Affine(factor)) for factor in bilinear_factors(matrix))
        return Projection(left, "ip", right)
    if learned.form != "mahalanobis":
        raise fault(learner, f'returned the form {learned.form!r}, which must be "mahalanobis" or "bilinear"')
    values = np.linalg.eigvalsh(matrix + matrix.T) / 2
    if values[0] < -1e-4 * abs(values[-1]):
        raise fault(learner, f'returned a matrix with the eigenvalue {values[0]:.3g}; "mahalanobis" needs none below 0')
    return Projection(chain(task.to_features, Affine(psd_root(matrix).T)))
