"""Choosing a learner: every registered one that lists candidates is tuned, and the best of each race."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from simsearch import progress
from simsearch.learners.plain import Unlearned
from simsearch.learners.task import Task
from simsearch.numeric.arrays import Array
from simsearch.protocols import Similarity
from simsearch.registry.blame import blaming, fault, left_out_if_broken
from simsearch.registry.lookup import registry
from simsearch.registry.offers import Offer
from simsearch.registry.settings import configure, setting, settings_of
from simsearch.training.folds import FoldSize, make_folds
from simsearch.training.grid_search import best_of_learner, starting_recipes
from simsearch.training.race import Race
from simsearch.training.recipe import Recipe, reads_events
from simsearch.training.trials import Trials

_FOLD_SIZES = {"low": FoldSize(3000, 700), "normal": FoldSize(8000, 1500), "high": FoldSize(24_000, 6000)}
_HEAT_SIZE = FoldSize(1500, 350, classes=10)
_MOST_AVERAGED = {"low": 1, "normal": 3, "high": 4}

Entrant = tuple[str, list[Any]]
"""A learner's name, and its candidates."""


@dataclass(frozen=True)
class Auto:
    """Races the other learners on folds of the training rows, and stays with the plain distance unless one helps."""

    similarity: Similarity | None = None
    effort: Literal["low", "normal", "high"] = setting("normal", "how many candidates, rows and landmarks to try")
    rank: int | None = setting(None, "dimensions of a learned result: fewer are quicker to search", least=1)
    landmarks: int | None = setting(None, "how many, if a landmark model wins", least=1)

    def fit(self, task: Task) -> Similarity:
        """Choose and train in one. A build calls `choose` itself, to train the winner twice."""
        hashes = np.random.default_rng(task.seed).random(len(task.known))
        return self.choose(task, hashes).train(task)

    def choose(self, task: Task, hashes: Array, scaling: str | None = None, by_time: bool = False) -> Recipe:
        task = replace(task, effort=self.effort)
        size = _FOLD_SIZES[self.effort]
        trials = Trials(make_folds(task, hashes, size, by_time))
        plain = Recipe(Unlearned(self.similarity))
        if not trials.conclusive(plain):
            progress.note(
                "There are too few labels or pairs to tell whether learning helps, so the search stays plain."
            )
            return plain
        race = Race(task, trials, self.rank)
        quick, slow = self._entrants(task)
        for name, candidates in quick:
            with left_out_if_broken(name):
                race.enter(best_of_learner(candidates, task, trials, scaling, race.leader))
        for name, candidates in slow:
            heat = Trials(make_folds(task, hashes, _HEAT_SIZE, by_time))
            with left_out_if_broken(name):
                if race.qualifies(starting_recipes(candidates[0], task, scaling)[0], heat):
                    race.enter(best_of_learner(candidates, task, trials, scaling, race.leader))
        best = race.winner(_MOST_AVERAGED[self.effort])
        if best is None or not trials.helps(best, plain):
            served = "the plain distance is used" if self.similarity is None else "the similarity is served as it is"
            progress.note(f"Learning did not clearly help in cross-validation, so {served}.")
            return plain
        progress.note(race.explain(best, plain))
        return replace(best, effort=self.effort)

    def _entrants(self, task: Task) -> tuple[list[Entrant], list[Entrant]]:
        """(the learners that race, those that are slow to train here and must first pass a heat)."""
        quick: list[Entrant] = []
        slow: list[Entrant] = []
        for offer in registry().offers_of("learner"):
            with left_out_if_broken(offer.name):
                if candidates := self.candidates_from(offer, task):
                    needs_heat = self.effort != "high" and _is_slow(candidates[0], task)
                    (slow if needs_heat else quick).append((offer.name, candidates))
        return quick, slow

    def candidates_from(self, offer: Offer, task: Task) -> list[Any]:
        cls = registry().load(offer.kind, offer.name, offer.distribution)
        if not hasattr(cls, "candidates") or reads_events(cls) != (task.events is not None):
            return []
        # What the user told `auto` reaches each learner that has a setting of that name.
        asked = {name: getattr(self, name) for name in ("rank", "landmarks") if name in settings_of(cls)}
        learner = configure({"learner": cls}, {name: value for name, value in asked.items() if value})["learner"]
        if self.similarity is not None:
            if "similarity" not in {field.name for field in dataclasses.fields(cls)}:
                return []
            learner = replace(learner, similarity=self.similarity)
        return listed_candidates(learner, task)


def _is_slow(learner: Any, task: Task) -> bool:
    with blaming(learner):
        return hasattr(learner, "is_slow") and bool(learner.is_slow(task))


def listed_candidates(learner: Any, task: Task) -> list[Any]:
    with blaming(learner):
        candidates = list(learner.candidates(task))
    if not all(isinstance(candidate, type(learner)) for candidate in candidates):
        raise fault(learner, f"must return a list of {type(learner).__name__} from candidates")
    return candidates
