"""Settles how neighbours become an answer, and how sure it is, on held-out rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from simsearch.answers.calibration import Calibration
from simsearch.answers.estimate import COVERAGE, Estimate
from simsearch.answers.logistic import fit_logistic
from simsearch.answers.measures import exactly_right
from simsearch.answers.neighbors import Neighbors, as_values
from simsearch.answers.tags import TagVote, tags_in
from simsearch.answers.vote import MOST_VOTERS, USUAL_VOTERS, Vote, familiarity, winning_places
from simsearch.numeric.arrays import Array, factorize
from simsearch.numeric.odds import logit, sigmoid
from simsearch.numeric.uncertainty import Z_95, clustered_error

_Rule = TypeVar("_Rule", Vote, Estimate)

LEAST_ANSWERABLE = 0.5  # the share of held-out rows whose class is among the training rows

# A sample's quantile turns away more known queries than was asked half of the time. This makes it one time in six.
_CAUTION = 1.0
_VOTER_COUNTS = (3, 5, USUAL_VOTERS, 20, MOST_VOTERS)
_VOTING_SHARE = 1 / 8  # of a class's items
# Temperatures, in gaps. The gap is the usual fall in score from the nearest item to the tenth.
_SHARP = 1 / 8
_MIDDLING = 1 / 2
_MILD = 2

_PRIOR = np.array([0.0, 0.25, 0.25, 0.0, 0.5])  # under which confidence is about the share of the vote
_FLOORS = (0.0, 0.15, 0.3, 0.45)
_FLOOR_COST = 4.0  # in log-likelihood, so that a floor needs more than a row or two to speak for it
_UNVOTED_SHARES = (0.02, 0.05, 0.15, 0.5)

_FEWEST_FOR_INTERVAL = 19  # with fewer, no row lies beyond the 5% at either end
_LEAST_SPREAD = 0.25  # as a share of the mean spread


def calibrate(kind: str, neighbors: Neighbors, truth: Array, groups: Array | None, learned: bool) -> Calibration:
    """From held-out rows' neighbours among the training rows, and their own labels."""
    prior = uncalibrated(kind, neighbors)
    gap = _gap(neighbors.scores)
    vote = replace(prior.vote, familiarities=np.sort(familiarity(neighbors.scores)), caution=_CAUTION)
    if prior.tags is not None:
        return Calibration(vote, tags=_calibrate_tags(prior.tags, neighbors, truth))
    if prior.estimate is not None:
        return Calibration(vote, estimate=_calibrate_estimate(prior.estimate, neighbors, as_values(truth), gap, groups))

    if learned:
        vote = replace(vote, k=_wide_vote(neighbors.sizes))
    truth = factorize([*neighbors.labels, *truth])[1][len(neighbors.labels) :]
    answerable = neighbors.sizes[truth] > 0
    if answerable.mean() < LEAST_ANSWERABLE:
        # Most rows took their whole class with them. The served model has every class, so they say nothing of it.
        rows = np.flatnonzero(answerable)
        if not len(rows):
            return Calibration(vote)
        neighbors = neighbors.take(rows)
        truth = truth[rows]
        groups = None if groups is None else groups[rows]
    return Calibration(_calibrate_vote(vote, neighbors, truth, gap, groups))


def uncalibrated(kind: str, neighbors: Neighbors) -> Calibration:
    """The usual rules, with nothing taken from the neighbours but the scale of their scores and values."""
    gap = _gap(neighbors.scores)
    vote = Vote(temperature=_MILD * gap, sharp_temperature=_SHARP * gap, weights=_PRIOR.copy())
    if kind == "tags":
        return Calibration(vote, tags=TagVote(_MIDDLING * gap))
    if kind == "regress":
        values = as_values(neighbors.labels[neighbors.sizes > 0])
        return Calibration(vote, estimate=Estimate(temperature=_MILD * gap, never_negative=bool(values.min() >= 0)))
    return Calibration(vote)


def _wide_vote(sizes: Array) -> int:
    """A learned map pulls each class together, so more voters cost nothing on clean labels, and help on noisy ones."""
    middling_class = np.quantile(sizes[sizes > 0], 0.5, method="lower")
    return int(np.clip(middling_class * _VOTING_SHARE, USUAL_VOTERS, MOST_VOTERS))


def _gap(scores: Array) -> float:
    falls = scores[:, 0] - scores[:, :USUAL_VOTERS][:, -1]
    return float(np.median(falls)) or float(scores.std()) or 1.0


def _choose(usual: _Rule, gap: float, merits: Callable[[_Rule], Array], groups: Array | None) -> _Rule:
    """The usual k and temperature, unless others are better by a standard error."""
    temperatures = (_SHARP * gap, _MIDDLING * gap, _MILD * gap, None)
    rivals = [replace(usual, k=k, temperature=temperature) for k in _VOTER_COUNTS for temperature in temperatures]
    best = max(rivals, key=lambda rival: merits(rival).mean())
    gains = merits(best) - merits(usual)
    return best if gains.mean() > clustered_error(gains, groups) else usual


