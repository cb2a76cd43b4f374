"""Training with a held-out comparison: choose on some rows, judge on the others, then learn from all."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from simsearch import progress
from simsearch.arrays import Array
from simsearch.encoders import View, fit_view
from simsearch.errors import SimsearchError
from simsearch.evaluation.voting import MOST_VOTERS, Vote, best_threshold, calibrate
from simsearch.index.finder import paired
from simsearch.learners.holdout import (
    Holdout,
    Outcome,
    judged_rows,
    measure_for,
    row_draws,
    standard_error,
    varying_columns,
)
from simsearch.learners.metric import LearnedMetric
from simsearch.learners.plain import Unlearned
from simsearch.learners.supervision import Supervision
from simsearch.learners.task import Recipe, Task
from simsearch.learners.trials import Trials
from simsearch.protocols import Encoder, IndexKind, Similarity
from simsearch.registry import name_of, registry
from simsearch.serialization import storable
from simsearch.settings import configure, setting, settings_of
from simsearch.similarities.served import is_cheap
from simsearch.tables import Schema, Table

_HELD_SHARE, _MOST_HELD, _MOST_HELD_IF_COSTLY = 0.2, 2000, 200
_ENOUGH_ROWS = 25_000  # past this, the held-out rows would add too little to be worth training again


@dataclass(frozen=True)
class General:
    """Settings of every build."""

    recall: float = setting(0.95, "the recall@10 that the index must reach; 1 searches exactly", above=0, most=1)
    scaling: Literal["standard", "raw", "tamed"] | None = setting(None, "how numbers are scaled before learning")
    balanced: bool = setting(False, "weigh every class alike when pairs are drawn")
    holdout: bool = setting(True, "compare with plain on held-out rows, and calibrate on them")


@storable("options")
@dataclass(frozen=True)
class Options:
    """What the user asked for, by name, so that a retrain can ask for it again."""

    learner: str = "auto"
    similarity: str | None = None
    index: str = "auto"
    encoders: Mapping[str, str] = field(default_factory=dict)
    text_model: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0

    def resolve(self) -> "Plan":
        load = registry().load
        classes = {"learner": load("learner", self.learner), "index": load("index", self.index), "build": General}
        classes |= {name: load("encoder", name) for name in self.encoders.values()}
        if self.similarity is not None:
            classes["similarity"] = load("similarity", self.similarity)
        made = configure(
            classes, {"recall" if key == "index.recall" else key: value for key, value in self.settings.items()}
        )
        learner, similarity = made["learner"], made.get("similarity")
        if similarity is not None:
            if not hasattr(learner, "similarity"):
                raise SimsearchError(
                    f"The learner {self.learner!r} makes its own similarity. Use --similarity with --learner landmark, none or auto."
                )
            learner = replace(learner, similarity=similarity)
        encoders = {columns: made[name] for columns, name in self.encoders.items()}
        return Plan(self, learner, similarity, made["index"], encoders, made["build"])


@dataclass(frozen=True)
class Plan:
    """The options as plugins, with their settings checked."""

    options: Options
    learner: Any
    similarity: Similarity | None
    index: IndexKind
    encoders: Mapping[str, Encoder]
    general: General

    def view(self, table: Table, schema: Schema, earlier: View | None, *, plain: bool = False) -> View:
        encoders = dict(self.encoders)
        if self.options.text_model is not None:
            texts = [name for name in schema.features if schema.types[name] == "text"]
            if not texts:
                raise SimsearchError("--text-model was given, but no feature column is text. Give --type COLUMN=text.")
            encoders = (
                dict.fromkeys(texts, registry().load("encoder", "text-model")(self.options.text_model)) | encoders
            )
        return fit_view(table, schema, None if plain else self.similarity, encoders, earlier)

    def plain(self, table: Table, schema: Schema, known: Supervision, earlier: View | None) -> LearnedMetric:
        view = self.view(table, schema, earlier, plain=True)
        return LearnedMetric(schema, view, Unlearned().fit(Task(view.encode(table), view, known)))


@storable("trained")
@dataclass(frozen=True, eq=False)
class Trained:
    """A collection's model, with what was learned about it."""

    metric: LearnedMetric
    options: Options
    learner: str
    chosen: Mapping[str, Any]
    """The settings that it was trained with."""
    heldout: Mapping[str, Any] | None = None
    vote: Vote = field(default_factory=Vote)
    threshold: float | None = None
    """The score above which a pair is called similar."""
    split_columns: tuple[str, ...] = ()
    split_at: float = 0.0
    """Rows whose draw from `split_columns` is below this were held out."""


