"""The four ways to choose the points and weights of an Expansion."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from scipy import sparse

from simsearch.arrays import Array, Features, dense, is_sparse, sample
from simsearch.errors import SimsearchError, unknown
from simsearch.predictors.expansion import Expansion
from simsearch.predictors.kernels import Scaling, is_psd, title
from simsearch.predictors.linear import LeastSquares
from simsearch.predictors.tasks import Classify, Examples, Rank, Regress, Task
from simsearch.protocols import Similarity
from simsearch.settings import setting
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import choose_landmarks, is_costly
from simsearch.similarities.maps import Landmarks, apply
from simsearch.similarities.vectors import Rbf

Effort = Literal["rough", "trial", "final"]
"""Rough fits compare kernels, trials compare the rule's own settings, and the final fit is kept."""

RIDGES = tuple(float(f"{ridge:.1g}") for ridge in np.logspace(-3, 3, 13))
_COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_LANDMARKS, _TRIAL_LANDMARKS, _COSTLY_LANDMARKS = 4000, 1000, 100
ROUNDS = 30
_MOST_GRAM_ROWS = 10_000


class UnsuitableError(SimsearchError):
    """This rule cannot use this kernel, though it may use another candidate."""


@dataclass(frozen=True, eq=False)
class Job:
    """What a rule learns from. `pool` holds separate candidates for landmarks."""

    task: Task
    examples: Examples
    seed: int
    pool: Features = None


@dataclass(frozen=True)
class _Rule:
    trial_rows: ClassVar[int] = 5000
    scaling: Scaling | None = setting(None, "how numbers are prepared; by default, chosen")  # noqa: RUF009
    rows: int = setting(30_000, "the most training rows to use", least=2)


@dataclass(frozen=True)
class _KernelRule(_Rule):
    decay: float | None = setting(None, "a distance d becomes exp(-decay · d / mean d); by default, chosen", above=0)


@dataclass(frozen=True)
class Nearest(_Rule):
    """The label of the most similar training row."""

    name: ClassVar[str] = "nearest"

    def fits(self, kernel: Similarity, job: Job, effort: Effort) -> Iterator[tuple[Self, Expansion]]:
        yield self, Expansion(kernel, job.examples.features, *_unit_weights(job), pool="best")


@dataclass(frozen=True)
class Smooth(_KernelRule):
    """The class with the highest summed similarity; for a quantity, the mean weighted by similarity."""

    name: ClassVar[str] = "smooth"

    def fits(self, kernel: Similarity, job: Job, effort: Effort) -> Iterator[tuple[Self, Expansion]]:
        yield self, Expansion(kernel, job.examples.features, *_unit_weights(job), pool="mean")


def _unit_weights(job: Job) -> tuple[Features, Array]:
    """(weights, bias) by which each training row stands for its own label."""
    truth = job.examples.truth
    if isinstance(job.task, Classify):
        shape = (len(truth), len(job.task.classes))
        return sparse.csr_array((np.ones(len(truth)), (np.arange(len(truth)), truth)), shape), np.zeros(shape[1])
    values = job.task.targets(job.examples).values
    return values - values.mean(axis=0), values.mean(axis=0)


@dataclass(frozen=True)
class Landmark(_KernelRule):
    """A linear large-margin model on the similarities to landmarks (Balcan and Blum 2006; Kar and Jain 2012)."""

    name: ClassVar[str] = "landmark"
    landmarks: int | None = setting(None, "how many; by default 4,000, or 100 for a costly similarity", least=1)
    choice: Literal["random", "diverse"] = setting("random", "how landmarks are drawn")
    sparse: int | None = setting(None, "keep at most this many landmarks, added greedily", least=1)
    ridge: float | None = setting(None, "the penalty on the weights; by default, chosen on held-out rows", above=0)
    bias: bool = setting(True, "whether to fit the constant b")

    def fits(self, kernel: Similarity, job: Job, effort: Effort) -> Iterator[tuple[Self, Expansion]]:
        examples, pool = job.examples, job.examples.features if job.pool is None else job.pool
        count = self.count(kernel) if effort == "final" else min(self.count(kernel), _TRIAL_LANDMARKS)
        points = pool[choose_landmarks(kernel, pool, count, np.random.default_rng(job.seed), self.choice == "diverse")]
        embed, groups = Landmarks(kernel, points), examples.groups if isinstance(job.task, Rank) else None
        design, among = apply(embed, examples.features), apply(embed, points)
        problem = LeastSquares.of(np.require(design, None, "W"), among, job.task.targets(examples), self.bias, groups)
        for ridge in [self.ridge] if self.ridge else [0.1] if effort == "final" else RIDGES:
            used, weights, bias = problem.solve(ridge, self.sparse, 0 if effort == "rough" else ROUNDS)
            yield replace(self, ridge=ridge), Expansion(kernel, points[used], weights, bias)

    def count(self, kernel: Similarity) -> int:
        return self.landmarks or (_COSTLY_LANDMARKS if is_costly(kernel) else _LANDMARKS)