def _calibrate_vote(usual: Vote, neighbors: Neighbors, truth: Array, gap: float, groups: Array | None) -> Vote:
    scores = neighbors.scores
    codes = neighbors.codes

    def merits(vote: Vote) -> Array:
        """Being right, less the Brier score of the shares. Accuracy alone is so coarse that luck would choose."""
        shares = vote.shares(scores, codes, vote.k, neighbors.sizes)
        voters = codes[:, : vote.k]
        is_true = voters == truth[:, None]
        right = is_true[np.arange(len(truth)), winning_places(shares)]
        weights = vote.voter_weights(scores, codes, vote.k, neighbors.sizes)
        brier = 1 - 2 * (weights * is_true).sum(axis=1) + (weights * shares).sum(axis=1)
        return np.asarray(right - brier)

    vote = _choose(usual, gap, merits, groups)
    winners = vote.winners(scores, codes, sizes=neighbors.sizes)
    right = winners == truth
    evidence = vote.evidence(scores, codes, winners, neighbors.sizes)
    floor = _best_floor(evidence, right) if groups is None else 0.0
    weights = fit_logistic(evidence, right, _PRIOR, floor)
    if groups is not None:
        weights = _discount_luck(weights, right, neighbors.sizes[winners] / neighbors.sizes.sum(), groups)
    return _settle_unvoted(replace(vote, weights=weights, floor=floor), neighbors, truth, wrong=~right)


def _best_floor(evidence: Array, right: Array) -> float:
    def merit(floor: float) -> float:
        chances = floor + (1 - floor) * sigmoid(evidence @ fit_logistic(evidence, right, _PRIOR, floor))
        log_likelihood = np.log(np.where(right, chances, 1 - chances) + 1e-12).sum()
        return float(log_likelihood - _FLOOR_COST * floor)

    return max(_FLOORS, key=merit)


def _discount_luck(weights: Array, right: Array, by_chance: Array, groups: Array) -> Array:
    """A few groups can be right by luck. So confidence moves from chance only as far as skill is beyond doubt."""
    blind = np.zeros(len(weights))
    blind[0] = logit(by_chance.mean(), 1 / len(right))
    skill = right - by_chance
    doubt = Z_95 * clustered_error(skill, groups)
    if skill.mean() <= doubt:
        return blind
    trust = 1 - (doubt / skill.mean()) ** 2  # James-Stein shrinkage
    return np.asarray(blind + trust * (weights - blind))


def _settle_unvoted(vote: Vote, neighbors: Neighbors, truth: Array, wrong: Array) -> Vote:
    """Where the winner is wrong, is the truth among the other voters? That decides what a runner-up is worth."""
    if not wrong.any():
        return vote
    missed = neighbors.take(np.flatnonzero(wrong))
    shares = vote.shares(missed.scores, missed.codes, vote.k, missed.sizes)
    true_shares = (shares * (missed.codes[:, : vote.k] == truth[wrong, None])).max(axis=1)
    losing_shares = 1 - shares.max(axis=1)
    classes = max(int(np.count_nonzero(neighbors.sizes)), 2)

    def likelihood(unvoted: float) -> float:
        chances = (true_shares + unvoted / classes) / (losing_shares + unvoted * (classes - 1) / classes)
        return float(np.log(chances).sum())

    return replace(vote, unvoted=max(_UNVOTED_SHARES, key=likelihood))


def _calibrate_tags(prior: TagVote, neighbors: Neighbors, truth: Array) -> TagVote:
    candidates, evidence = prior.evidence(neighbors)
    true_tags = [tags_in(label) for label in truth]
    present = [tag in true_tags[query] for query, tag in zip(candidates.queries.tolist(), candidates.tags, strict=True)]
    vote = replace(prior, weights=fit_logistic(evidence, np.array(present, float), prior.weights))
    answers = vote.decide(neighbors)
    right = exactly_right(answers.labels(), truth)
    return replace(vote, set_weights=fit_logistic(answers.set_evidence, right, prior.set_weights))


def _calibrate_estimate(
    usual: Estimate, neighbors: Neighbors, truth: Array, gap: float, groups: Array | None
) -> Estimate:
    values = neighbors.values

    def squared_errors(estimate: Estimate) -> Array:
        errors: Array = estimate.means(neighbors.scores, values) - truth
        return errors**2

    unit = float(squared_errors(usual).mean()) or 1.0
    estimate = _choose(usual, gap, lambda rival: -squared_errors(rival) / unit, groups)
    if len(truth) < _FEWEST_FOR_INTERVAL:
        return estimate

    means = estimate.means(neighbors.scores, values)
    least_spread = _LEAST_SPREAD * float(estimate.spreads(values, means).mean()) or math.sqrt(unit)
    estimate = replace(estimate, least_spread=least_spread)
    residuals = np.sort((truth - means) / estimate.spreads(values, means))
    beyond = max(int((1 - COVERAGE) / 2 * (len(truth) + 1)), 1)
    return replace(
        estimate,
        below=-float(residuals[beyond - 1]),
        above=float(residuals[-beyond]),
        never_negative=usual.never_negative and bool(truth.min() >= 0),
        calibrated=True,
    )
