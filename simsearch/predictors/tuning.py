"""Chooses the settings left open, on held-out training rows, and fits with them."""

import functools
import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simsearch import parallel, progress
from simsearch.arrays import Array, Features
from simsearch.encoders import View
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.kernels import Scaling, make_kernel, title
from simsearch.predictors.rules import Effort, Job, Nearest, Rule, Svm, UnsuitableError
from simsearch.predictors.scaling import Scaler, scalings
from simsearch.predictors.tasks import Examples
from simsearch.protocols import Similarity
from simsearch.serialization import dumps
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import Decay, Wrapping, is_costly, is_distance
from simsearch.similarities.maps import Map, apply
from simsearch.similarities.vectors import Rbf

_FOLDS, _ENOUGH_HELD, _MOST_HELD, _FEWEST_ROWS, _COSTLY_ROWS = 5, 2000, 3000, 20, 400
_SHARPNESS = 1.0
_LEAST_SHARPNESS, _MOST_SHARPNESS = 1 / 16, 128


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that a fit needs settled."""

    rule: Rule
    similarity: Similarity
    scaling: Scaling
    sharpness: float | None

    @property
    def choices(self) -> dict[str, Any]:
        """The kernel's scaling and width, under the names of their settings."""
        width = {"sharpness" if isinstance(self.similarity, Rbf) else "decay": self.sharpness}
        return {"scaling": self.scaling} | (width if self.sharpness else {})

    def prepare(self, view: View, job: Job) -> tuple[Map, Similarity, Job]:
        """(the scaling, the kernel on scaled features, the job in those features)."""
        scale = Scaler(view, job).fit(self.scaling)
        job = _scaled(job, scale)
        return scale, make_kernel(self.similarity, job.examples.features, self.sharpness, job.seed), job

    def fit(self, view: View, job: Job) -> tuple[Rule, Map, Expansion]:
        with progress.step("Fitting"):
            scale, kernel, job = self.prepare(view, job)
            fits: Iterator[tuple[Rule, Expansion]] = self.rule.fits(kernel, job, "final")
            rule, expansion = next(fits)
        return rule, scale, expansion


