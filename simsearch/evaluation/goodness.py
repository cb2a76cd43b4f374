"""How well a similarity suits a task: (ε, γ)-goodness after Balcan and Blum (2006), and the landmark model's error."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from simsearch import progress
from simsearch.arrays import Array, sample
from simsearch.encoders import View
from simsearch.errors import SimsearchError
from simsearch.predictors.kernels import is_psd, title
from simsearch.predictors.linear import LeastSquares
from simsearch.predictors.rules import RIDGES, ROUNDS, Job, Landmark
from simsearch.predictors.scaling import scalings
from simsearch.predictors.tasks import Classify, Examples, Rank, margins
from simsearch.predictors.tuning import choose, some, split
from simsearch.protocols import Similarity
from simsearch.similarities.landmarks import choose_landmarks, is_costly
from simsearch.similarities.maps import Landmarks, apply

GAMMAS = np.array([0, *(float(f"{10 ** (step / 10):.3g}") for step in range(-40, 4))])
_SLACK, _RISK = 0.05, 0.05  # ε₁ and δ of the landmark count
_FEWEST_ROWS, _ROWS, _COSTLY_ROWS, _LANDMARKS = 12, 3000, 600, 1000
_STEPS, _BATCH = 120, 256


def assess(rule: Landmark, similarity: Similarity, view: View, job: Job, sharpness: float | None) -> dict[str, Any]:
    """Every figure comes from a third of the rows that neither chose the settings nor trained any weight."""
    out, most = split(job.examples, 3, job.seed) == 0, _COSTLY_ROWS if is_costly(similarity) else _ROWS
    train, held = (some(job.examples.take(side), most, job.seed) for side in (~out, out))
    if len(job.examples) < _FEWEST_ROWS or len(np.unique(train.truth)) < 2:
        raise SimsearchError(
            f"goodness holds out a third of the rows, in whole groups, and these {len(job.examples)} leave too little "
            f"to learn from. Give at least {_FEWEST_ROWS} rows, with several for each label."
        )
    job, count = replace(job, examples=train), rule.landmarks or min(rule.count(similarity), _LANDMARKS)
    # A learned scaling would judge what was learned, and not the similarity.
    scaling = scalings(view, similarity, job, rule.scaling)[0]
    plan = choose(replace(rule, scaling=scaling, landmarks=count), [similarity], view, job, sharpness)
    ridge = getattr(plan.rule, "ridge", None) or 0.1

    with progress.step(f"Measuring {title(similarity)}"):
        scale, kernel, job = plan.prepare(view, job)
        rng, features = np.random.default_rng(job.seed), job.examples.features
        chosen = rng.permutation(choose_landmarks(kernel, features, count, rng, rule.choice == "diverse"))
        embed = Landmarks(kernel, features[chosen])
        train, held = (replace(rows, features=apply(embed, scale(rows.features))) for rows in (train, held))
        peak = float(max(np.abs(rows.features).max() for rows in (train, held))) or 1.0

        def model(size: int) -> LeastSquares:
            design, groups = train.features[:, :size].copy(), train.groups if isinstance(job.task, Rank) else None
            return LeastSquares.of(design, design[chosen[:size]], job.task.targets(train), rule.bias, groups)

        def judge(problem: LeastSquares, ridge: float) -> tuple[float, float]:
            """(the held-out error, the bound B on the weights w = d α of the scaled K)."""
            used, weights, bias = problem.solve(ridge, rule.sparse, ROUNDS)
            value = job.task.measures(held.features[:, used] @ weights + bias, held)[job.task.measure]
            error = 1 - value if isinstance(job.task, Classify | Rank) else value
            return error, float(np.abs(weights).max()) * len(used) * peak

        sizes = [2**power for power in range(1, 20) if 1.25 * 2**power < len(chosen)] + [len(chosen)]
        errors = [{"landmarks": size, "error": judge(model(size), ridge)[0]} for size in sizes]
        report = {
            "task": job.task.name,
            "psd": is_psd(train.features[chosen]),
            "settings": plan.choices | {"ridge": ridge},
            "heldout_rows": len(held),
            "measure": f"1 - {job.task.measure}" if isinstance(job.task, Classify | Rank) else job.task.measure,
            "error": errors[-1]["error"],
            "landmark_curve": errors,
        }
        if isinstance(job.task, Classify):
            return report | _margin_report(train, held, chosen, peak, len(job.task.classes), rng)
        whole = model(len(chosen))
        path = sorted(judge(whole, ridge)[::-1] for ridge in RIDGES)
        return report | {"bound_curve": [{"bound": bound, "error": error} for bound, error in path]}


def mark_best(reports: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The best has the least measured error, and among equals the widest margin."""
    best = min(reports, key=lambda report: (report["error"], -report.get("gamma", 0)))
    return [report | {"best": report is best} for report in reports]


