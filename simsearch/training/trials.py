"""Comparing recipes on folds of the training rows. A recipe that falls clearly behind is tried on no more folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from simsearch import progress
from simsearch.index.nearest import embed
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, cached
from simsearch.numeric.optimizers import hill_climb
from simsearch.numeric.statistics import error_of
from simsearch.protocols import Similarity
from simsearch.similarities.maps import Columns
from simsearch.similarities.served import Projection, space_of
from simsearch.training.folds import Fold
from simsearch.training.holdout import Outcome, measure_for
from simsearch.training.recipe import Recipe

Grids = Mapping[str, Sequence[Any]]

_BEHIND = 2.0  # standard errors at which a recipe is dropped
_ENOUGH_TO_HURRY = 500  # queries; on fewer, a narrower limit would choose by noise, and folds are cheap anyway
_HELPS = 1.5  # standard errors by which learning must beat plain
_ABOVE_CHANCE = 3.0  # higher, since the recipe was picked for doing well on these very rows
_FEWEST_JUDGED = 12  # among fewer queries, or pairs of either kind, any gain may be luck


@dataclass(frozen=True)
class Lead:
    """By how much one recipe's merit is above another's."""

    mean: float
    error: float

    def exceeds(self, errors: float) -> bool:
        return self.mean > errors * self.error


class Trials:
    """Trains and evaluates each recipe at most once on each fold."""

    def __init__(self, folds: Sequence[Fold]) -> None:
        self.folds = folds
        self._trained: dict[tuple[str, int], Similarity] = {}
        self._vectors: dict[tuple[str, int], Array] = {}
        self._outcomes: dict[tuple[str, int], Outcome] = {}

    def trained(self, recipe: Recipe, fold: int = 0) -> Similarity:
        """For a recipe that is no average."""
        return cached(self._trained, (repr(recipe), fold), lambda: recipe.train(self.folds[fold].task))

    def outcomes(self, recipe: Recipe, folds: int | None = None) -> list[Outcome]:
        """On the first `folds`, or on all."""
        return parallel.run(lambda fold: self._outcome(recipe, fold), range(folds or len(self.folds)))

    def merit(self, recipe: Recipe, folds: int | None = None) -> float:
        return float(self._merits(recipe, folds).mean())

    def measure(self, recipe: Recipe) -> float:
        return float(np.concatenate([outcome.values for outcome in self.outcomes(recipe)]).mean())

    def lead(self, recipe: Recipe, other: Recipe, folds: int | None = None) -> Lead:
        gains = self._merits(recipe, folds) - self._merits(other, folds)
        return Lead(float(gains.mean()), self._error(gains, recipe, folds))

    def race(self, recipes: Sequence[Recipe], behind: float = _BEHIND) -> list[Recipe]:
        """Those that never fell `behind` standard errors behind the leader, the best first. Ties stay in order."""
        running = list(recipes)
        for folds in range(1, len(self.folds) + 1):
            if len(running) == 1:
                break
            parallel.run(lambda recipe: self.outcomes(recipe, folds), running)  # noqa: B023
            running.sort(key=lambda recipe: -self.merit(recipe, folds))
            queries = len(self._merits(running[0], folds))
            limit = behind if queries >= _ENOUGH_TO_HURRY else max(behind, _BEHIND)
            running = [recipe for recipe in running if not self.lead(running[0], recipe, folds).exceeds(limit)]
        return running

    def climb(self, recipe: Recipe, grids: Grids, behind: float = _BEHIND) -> Recipe:
        """Coordinate search: move each setting along its grid, for as long as that helps."""
        for name, values in grids.items():
            start = list(values).index(getattr(recipe.learner, name))
            recipes = [recipe.with_settings(**{name: value}) for value in values]
            recipe = hill_climb(recipes, start, lambda *rivals: self.race(rivals, behind)[0])
        return recipe

    def conclusive(self, recipe: Recipe) -> bool:
        """Whether the folds hold enough queries, or pairs of both kinds, to tell anything."""
        if not self.folds:
            return False
        outcomes = self.outcomes(recipe)
        if measure_for(self.folds[0].holdout.known) != "auc":
            return sum(len(outcome.rows) for outcome in outcomes) >= _FEWEST_JUDGED
        similar = np.concatenate([outcome.relevant for outcome in outcomes])
        return bool(min(similar.sum(), (~similar).sum()) >= _FEWEST_JUDGED)

    def helps(self, recipe: Recipe, plain: Recipe) -> bool:
        """Whether a recipe, which was picked for doing well here, beats `plain` beyond doubt."""
        if not self.lead(recipe, plain).exceeds(_HELPS):
            return False
        if measure_for(self.folds[0].holdout.known) != "p@10":
            return True
        # Leaning towards the largest class raises precision even on noise, but not its mean over the classes.
        outcomes = zip(self.folds, self.outcomes(recipe), strict=True)
        classes = np.concatenate([fold.holdout.known.labels.codes[outcome.rows] for fold, outcome in outcomes])
        _, codes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        chance = 1 / len(sizes)
        lifts = (self._merits(recipe) - chance) * len(codes) * chance / sizes[codes]
        within_classes = lifts - (np.bincount(codes, lifts) / sizes)[codes]
        return Lead(float(lifts.mean()), self._error(within_classes, recipe)).exceeds(_ABOVE_CHANCE)

    def _outcome(self, recipe: Recipe, number: int) -> Outcome:
        key = (repr(recipe), number)
        if key not in self._outcomes:
            fold = self.folds[number]
            if recipe.partners:
                self._outcomes[key] = fold.holdout.evaluate(*self._average(recipe, number))
            else:
                self._outcomes[key] = fold.holdout.evaluate(self.trained(recipe, number), fold.inputs)
            progress.logger.debug("Fold %d: %.4f %s", number, self._outcomes[key].merits.mean(), recipe)
        return self._outcomes[key]

    def _average(self, recipe: Recipe, number: int) -> tuple[Similarity, Array]:
        """(an average over its members' vectors, those side by side). A member's vectors serve all of its averages."""
        fold = self.folds[number]

        def embedded(member: Recipe) -> Array:
            return embed(space_of(self.trained(member, number)), fold.inputs).vectors

        parts = [cached(self._vectors, (repr(each), number), partial(embedded, each)) for each in recipe.members]
        vectors = np.hstack(parts)
        columns = np.split(np.arange(vectors.shape[1]), np.cumsum([part.shape[1] for part in parts[:-1]]))
        members = [Projection(Columns(own, vectors.shape[1])) for own in columns]
        return recipe.join(members, vectors[fold.holdout.training]), vectors

    def _merits(self, recipe: Recipe, folds: int | None = None) -> Array:
        return np.concatenate([outcome.merits for outcome in self.outcomes(recipe, folds)])

    def _error(self, values: Array, recipe: Recipe, folds: int | None = None) -> float:
        """The standard error of a mean over the queries. Those that share a split hash count as one."""
        outcomes = zip(self.folds, self.outcomes(recipe, folds), strict=False)
        hashes = np.concatenate([fold.hashes[outcome.rows] for fold, outcome in outcomes])
        measure = measure_for(self.folds[0].holdout.known)
        return max(error_of(measure, values, None), error_of(measure, values, hashes))
