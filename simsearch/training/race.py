"""Picking the winner among the learners' best recipes: alone or averaged, and with an eye on a query's cost."""

import math
from dataclasses import replace

from simsearch.learners.task import Task
from simsearch.registry.blame import blaming
from simsearch.serialization import dumps
from simsearch.training.holdout import measure_for
from simsearch.training.recipe import Recipe, can_average
from simsearch.training.trials import Trials

_TOO_WEAK_TO_AVERAGE = 4.0  # standard errors behind the leader
_NEAR_EQUAL = 2.0  # the same, within which the leader may only be the luckier
_SLOW_LAG = 1.0  # the same, in a heat, past which a slow learner does not race
_CLEAR_LOSS = 0.5  # standard errors by which the average of two near equals may fall short, since it is the steadier
_LEAST_GAIN = 0.001  # less is not worth another model to train, store and explain

# What a query costs matters more, the larger the collection. These are in merit, for each doubling of the cost.
_LEAST_PRICE = 0.0003
_MOST_PRICE = 0.01
_LARGE_COLLECTION = 50_000  # rows
_SEARCH_COST = 100_000  # multiply-adds that a search of the index is worth, whatever the map


class Race:
    """The best recipes of each learner, ranked by their merit less a price for the cost of a query."""

    def __init__(self, task: Task, trials: Trials, rank: int | None) -> None:
        self.task = task
        self.trials = trials
        self._rank = rank
        self._entrants: list[Recipe] = []
        self._costs: dict[str, float] = {}
        size = min(1, len(task.known) / _LARGE_COLLECTION)
        self._price = max(_LEAST_PRICE, _MOST_PRICE * size**2)

    @property
    def leader(self) -> Recipe | None:
        return max(self._entrants, key=self.trials.merit, default=None)

    def enter(self, recipes: list[Recipe]) -> None:
        for recipe in recipes:
            self.trials.outcomes(recipe)
            self._costs[repr(recipe)] = self._cost(recipe, self.trials)
            self._entrants.append(recipe)

    def qualifies(self, recipe: Recipe, heat: Trials) -> bool:
        """Whether a recipe that is slow to train keeps up with the leader on a few rows."""
        if (leader := self.leader) is None or not heat.folds:
            return True
        self._costs[repr(recipe)] = self._cost(recipe, heat)
        lead = heat.lead(leader, recipe)
        return lead.mean + self._charge(recipe) - self._charge(leader) <= _SLOW_LAG * lead.error

    def winner(self, most_averaged: int) -> Recipe | None:
        if not self._entrants:
            return None
        best = max(self._entrants, key=self._worth)
        if not can_average(self.trials.trained(best)):
            return best
        partners = [recipe for recipe in self._entrants if recipe is not best and self._may_join(recipe, best)]
        while partners and len(best.members) < most_averaged:
            averages = [replace(best, partners=(*best.partners, partner), rank=self._rank) for partner in partners]
            average = max(averages, key=self._worth)
            if not self._pays(average, best):
                break
            best = average
            partners = [partner for partner in partners if partner is not best.partners[-1]]
        return best

    def explain(self, best: Recipe, plain: Recipe) -> str:
        name = measure_for(self.task.known)
        own = self.trials.measure(best)
        rivals = {recipe.name: self.trials.measure(recipe) for recipe in sorted(self._entrants, key=self._worth)}
        rivals.pop(best.name, None)
        figures = sorted(rivals.items(), key=lambda rival: -rival[1])
        figures.append(("plain", self.trials.measure(plain)))
        against = ", ".join(f"{rival} {figure:.3f}" for rival, figure in figures)

        reason = "It did best in cross-validation"
        if any(self.trials.merit(recipe) > self.trials.merit(best) for recipe in self._entrants):
            virtue = "an average is steadier" if best.partners else "is quicker to search"
            reason = f"It did nearly best in cross-validation, and {virtue}"
        elif figures[0][1] > own:
            reason += " once votes are counted" if name == "p@10" else " once lower ranks are counted"
        chosen = f"the average of {best.name}" if best.partners else best.name
        return f"Chose {chosen}. {reason}: {name} {own:.3f}, against {against}."

    def _may_join(self, recipe: Recipe, leader: Recipe) -> bool:
        weak = self.trials.lead(leader, recipe).exceeds(_TOO_WEAK_TO_AVERAGE)
        return can_average(self.trials.trained(recipe)) and not weak

    def _pays(self, average: Recipe, best: Recipe) -> bool:
        gain = self._worth(average) - self._worth(best)
        if not (best.partners or self.trials.lead(best, average.partners[0]).exceeds(_NEAR_EQUAL)):
            gain += _CLEAR_LOSS * self.trials.lead(average, best).error
        return gain > _LEAST_GAIN

    def _worth(self, recipe: Recipe) -> float:
        return self.trials.merit(recipe) - self._charge(recipe)

    def _charge(self, recipe: Recipe) -> float:
        """The cost of a query, in merit."""
        cost = sum(self._costs[repr(member)] for member in recipe.members)
        return self._price * math.log2(_SEARCH_COST + cost)

    def _cost(self, recipe: Recipe, trials: Trials) -> float:
        """A learner's own estimate, or else one multiply-add for each stored float32."""
        if hasattr(recipe.learner, "cost"):
            with blaming(recipe.learner):
                return max(0.0, float(recipe.learner.cost(self.task)))
        return len(dumps(trials.trained(recipe))) / 4