def _margin_report(
    train: Examples, held: Examples, chosen: Array, peak: float, classes: int, rng: np.random.Generator
) -> dict[str, Any]:
    """The margin of x is A_y(x) less the best other A_c(x), where A_c is the mean of w(l) K(x, l) over class c."""
    owners = train.truth[chosen]
    shares = 1 / (np.bincount(owners)[owners] * peak)
    means = sparse.csr_array((shares.astype(np.float32), (np.arange(len(chosen)), owners)), (len(chosen), classes))
    train.features[chosen, np.arange(len(chosen))] = 0  # a landmark must not vouch for itself

    candidates = [np.ones(len(chosen), np.float32)]
    for gamma in GAMMAS[:0:-3]:
        candidates.append(_learn_weights(candidates[-1], train, means, gamma, rng))
    found = np.array([margins((held.features * weights) @ means, held.truth) for weights in candidates])
    short = found[:, :, None] < GAMMAS.clip(min=1e-9)  # (candidates, rows, gammas); a tie is an error

    # The best w depends on γ. Each half of the held-out rows picks it for the other half.
    halves, steps = (short[:, ::2].sum(axis=1), short[:, 1::2].sum(axis=1)), np.arange(len(GAMMAS))
    errors = sum(judge[picker.argmin(axis=0), steps] for picker, judge in (halves, halves[::-1]))
    learned = np.maximum.accumulate(errors / len(held))
    knee = np.flatnonzero(learned <= learned[0] + _SLACK)[-1]
    gamma = float(GAMMAS[knee]) if learned[knee] < 1 else 0.0
    return {
        "gamma": gamma,
        "epsilon": float(learned[knee]),
        "suggested_landmarks": 10 ** round(math.log10(-math.log(_RISK) / (gamma * _SLACK) ** 2)) if gamma else None,
        "curve": _points(learned),
        "plain_curve": _points(short[0].mean(axis=0)),
    }


def _learn_weights(weights: Array, train: Examples, means: Any, gamma: float, rng: np.random.Generator) -> Array:
    """Minimise the mean of max(0, 1 − margin / γ) over |w| ≤ 1, by projected AdaGrad from the given weights."""
    squares = np.zeros_like(weights)
    for step in range(_STEPS):
        batch = train.take(sample(len(train), _BATCH, rng))
        scores, rows = (batch.features * weights) @ means, np.arange(len(batch))
        own, scores[rows, batch.truth] = scores[rows, batch.truth], -np.inf
        short = (own - scores.max(axis=1) < 1.1 * gamma).astype(np.float32)  # aim a little past γ, to land beyond it
        pulls = np.zeros_like(scores)
        pulls[rows, batch.truth], pulls[rows, scores.argmax(axis=1)] = short, -short
        slope = np.einsum("ij,ij->j", batch.features, pulls[:, means.indices]) * means.data
        squares += slope**2
        weights = (weights + 0.5 * (1 - step / _STEPS) * slope / (np.sqrt(squares) + 1e-20)).clip(-1, 1)
    return weights


def _points(epsilons: Array) -> list[dict[str, float]]:
    return [{"gamma": gamma, "epsilon": value} for gamma, value in zip(GAMMAS.tolist(), epsilons.tolist(), strict=True)]
