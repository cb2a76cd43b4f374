"""Comparing recipes on folds of the training rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simsearch import parallel, progress
from simsearch.arrays import Array, standard_error
from simsearch.learners.holdout import Holdout, judged_rows, measure_for
from simsearch.learners.task import Recipe, Task

_FOLDS = 4


class Trials:
    """Cross-validation on at most `rows` of a task, with folds until `queries` rows have been held out."""

    def __init__(self, task: Task, draws: Array, rows: int = 4000, queries: int = 800) -> None:
        self.task = task
        if measure_for(task.known) == "p@10":
            labelled = task.known.labels.rows
            kept = np.sort(labelled[np.argsort(draws[labelled] * 1e6 % 1, kind="stable")[:rows]])
        else:
            kept = np.arange(len(draws))
        known, self._features = task.known.take(kept), task.raw[kept] if len(kept) < len(draws) else task.raw
        judged = judged_rows(known)
        folds = (draws[kept] * 1e3 % 1 * _FOLDS).astype(int)  # later digits than those that chose the held-out rows
        self._folds: list[tuple[Task, Holdout]] = []
        for fold in range(min(_FOLDS, math.ceil(_FOLDS * queries / max(len(judged), 1)))):
            marked = judged[folds[judged] == fold][: 2 * queries]
            holdout = Holdout(known, np.isin(draws[kept], draws[kept][marked]))
            training = known.take(holdout.training)
            if holdout.usable() and training.obstacle() is None:
                fold_task = replace(task, raw=self._features[holdout.training], known=training, memo={})
                self._folds.append((fold_task, holdout))
        self._merits: dict[str, Array] = {}
        self._classes = np.zeros(0)

    def __bool__(self) -> bool:
        return bool(self._folds)

    def merits(self, recipes: Sequence[Recipe]) -> list[Array]:
        """Each recipe's merit on every held-out query."""
        new = {repr(recipe): recipe for recipe in recipes if repr(recipe) not in self._merits}
        jobs = [(recipe, *fold) for recipe in new.values() for fold in self._folds]
        outcomes = parallel.run(lambda job: job[2].judge(job[0].train(job[1]), self._features), jobs)
        for number, key in enumerate(new):
            own = outcomes[number * len(self._folds) : (number + 1) * len(self._folds)]
            self._merits[key] = np.concatenate([outcome.merits for outcome in own])
            self._classes = np.concatenate([outcome.classes for outcome in own])
            progress.logger.debug("%.4f %s", self._merits[key].mean(), key)
        return [self._merits[repr(recipe)] for recipe in recipes]

    def best(self, recipes: Sequence[Recipe], doubt: float = 0.0) -> Recipe:
        """The first recipe that is within `doubt` standard errors of the best. So list the cheaper ones first."""
        if len(recipes) == 1 or not self:
            return recipes[0]
        merits = self.merits(recipes)
        top = max(merits, key=np.mean)
        return next(
            r for r, own in zip(recipes, merits, strict=True) if (top - own).mean() <= doubt * standard_error(top - own)
        )

    def ranked(self, recipes: Sequence[Recipe]) -> list[Recipe]:
        means = [merits.mean() for merits in self.merits(recipes)]
        return [recipes[place] for place in np.argsort(np.negative(means), kind="stable")]

    def climb(self, recipe: Recipe, name: str, ladder: Sequence[float]) -> Recipe:
        """Move one setting along a ladder of values, a rung at a time, for as long as that helps."""
        while True:
            rung = ladder.index(getattr(recipe.learner, name))
            near = [recipe.with_settings(**{name: value}) for value in ladder[max(rung - 1, 0) : rung + 2]]
            best = self.best([recipe, *near])
            if best is recipe:
                return recipe
            recipe = best

    def helps(self, recipe: Recipe, plain: Recipe) -> bool:
        """Whether a recipe, which was picked for doing well here, beats `plain` beyond doubt."""
        if not self:
            return False
        merits, baseline = self.merits([recipe, plain])
        if (merits - baseline).mean() <= 1.5 * standard_error(merits - baseline):
            return False
        if measure_for(self.task.known) != "p@10" or self.task.known.labels.several:
            return True
        # Leaning towards the largest class raises precision even on noise, but not its mean over the classes.
        _, codes, sizes = np.unique(self._classes, return_inverse=True, return_counts=True)
        lift = (merits - 1 / len(sizes)) * len(merits) / (len(sizes) * sizes[codes])
        return bool(lift.mean() > 3 * standard_error(lift - (np.bincount(codes, lift) / sizes)[codes]))
