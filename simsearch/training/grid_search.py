"""Settling one learner's settings and scaling, on the grids that its method `ladders` offers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from simsearch.learners.task import Task
from simsearch.registry.blame import blaming
from simsearch.training.recipe import Recipe
from simsearch.training.trials import Grids, Trials

_HOPELESS = 4.0  # standard errors behind another learner's best, on the first fold
_NO_BETTER = 0.5  # standard errors behind at which a change of one setting is given up
_RUNNERS_UP = 1  # of one learner, which may be averaged with its best


def grids_of(learner: Any, task: Task) -> Grids:
    if not hasattr(learner, "ladders"):
        return {}
    with blaming(learner):
        found = {name: tuple(values) for name, values in learner.ladders(task).items()}
        replace(learner, **middles(found))  # so that a misspelt setting or an empty grid is blamed on it
    return found


def middles(grids: Grids) -> dict[str, Any]:
    return {name: grid[len(grid) // 2] for name, grid in grids.items()}


def scalings_of(learner: Any) -> Sequence[str]:
    return getattr(learner, "scalings", None) or ("standard",)


def starting_recipes(learner: Any, task: Task, scaling: str | None) -> list[Recipe]:
    """One for each scaling to try, in the middle of the grids."""
    scalings = [scaling] if scaling else scalings_of(learner)
    if not task.can_be_scaled:
        scalings = scalings[:1]
    return [Recipe(learner, each).with_settings(**middles(grids_of(learner, task))) for each in scalings]


def best_of_learner(
    candidates: Sequence[Any], task: Task, trials: Trials, scaling: str | None, leader: Recipe | None
) -> list[Recipe]:
    """The best of one learner's candidates and a runner-up, tuned. None of them, if they are far behind `leader`.

    The first candidate settles the scaling and the grids, and the others start from what it found.
    """
    first, *others = candidates
    grids = grids_of(first, task)
    starts = starting_recipes(first, task, scaling)
    tuned = trials.climb(trials.race(starts, _NO_BETTER)[0], grids, _NO_BETTER)

    found = {name: getattr(tuned.learner, name) for name in grids}
    entries = [(tuned, grids)]
    for other in others:
        own = grids_of(other, task)
        start = middles(own) | {name: value for name, value in found.items() if value in own.get(name, ())}
        entries.append((Recipe(other, tuned.scaling).with_settings(**start), own))
    recipes = [recipe for recipe, _ in entries]
    if leader is not None and all(trials.lead(leader, recipe, 1).exceeds(_HOPELESS) for recipe in recipes):
        return []
    best, *rest = trials.race(recipes)
    own = next(own for recipe, own in entries if recipe is best)
    return [trials.climb(best, own, _NO_BETTER), *rest[:_RUNNERS_UP]]
