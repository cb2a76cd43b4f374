"""From the learner that was asked for to the recipe that is trained."""

from typing import Any

from simsearch import progress
from simsearch.learners.plain import Unlearned
from simsearch.learners.task import Task
from simsearch.numeric.arrays import Array
from simsearch.registry.lookup import name_of
from simsearch.registry.settings import settings_of
from simsearch.training.auto import Auto
from simsearch.training.folds import FoldSize, make_folds
from simsearch.training.grid_search import grids_of, middles, scalings_of
from simsearch.training.plan import Plan
from simsearch.training.recipe import Recipe, reads_events
from simsearch.training.trials import Trials

_TUNING_FOLDS = FoldSize(rows=4000, queries=800)


def choose_recipe(plan: Plan, task: Task, hashes: Array) -> Recipe:
    recipe = _choose(plan, task, hashes)
    labels_only = all(getattr(member.learner, "labels_only", False) for member in recipe.members)
    if labels_only and task.known.labelled and len(task.known.given):
        progress.note(f"The search learns from the labels alone, since {recipe.name} does not read pairs.")
    return recipe


def _choose(plan: Plan, task: Task, hashes: Array) -> Recipe:
    learner = plan.learner
    if isinstance(learner, Unlearned):
        return Recipe(learner)
    if reads_events(learner):
        progress.note("Nothing is learned, because there are no events with two items in one basket.")
        return Recipe(Unlearned())
    if (obstacle := task.known.obstacle()) is not None:
        if not len(task.known.labels.rows) and not len(task.known.given):
            obstacle = "there are no labels or pairs"
        progress.note(f"Nothing is learned, because {obstacle}.")
        return Recipe(Unlearned(plan.similarity))

    by_time = plan.options.time is not None
    if isinstance(learner, Auto):
        with progress.step("Choosing by cross-validation"):
            return learner.choose(task, hashes, plan.general.scaling, by_time)
    recipe = Recipe(learner, plan.general.scaling or scalings_of(learner)[0])
    if not (grids := grids_of(learner, task)):
        return recipe
    with progress.step("Choosing by cross-validation"):
        trials = Trials(make_folds(task, hashes, _TUNING_FOLDS, by_time))
        return trials.climb(recipe.with_settings(**middles(grids)), grids)


def chosen_settings(recipe: Recipe) -> dict[str, Any]:
    learner = recipe.learner
    chosen = {name: getattr(learner, name) for name in settings_of(type(learner))}
    if getattr(learner, "similarity", None):
        chosen["similarity"] = name_of(learner.similarity)
    if not (isinstance(learner, Unlearned) or reads_events(learner)):
        chosen["scaling"] = recipe.scaling
    if recipe.partners:
        chosen["averaged"] = len(recipe.members)
        chosen["averaged_with"] = ", ".join(name_of(partner.learner) for partner in recipe.partners)
    return {name: value for name, value in chosen.items() if value is not None}