@dataclass(frozen=True)
class Svm(_KernelRule):
    """libsvm's support vector machine: one against one for classes, and ε-regression for the other tasks."""

    name: ClassVar[str] = "svm"
    trial_rows: ClassVar[int] = 3000
    cost: float | None = setting(None, "libsvm's C; by default, chosen on held-out rows", above=0)

    def fits(self, kernel: Similarity, job: Job, effort: Effort) -> Iterator[tuple[Self, Expansion]]:
        features = job.examples.features
        probe = features[sample(len(job.examples), 100 if is_costly(kernel) else 500, np.random.default_rng(job.seed))]
        if not isinstance(kernel, Rbf) and not is_psd(pairwise(kernel, probe, probe)):
            raise UnsuitableError(
                f"The similarity {title(kernel)!r} is not positive semi-definite on this data, and an SVM needs one "
                "that is. Use --method landmark, which takes any similarity."
            )
        if isinstance(kernel, Rbf) and effort == "final" and not is_sparse(features):
            inputs, options = features, {"kernel": "rbf", "gamma": kernel.gamma, "cache_size": 500}
        else:
            inputs, options = apply(Landmarks(kernel, features), features).astype(np.float64), {"kernel": "precomputed"}
            options |= {"max_iter": 200 * len(inputs) + 100_000}  # a kernel in large units may never converge
        for cost in [self.cost] if self.cost else _COSTS if effort == "trial" else [3.0]:
            solve = _classifier if isinstance(job.task, Classify) else _regressor
            yield replace(self, cost=cost), solve(kernel, job, inputs, options | {"C": cost})

    def affordable(self, similarities: Sequence[Similarity], features: Features) -> list[Similarity]:
        """Past a number of rows, only the kernel that libsvm computes itself."""
        rows = features.shape[0]
        kept = [s for s in similarities if rows <= _MOST_GRAM_ROWS or (isinstance(s, Rbf) and not is_sparse(features))]
        if not kept:
            raise SimsearchError(
                f"With {title(similarities[0])!r} on these columns an SVM needs the similarity of every pair, so it "
                f"takes at most {_MOST_GRAM_ROWS:,} rows, not {rows:,}. "
                f"Use --method landmark, or --set rows={_MOST_GRAM_ROWS}."
            )
        return kept


def _classifier(kernel: Similarity, job: Job, inputs: Array, options: dict[str, Any]) -> Expansion:
    from sklearn.svm import SVC

    machine = SVC(**options).fit(inputs, job.examples.truth)
    count, sign = len(machine.classes_), -1 if len(machine.classes_) == 2 else 1  # scikit-learn turns a lone duel round
    first, second = np.array(list(itertools.combinations(range(count), 2))).T
    duel = np.zeros((count, count), int)
    duel[first, second] = duel[second, first] = np.arange(len(first))
    # libsvm lists, for each support vector, its weight against each other class in turn.
    own = np.repeat(np.arange(count), machine.n_support_)[:, None]
    rivals = np.arange(count - 1) + (np.arange(count - 1) >= own)
    cells = np.repeat(np.arange(len(own)), count - 1), duel[own, rivals].ravel()
    weights = sparse.csr_array((sign * dense(machine.dual_coef_).T.ravel(), cells), (len(own), len(first)))
    weights.eliminate_zeros()
    sides = np.eye(len(getattr(job.task, "classes", ())))[machine.classes_]
    duels = sparse.csr_array(sides)[first] - sparse.csr_array(sides)[second]
    return Expansion(kernel, job.examples.features[machine.support_], weights, sign * machine.intercept_, duels=duels)


def _regressor(kernel: Similarity, job: Job, inputs: Array, options: dict[str, Any]) -> Expansion:
    from sklearn.svm import SVR

    values = job.task.targets(job.examples).values[:, 0]
    center, spread = values.mean(), values.std() or 1
    epsilon = job.task.epsilon / spread if isinstance(job.task, Regress) and job.task.epsilon else 0.1
    machine = SVR(epsilon=epsilon, **options).fit(inputs, (values - center) / spread)
    used, weights = (machine.support_, machine.dual_coef_.T) if len(machine.support_) else ([0], np.zeros((1, 1)))
    return Expansion(kernel, job.examples.features[used], weights * spread, machine.intercept_ * spread + center)


Rule: TypeAlias = Landmark | Svm | Smooth | Nearest
RULES: dict[str, type[Rule]] = {"landmark": Landmark, "svm": Svm, "smooth": Smooth, "nearest": Nearest}


def rule_named(name: str) -> type[Rule]:
    if name not in RULES:
        raise unknown("method", name, RULES)
    return RULES[name]
