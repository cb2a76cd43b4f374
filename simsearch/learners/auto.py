"""Choosing the learner, its settings and the scaling, one question at a time, by cross-validation."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from simsearch import progress
from simsearch.arrays import is_sparse
from simsearch.encoders import Encoding
from simsearch.learners.landmark import LOCALITIES, RIDGES, START, TRIAL_LANDMARKS
from simsearch.learners.task import Recipe, Scaling, Task
from simsearch.learners.trials import Trials
from simsearch.protocols import Similarity
from simsearch.registry import CORE, registry
from simsearch.settings import setting
from simsearch.similarities.landmarks import is_costly

_TRIAL_SIZES = {"low": (3000, 700), "normal": (8000, 1500), "high": (24_000, 6000)}
_LANDMARKS = {"low": 1000, "normal": None, "high": 5000}
_WIDEST_FOR_MANHATTAN = 200
_MOST_ROWS_FOR_AVERAGES = 40_000


def _make(name: str, kind: str = "learner", /, **settings: Any) -> Any:
    return registry().load(kind, name, CORE)(**settings)


@dataclass(frozen=True)
class Auto:
    """Tries the other learners on folds of the training rows, and keeps the plain distance unless one clearly helps."""

    similarity: Similarity | None = None
    effort: Literal["low", "normal", "high"] = setting("normal", "how many candidates, rows and landmarks to try")
    rank: int | None = setting(None, "dimensions of a learned result: fewer are quicker to search", least=1)
    landmarks: int | None = setting(None, "how many, if a landmark model wins", least=1)

    @property
    def trial_size(self) -> tuple[int, int]:
        """(rows, held-out queries) of the cross-validation."""
        return _TRIAL_SIZES[self.effort]

    def fit(self, task: Task) -> Similarity:
        """Choose and train in one. A build calls `choose` itself, to train the winner twice."""
        draws = np.random.default_rng(task.seed).random(len(task.known))
        return self.choose(Trials(task, draws, *self.trial_size), None).train(task)

    def choose(self, trials: Trials, scaling: Scaling | None) -> Recipe:
        task, plain = trials.task, Recipe(_make("none", similarity=self.similarity))
        if not trials:
            progress.note("There are too few labels or pairs to tell whether learning helps, so nothing is learned.")
            return plain
        scalings = self._scalings(task, scaling)
        if self.similarity is not None:
            candidates = [self._on_trial(_make("landmark", similarity=self.similarity).choose(trials, scalings[0]))]
        elif is_sparse(task.raw):
            candidates = self._for_text(trials)
        elif task.known.labelled:
            candidates = self._for_labels(trials, scalings)
        else:
            candidates = self._for_pairs(trials, scalings)
        best = trials.best(candidates, doubt=0.5)
        if trials.helps(best, plain):
            return self._in_full(best)
        kept = "the plain distance is kept" if self.similarity is None else "the similarity is served as it is"
        progress.note(f"Learning did not clearly help in cross-validation, so {kept}.")
        return plain

    def _scalings(self, task: Task, fixed: Scaling | None) -> list[Scaling]:
        numbers = isinstance(task.view, Encoding) and task.view.standardized.any() and not task.view.sparse
        return [fixed or "standard"] if fixed or not numbers else ["standard", "raw", "tamed"]

    def _for_labels(self, trials: Trials, scalings: list[Scaling]) -> list[Recipe]:
        """Candidates, the cheapest to search first. Regression on landmarks is quick, so it answers most questions."""
        task = trials.task
        start = _make("landmark", landmarks=self._trial_landmarks, steps=0, rank=self.rank, **START)
        best = trials.best([Recipe(start, scaling) for scaling in scalings], doubt=0.3)
        best = trials.climb(trials.climb(best, "ridge", RIDGES), "locality", LOCALITIES)
        if self.effort != "low":
            changes: list[dict[str, Any]] = [{"before": "linear"}]
            if not task.encoding.unit:
                changes.append({"before": "relevance"})
                if task.raw.shape[1] <= _WIDEST_FOR_MANHATTAN:
                    changes.append({"similarity": _make("manhattan", "similarity")})
            rivals = [best, *(best.with_settings(**change) for change in changes)]
            trials.merits(rivals)  # side by side
            rivals = trials.ranked([trials.climb(rival, "locality", LOCALITIES) for rival in rivals])
            best = trials.climb(rivals[0], "ridge", RIDGES)
            best = trials.best([best, best.with_settings(steps=300)], doubt=0.3)
            # An average is steadier than any one member, but costs each query all of their landmarks.
            if len(task.known) <= _MOST_ROWS_FOR_AVERAGES or self.effort == "high":
                averages = [replace(best, partners=tuple(rivals[1:size])) for size in (3, 2)]
                best = trials.best([*averages, best], doubt=0.7)
        if len(task.known.given):  # the regression cannot hear feedback
            partners = tuple(partner.with_settings(steps=300) for partner in best.partners)
            best = replace(best.with_settings(steps=300), partners=partners)
        linear = ["mahalanobis"] * (self.effort == "high" or len(task.known) < 300) + ["neighbors"]
        return [*(Recipe(_make(name, rank=self.rank), best.scaling) for name in linear), best]

    def _for_pairs(self, trials: Trials, scalings: list[Scaling]) -> list[Recipe]:
        first = trials.best([Recipe(_make("neighbors", rank=self.rank), scaling) for scaling in scalings], doubt=0.5)
        learners = [
            _make("fields"),
            _make("mahalanobis", rank=self.rank),
            first.learner,
            _make("bilinear", rank=self.rank),
        ]
        if self.effort != "low":
            learners.append(_make("landmark", landmarks=min(self._trial_landmarks, 500), steps=300, rank=self.rank))
        return [Recipe(learner, first.scaling) for learner in learners]

    def _for_text(self, trials: Trials) -> list[Recipe]:
        task = trials.task
        landmark = _make("landmark", landmarks=self._trial_landmarks, steps=150, rank=self.rank)
        if not task.known.labelled:
            two_tables = task.known.items < len(task.known) and self.effort != "high" and len(task.known.given) < 2000
            return [Recipe(_make("fields")), *([] if two_tables else [Recipe(landmark)])]
        learners = [landmark]
        if not len(task.known.given):
            learners.append(replace(landmark, steps=0, ridge=0.1))
        if not task.encoding.unit:  # the numbers may matter more than the text, and not linearly
            learners.append(replace(landmark, similarity=_make("rbf", "similarity"), steps=None, before="linear"))
        return [Recipe(learner) for learner in learners]

    @property
    def _trial_landmarks(self) -> int:
        return min(self.landmarks or 2 * TRIAL_LANDMARKS, TRIAL_LANDMARKS * (2 if self.effort == "high" else 1))

    def _on_trial(self, recipe: Recipe) -> Recipe:
        assert self.similarity is not None
        return recipe.with_settings(
            rank=self.rank, landmarks=self.landmarks if is_costly(self.similarity) else self._trial_landmarks
        )

    def _in_full(self, recipe: Recipe) -> Recipe:
        """The winner as it is trained on all rows."""
        if not hasattr(recipe.learner, "landmarks"):
            return recipe
        steps = recipe.learner.steps and {"low": 200, "normal": 400, "high": 1200}[self.effort]
        usual = None if is_costly(recipe.learner.similarity) else _LANDMARKS[self.effort]
        full = recipe.with_settings(landmarks=self.landmarks or usual, steps=steps)
        return replace(full, partners=tuple(map(self._in_full, recipe.partners)))
