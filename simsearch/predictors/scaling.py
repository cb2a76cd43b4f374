"""Ways to prepare numbers for a similarity, from leaving them alone to learning which of them matter."""

import functools
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import linalg

from simsearch.arrays import Array, is_sparse, sample
from simsearch.encoders import Encoding, View
from simsearch.errors import SimsearchError, listed
from simsearch.predictors.kernels import Scaling, title
from simsearch.predictors.linear import group_means
from simsearch.predictors.rules import Job
from simsearch.predictors.tasks import Rank
from simsearch.protocols import Similarity
from simsearch.similarities.maps import Affine, Chain, Map, Squash, chain, standardizer
from simsearch.similarities.vectors import squared_distances

_MOST_WEIGHTED, _MOST_MIXED = 1000, 128  # features
_BATCH, _STEPS = 300, 150


def scalings(view: View, similarity: Similarity, job: Job, wanted: Scaling | None) -> list[Scaling]:
    """The scalings to try, the default first."""
    features, possible = job.examples.features, list[Scaling](["none"])
    if isinstance(view, Encoding) and getattr(similarity, "standardize", False) and not view.unit:
        possible.insert(0, "standard")
        if not is_sparse(features):
            limits: dict[Scaling, float] = {"tamed": np.inf, "weighted": _MOST_WEIGHTED, "mixed": _MOST_MIXED}
            possible += [name for name, most in limits.items() if features.shape[1] <= most]
    if wanted and wanted not in possible:
        raise SimsearchError(
            f"scaling={wanted} does not apply to {title(similarity)!r} on these columns. "
            f"Choose from: {listed(possible)}."
        )
    if wanted or getattr(similarity, "gamma", None):  # a given gamma is meant for known units
        return [wanted or possible[0]]
    if len(possible) > 1 and not 1e-4 < abs(features).max() < 1e4:  # raw values so extreme could overflow float32
        possible.remove("none")
    return possible


@dataclass(frozen=True, eq=False)
class Scaler:
    """Fits each scaling to a job's rows."""

    view: View
    job: Job

    def fit(self, scaling: Scaling) -> Map:
        if scaling == "none" or not isinstance(self.view, Encoding):
            return Chain(())
        if scaling == "standard":
            return standardizer(self.job.examples.features, self.view.standardized)
        if scaling == "tamed":
            return self._tamed
        examples, rng = self.job.examples, np.random.default_rng(self.job.seed)
        targets = self.job.task.targets(examples).values
        if isinstance(self.job.task, Rank) and examples.groups is not None:
            targets = targets - group_means(targets, examples.groups)
        matrix = _relevance(self._tamed(examples.features), targets, scaling == "mixed", rng)
        return chain(self._tamed, Affine(matrix))

    @functools.cached_property
    def _tamed(self) -> Map:
        """arcsinh((x − anchor) / knee), standardised: for each number, the variant that is likeliest to be normal.

        It runs from linear, through a logarithm of the distance from the least value, to one of both tails.
        """
        features, wanted = self.job.examples.features, cast(Encoding, self.view).standardized
        values = features[sample(len(features), 5000, np.random.default_rng(self.job.seed))].astype(np.float64)
        varies = np.ptp(values, axis=0) > 0
        spread, least, middle = np.where(varies, values.std(axis=0), 1), values.min(axis=0), np.median(values, axis=0)
        variants = np.array([(middle, 100 * spread), (middle, spread)] + [(least, k * spread) for k in (1, 0.3, 0.1)])

        def misfit(anchor: Array, knee: Array) -> Array:
            spreads = np.arcsinh((values - anchor) / knee).std(axis=0)
            return np.asarray(np.log(spreads + 1e-30) + np.log(np.hypot(values - anchor, knee)).mean(axis=0))

        best = np.argmin([misfit(*variant) for variant in variants], axis=0) * (wanted & varies)
        anchor, knee = variants[best, :, np.arange(len(best))].T
        bend = chain(Affine(1 / knee, anchor), Squash())
        bent = bend(features).astype(np.float64)
        factors = np.where(wanted & varies, 1 / bent.std(axis=0).clip(min=1e-30), knee)
        return chain(bend, Affine(factors, bent.mean(axis=0)))


def _relevance(features: Array, targets: Array, mixed: bool, rng: np.random.Generator) -> Array:
    """Weights for the features, or with `mixed` a square matrix, under which close rows have close targets.

    Adam climbs the likelihood of a Gaussian process with kernel exp(−‖Lu − Lv‖), on neighbourhoods of every size.
    """
    rows = np.unique(features, axis=0, return_index=True)[1]  # repeated rows would claim that there is no noise
    features, targets, width = features[rows].astype(np.float64), targets[rows], features.shape[1]
    targets = targets / (targets.std() or 1)
    logs, mixing, noise = np.full(width, -np.log(4 * width) / 2), np.eye(width), np.array([-2.0])
    parts = [(logs, 0.08), (noise, 0.1)] + [(mixing, 0.1 / np.sqrt(width))] * mixed
    moments = [np.zeros((2, *part.shape)) for part, _ in parts]
    for step in range(1, _STEPS + 1):
        near = sample(len(rows), int(_BATCH * max(len(rows) / _BATCH, 1) ** rng.random()), rng)
        scaled = features[near] * np.exp(logs)
        points = scaled @ mixing if mixed else scaled
        batch = np.argsort(squared_distances(points[rng.integers(len(near))][None], points)[0])[:_BATCH]
        scaled, (by_points, by_noise) = scaled[batch], _slopes(points[batch], targets[near[batch]], np.exp(noise[0]))
        slopes = [np.sum(scaled * (by_points @ mixing.T if mixed else by_points), axis=0), by_noise]
        slopes += [scaled.T @ by_points] if mixed else []
        for (part, rate), (mean, square), slope in zip(parts, moments, slopes, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            pace = rate * min(1, 2 - 2 * step / _STEPS) * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            part -= pace * mean / (np.sqrt(square) + 1e-8)
        noise.clip(-7, 7, out=noise)
    matrix = np.exp(logs)[:, None] * mixing if mixed else np.exp(logs)
    return np.asarray(matrix * np.sqrt(width) / np.linalg.norm(matrix))


def _slopes(points: Array, targets: Array, noise: float) -> tuple[Array, Array]:
    """The gradient of minus the log likelihood, by the points and by log noise. The kernel's height is fitted out."""
    distances = np.sqrt(squared_distances(points, points))
    kernel, targets = np.exp(-distances.clip(max=30)), targets - targets.mean(axis=0)
    inverse = linalg.inv(kernel + noise * np.eye(len(points)), check_finite=False)
    fitted = inverse @ targets
    if (energy := np.vdot(fitted, targets)) < 1e-12:
        return np.zeros_like(points), np.zeros(1)
    by_kernel = inverse - fitted @ fitted.T * (len(points) / energy)
    pulls = by_kernel * kernel / np.where(distances > 1e-6, distances, np.inf)
    return pulls @ points - pulls.sum(axis=1)[:, None] * points, np.array([np.trace(by_kernel) * noise / 2])
