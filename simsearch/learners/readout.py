"""From Ψ, the rows' similarities to landmarks, to short vectors in which alike rows are near."""

from dataclasses import dataclass

import numpy as np

from simsearch.learners.mixing import Branch, whitener
from simsearch.learners.neighbors import learn_projection
from simsearch.numeric.algebra import moments, ridge, spectrum
from simsearch.numeric.arrays import Array, Features, blocks, dense
from simsearch.protocols import Supervision, Task
from simsearch.similarities.maps import Affine, Map, Unit, apply, chain

DEFAULT_STEPS = 400
_MOST_TARGETS = 256
_BLOCK_ROWS = 4096
# How many directions of Ψ the neighbors loss sees, and how far they are whitened. Text has a flatter spectrum.
_TEXT_WHITENING = (2000, 0.6)
_WHITENING = (700, 0.65)
_PLAIN_DIRECTIONS = 32
_PLAIN_WHITENING = 0.3


@dataclass(frozen=True, eq=False)
class KnownRows:
    """What is known of the rows of a task that a landmark model learns from."""

    rows: Array
    labels: Array
    quantities: Array | None
    supervision: Supervision
    seed: int
    trial: bool

    @classmethod
    def of(cls, task: Task, rows: Array) -> "KnownRows":
        quantities = None if task.quantities is None else task.quantities[rows]
        return cls(rows, task.labels[rows], quantities, task.supervision.take(rows), task.seed, task.trial)


class Readout:
    """Learns maps from Ψ: a ridge regression to the labels, the neighbors loss, or both."""

    def __init__(self, psi: Array, known: KnownRows, on_text: bool = False) -> None:
        self._psi = psi
        self._known = known
        self._on_text = on_text
        self._mean, self._covariance = moments(psi)

    def learned(self, penalty: float, steps: int) -> list[Branch]:
        maps: list[Map] = []
        if self._known.supervision.labelled and not (self._on_text and steps):
            maps.append(self._regression(penalty))
        if steps or not maps:
            maps.append(self._neighbors(steps or DEFAULT_STEPS))
        return [(map, len(maps) ** -0.5) for map in maps]

    def plain(self) -> Map:
        """The similarity's own geometry: the leading directions of Ψ."""
        return whitener(self._mean, *spectrum(self._covariance, _PLAIN_DIRECTIONS), _PLAIN_WHITENING)

    def _neighbors(self, steps: int) -> Map:
        directions, power = _TEXT_WHITENING if self._on_text else _WHITENING
        whiten = whitener(self._mean, *spectrum(self._covariance, directions), power)
        whitened = apply(whiten, self._psi)
        known = self._known
        learned = learn_projection(whitened, known.supervision, steps, known.seed, self._on_text, known.trial)
        return chain(whiten, learned, Unit()) if self._on_text else chain(whiten, learned)

    def _regression(self, penalty: float) -> Map:
        targets = self._targets()
        prior = np.asarray(targets.mean(axis=0), np.float64)
        center = self._mean.astype(np.float32)
        cross = np.zeros((len(center), len(prior)))
        for block in blocks(len(self._psi), _BLOCK_ROWS):
            cross += (self._psi[block] - center).T @ dense(targets[block])
        regression = Affine(ridge(self._covariance, cross / len(self._psi), penalty), self._mean, -prior)
        if self._known.quantities is not None:
            return regression
        return chain(regression, Unit())

    def _targets(self) -> Features:
        """The standardised quantity; or one-hot labels; or a random code for each class, where they are very many."""
        quantities = self._known.quantities
        if quantities is not None:
            scaled = (quantities - np.nanmean(quantities)) / np.nanstd(quantities)
            return np.nan_to_num(scaled).astype(np.float32)[:, None]
        membership = self._known.supervision.membership
        if membership.shape[1] <= _MOST_TARGETS:
            return membership
        rng = np.random.default_rng(self._known.seed)
        return membership @ rng.standard_normal((membership.shape[1], _MOST_TARGETS), np.float32)