def choose(rule: Rule, similarities: Sequence[Similarity], view: View, job: Job, sharpness: float | None) -> Plan:
    """Improve one setting at a time: width, scaling, similarity, then the rule's own. `sharpness` is that of `rbf`."""
    if isinstance(rule, Svm):
        similarities = rule.affordable(similarities, job.examples.features)

    def start(similarity: Similarity) -> tuple[Plan, bool]:
        """(the default plan, whether its width is open)."""
        is_rbf = isinstance(similarity, Rbf) and not similarity.gamma
        given = sharpness if is_rbf else getattr(rule, "decay", None)
        has_width = not isinstance(rule, Nearest) and (is_rbf or is_distance(similarity))
        width = (given or _SHARPNESS) if has_width else None
        return Plan(rule, similarity, options[0], width), has_width and not given

    options = scalings(view, similarities[0], job, rule.scaling)
    starts = [start(similarity) for similarity in similarities]
    folds = list(_folds(view, job, rule, is_costly(similarities[0])))
    if not folds:
        return starts[0][0]

    @functools.cache
    def judge(which: int, scaling: Scaling, width: float | None, effort: Effort = "rough") -> tuple[float, Plan]:
        plan = replace(starts[which][0], scaling=scaling, sharpness=width)
        try:
            losses = parallel.run(lambda fold: fold.losses(plan, effort), folds)
        except UnsuitableError:
            return np.inf, plan  # should every candidate be so, the final fit says why
        totals = {settled: sum(each[settled] for each in losses) for settled in losses[0]}
        best = min(totals, key=totals.__getitem__)
        progress.logger.debug("%s %s %s: %g", title(plan.similarity), plan.choices, best, totals[best] / len(folds))
        return totals[best], replace(plan, rule=best)

    def widen(which: int, scaling: Scaling, width: float | None) -> tuple[int, Scaling, float | None]:
        if width and starts[which][1]:
            width = _descend(lambda width: judge(which, scaling, width)[0], width)
        return which, scaling, width

    def best_of(candidates: list[tuple[int, Scaling, float | None]]) -> tuple[int, Scaling, float | None]:
        return candidates[0] if len(candidates) == 1 else min(candidates, key=lambda candidate: judge(*candidate)[0])

    with progress.step("Choosing settings on held-out rows"), parallel.serial_blas(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solver terminated early")  # libsvm, on a candidate that will lose
        *_, width = widen(0, options[0], starts[0][0].sharpness)
        _, scaling, _ = best_of([(0, scaling, width) for scaling in options])
        widths = [width] + [plan.sharpness and (width or plan.sharpness) for plan, _ in starts[1:]]
        which, scaling, width = best_of([widen(which, scaling, width) for which, width in enumerate(widths)])
        if getattr(rule, "ridge", True) and getattr(rule, "cost", True):  # the rule has nothing left open
            return replace(starts[which][0], scaling=scaling, sharpness=width)
        return judge(which, scaling, width, "trial")[1]


def _descend(loss: Callable[[float], float], width: float) -> float:
    """Double or halve the width for as long as the loss falls."""
    for factor in (2, 0.5):
        while _LEAST_SHARPNESS <= width * factor <= _MOST_SHARPNESS and loss(width * factor) < 0.999 * loss(width):
            width *= factor
    return width


def split(examples: Examples, parts: int, seed: int) -> Array:
    """A part number for each row. The rows of a group stay together."""
    units = np.arange(len(examples)) if examples.groups is None else np.unique(examples.groups, return_inverse=True)[1]
    return np.asarray(np.random.default_rng(seed).permutation(units.max() + 1)[units] % parts)


def some(examples: Examples, most: int, seed: int) -> Examples:
    """At most so many rows, in whole groups as far as can be."""
    if len(examples) <= most:
        return examples
    return examples.take(np.sort(np.argsort(split(examples, len(examples), seed), kind="stable")[:most]))


def _folds(view: View, job: Job, rule: Rule, costly: bool) -> Iterator["_Fold"]:
    """One split of a large table, and several of a small one."""
    parts, held = split(job.examples, _FOLDS, job.seed), 0
    for part in range(_FOLDS if len(job.examples) >= _FEWEST_ROWS else 0):
        train = some(job.examples.take(parts != part), _COSTLY_ROWS if costly else rule.trial_rows, job.seed)
        test = some(job.examples.take(parts == part), _COSTLY_ROWS if costly else _MOST_HELD, job.seed)
        if len(test) and len(np.unique(train.truth)) > 1:
            yield _Fold(Scaler(view, replace(job, examples=train)), test)
            held += len(test)
        if held >= (1 if costly else _ENOUGH_HELD) or (held and part >= 2):
            return


@dataclass(frozen=True, eq=False)
class _Fold:
    scaler: Scaler
    held: Examples
    scaled: dict[Scaling, tuple[Job, Features]] = field(default_factory=dict)
    distances: dict[bytes, Array] = field(default_factory=dict)

    def losses(self, plan: Plan, effort: Effort) -> dict[Rule, float]:
        """The held-out loss for each way to settle the rule."""
        if plan.scaling not in self.scaled:
            scale = self.scaler.fit(plan.scaling)
            self.scaled[plan.scaling] = _scaled(self.scaler.job, scale), scale(self.held.features)
        job, features = self.scaled[plan.scaling]
        kernel = make_kernel(plan.similarity, job.examples.features, plan.sharpness, job.seed)
        if isinstance(kernel, Decay) and (is_costly(kernel) or kernel.accepts != "vector"):
            kernel = replace(kernel, similarity=_Remembered(kernel.similarity, self.distances))
        fits: Iterator[tuple[Rule, Expansion]] = plan.rule.fits(kernel, job, effort)
        return {rule: job.task.loss(apply(expansion, features), self.held) for rule, expansion in fits}


@dataclass(frozen=True, eq=False)
class _Remembered(Wrapping):
    """A slow similarity, computed once for all the widths and ridges that are tried."""

    known: dict[bytes, Array]

    def pairwise(self, queries: Features, items: Features) -> Array:
        key = hashlib.sha256(dumps((queries, items))).digest()
        if key not in self.known:
            self.known[key] = pairwise(self.similarity, queries, items)
        return self.known[key]


def _scaled(job: Job, scale: Map) -> Job:
    examples = replace(job.examples, features=scale(job.examples.features))
    return replace(job, examples=examples, pool=None if job.pool is None else scale(job.pool))
