"""Ways to prepare numbers for a similarity, from leaving them alone to learning which of them matter."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simsearch.encoders import Encoding, View
from simsearch.errors import SimsearchError, listed
from simsearch.numeric.arrays import Features, is_sparse
from simsearch.predictors.kernels import title
from simsearch.predictors.linear import group_means
from simsearch.predictors.relevance import learn_relevance
from simsearch.predictors.training_set import TrainingSet
from simsearch.protocols import Similarity
from simsearch.similarities.maps import Affine, Chain, Map, Rescale, chain, standardizer
from simsearch.similarities.scaling import Scaling, tamed

FitScaling = Literal[Scaling, "weighted", "mixed"]
"""The shared scalings, and two that learn from the labels."""

# The most features for the learned scalings. `mixed` learns their square.
_MOST_WEIGHTED = 1000
_MOST_MIXED = 128

# Beyond these sizes, the user's own units could overflow float32 in a kernel.
_SMALLEST_UNSCALED = 1e-4
_LARGEST_UNSCALED = 1e4


def scalings(view: View, similarity: Similarity, features: Features, wanted: FitScaling | None) -> list[FitScaling]:
    """The scalings to try, the default first."""
    possible = _possible(view, similarity, features)
    if wanted == "raw":
        return ["none"]
    if wanted:
        if wanted not in possible:
            raise SimsearchError(
                f"scaling={wanted} does not apply to {title(similarity)!r} on these columns. "
                f"Choose from: {listed(possible)}."
            )
        return [wanted]
    if getattr(similarity, "gamma", None):  # a given gamma is meant for known units
        return possible[:1]
    if len(possible) > 1 and not _SMALLEST_UNSCALED < abs(features).max() < _LARGEST_UNSCALED:
        possible.remove("none")
    return possible


def _takes_numbers(view: View, similarity: Similarity) -> bool:
    """Whether there are numbers in units of their own, and the similarity lets them be scaled."""
    has_numbers = isinstance(view, Encoding) and not view.unit
    return has_numbers and bool(getattr(similarity, "standardize", False))


def _possible(view: View, similarity: Similarity, features: Features) -> list[FitScaling]:
    if not _takes_numbers(view, similarity):
        return ["none"]
    if is_sparse(features):
        return ["standard", "none"]
    possible: list[FitScaling] = ["standard", "none", "tamed"]
    if features.shape[1] <= _MOST_WEIGHTED:
        possible.append("weighted")
    if features.shape[1] <= _MOST_MIXED:
        possible.append("mixed")
    return possible


@dataclass(frozen=True, eq=False)
class Scaler:
    """Fits each scaling to the training rows."""

    view: View
    training: TrainingSet
    similarity: Similarity
    """Or any of the candidates, which all take numbers alike."""

    def fit(self, scaling: FitScaling) -> Map:
        if not (isinstance(self.view, Encoding) and _takes_numbers(self.view, self.similarity)):
            return Chain(())
        if scaling == "none":
            return self._own_units(self.view)
        if scaling == "standard":
            return standardizer(self.training.features, self.view.standardized)
        if scaling == "tamed":
            return self._tamed
        return chain(self._tamed, self._relevance(mixed=scaling == "mixed"))

    def _own_units(self, view: Encoding) -> Map:
        """Only wild cells change."""
        standard = standardizer(self.training.features, view.standardized)
        if standard.limits is None:
            return Chain(())
        ones = np.ones(self.training.features.shape[1])
        if isinstance(standard, Rescale):
            return Rescale(ones, np.zeros_like(standard.center), standard.limits)
        return Affine(ones, limits=standard.limits)

    @functools.cached_property
    def _tamed(self) -> Map:
        assert isinstance(self.view, Encoding)
        return tamed(self.training.features, self.view.standardized, self.training.seed)

    def _relevance(self, mixed: bool) -> Affine:
        targets = self.training.targets().values
        groups = self.training.query_groups
        if groups is not None:
            targets = targets - group_means(targets, groups)
        rng = np.random.default_rng(self.training.seed)
        return Affine(learn_relevance(self._tamed(self.training.features), targets, mixed, rng))