def train(
    table: Table,
    schema: Schema,
    known: Supervision,
    plan: Plan,
    view: View | None = None,
    split_columns: tuple[str, ...] = (),
) -> tuple[Trained, LearnedMetric]:
    """(the model, the same recipe trained without the held-out rows). The second lets a later model be judged fairly."""
    seed, known = plan.options.seed, replace(known, balanced=plan.general.balanced)
    split_columns = split_columns or varying_columns(table, schema.features)
    draws = row_draws(table, split_columns, seed)
    split_at = _split_at(draws[judged_rows(known)], plan) if plan.general.holdout else 0.0
    holdout = Holdout(known, draws < split_at)
    if len(known.given):  # a pair is held out with its first row, so other rows can stay
        holdout = replace(holdout, held=holdout.held & np.isin(draws, draws[judged_rows(known)]))
    judged = holdout.usable() and (known.obstacle() is not None or known.take(holdout.training).obstacle() is None)
    rows = holdout.training if judged else np.arange(len(table))

    def task_for(rows: Array) -> Task:
        part = table if len(rows) == len(table) else table.take(rows)
        fitted = plan.view(part, schema, view)
        return Task(fitted.encode(part), fitted, known.take(rows), seed)

    task = task_for(rows)
    recipe = _choose(plan, task, draws[rows])
    with progress.step(f"Training {name_of(recipe.learner)}", quiet=isinstance(recipe.learner, Unlearned)):
        shadow = LearnedMetric(schema, task.view, recipe.train(task))
    del task
    chosen = {name: getattr(recipe.learner, name) for name in settings_of(type(recipe.learner))}
    chosen = {name: value for name, value in chosen.items() if value is not None}
    if getattr(recipe.learner, "similarity", None):
        chosen["similarity"] = name_of(recipe.learner.similarity)
    if not isinstance(recipe.learner, Unlearned):
        chosen["scaling"] = recipe.scaling
    trained = Trained(shadow, plan.options, name_of(recipe.learner), chosen, split_columns=split_columns)
    if not judged:
        return trained, shadow
    is_plain = recipe.learner == Unlearned()
    with progress.step("Comparing with plain on held-out rows", quiet=is_plain):
        plain = shadow if is_plain else plan.plain(table.take(rows), schema, known, view)
        trained = _judge(replace(trained, split_at=split_at), plain, table, holdout)
    if len(rows) < _ENOUGH_ROWS:
        with progress.step("Training again on all rows", quiet=isinstance(recipe.learner, Unlearned)):
            task = task_for(np.arange(len(table)))
            trained = replace(trained, metric=LearnedMetric(schema, task.view, recipe.train(task)))
    return trained, shadow


def _split_at(draws: Array, plan: Plan) -> float:
    """The draw below which about a fifth of the rows fall."""
    costly = plan.similarity is not None and not is_cheap(plan.similarity)
    count = min(round(_HELD_SHARE * len(draws)), _MOST_HELD_IF_COSTLY if costly else _MOST_HELD)
    return float(np.partition(draws, count)[count]) if count else 0.0


def _choose(plan: Plan, task: Task, draws: Array) -> Recipe:
    learner, obstacle = plan.learner, task.known.obstacle()
    if isinstance(learner, Unlearned):
        return Recipe(learner)
    if obstacle is not None:
        supervised = len(task.known.labels.rows) or len(task.known.given)
        progress.note(f"Nothing is learned, because {obstacle if supervised else 'there are no labels or pairs'}.")
        return Recipe(Unlearned(plan.similarity))
    if not hasattr(learner, "choose"):
        return Recipe(learner, plan.general.scaling or "standard")
    with progress.step("Choosing by cross-validation"):
        recipe: Recipe = learner.choose(Trials(task, draws, *getattr(learner, "trial_size", ())), plan.general.scaling)
    return recipe


def _judge(trained: Trained, plain: LearnedMetric, table: Table, holdout: Holdout) -> Trained:
    """Measure on the held-out rows, and only then calibrate on them."""
    metric, measure = trained.metric, measure_for(holdout.known)
    features = metric.view.encode(table)
    learned = holdout.judge(metric.similarity, features, MOST_VOTERS if measure == "p@10" else 10)
    baseline = learned if plain is metric else holdout.judge(plain.similarity, plain.view.encode(table))
    trained = replace(trained, heldout=figures(measure, baseline, learned))
    if measure == "p@10":
        assert learned.hits is not None and learned.queries is not None
        lengths = np.linalg.norm(learned.queries.vectors, axis=1) if metric.space.metric == "ip" else None
        trained = replace(
            trained, vote=calibrate(learned.scores, holdout.known.labels.codes[learned.hits], learned.classes, lengths)
        )
    if holdout.known.obstacle() is None:
        first, second, signs = holdout.known.pairs(
            600 if trained.options.similarity else 20_000, np.random.default_rng(0)
        )
        unseen = np.flatnonzero(holdout.held[first])[:3000]
        if len(unseen):
            scores = paired(metric.similarity, features[first[unseen]], features[second[unseen]])
            trained = replace(trained, threshold=best_threshold(scores, signs[unseen] > 0))
    return trained


def figures(measure: str, baseline: Outcome, learned: Outcome) -> dict[str, Any]:
    """The comparison as it is reported. A margin is the half-width of a 95% interval."""
    gains = learned.values - baseline.values
    width = 1.96 * (2 if measure == "auc" else 1)  # each pair counts on one side only (DeLong)
    margin = 0.0 if learned is baseline else width * standard_error(gains)
    return {
        "metric": measure,
        "baseline": baseline.mean,
        "learned": learned.mean,
        "baseline_margin": width * standard_error(baseline.values),
        "learned_margin": width * standard_error(learned.values),
        "gain_margin": margin,
        "helps": bool(gains.mean() > margin),
        "count": len(gains),
    }


def compare_fairly(
    table: Table, known: Supervision, old: tuple[Trained, LearnedMetric], new: tuple[Trained, LearnedMetric]
) -> dict[str, Any] | None:
    """Judge two models by their versions without held-out rows, on rows that neither saw. None if there are none."""
    limits = [trained.split_at for trained, _ in (old, new) if trained.learner != "none"]
    draws = row_draws(table, new[0].split_columns, new[0].options.seed)
    holdout = Holdout(known, draws < min([*limits, new[0].split_at]))
    if not holdout.usable():
        return None
    before, after = (holdout.judge(shadow.similarity, shadow.view.encode(table)) for _, shadow in (old, new))
    found = figures(measure_for(known), before, after)
    return {
        "metric": found["metric"],
        "old": before.mean,
        "new": after.mean,
        "margin": found["gain_margin"],
        "count": found["count"],
    }
