"""Training with a held-out comparison: choose on some rows, judge on the others, then learn from all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from simsearch import parallel, progress
from simsearch.arrays import Array, standard_error
from simsearch.encoders import View, fit_view
from simsearch.errors import SimsearchError
from simsearch.evaluation.trained import Calibration, Options, Trained
from simsearch.evaluation.voting import MOST_VOTERS, Vote, best_threshold, calibrate
from simsearch.index.finder import paired
from simsearch.learners.holdout import (
    Holdout,
    Outcome,
    judged_rows,
    measure_for,
    split_draws,
    varying_columns,
)
from simsearch.learners.metric import LearnedMetric
from simsearch.learners.plain import Unlearned
from simsearch.learners.supervision import Supervision
from simsearch.learners.task import Recipe, Task
from simsearch.learners.trials import Trials
from simsearch.protocols import Encoder, IndexKind, Similarity
from simsearch.registry import name_of, registry
from simsearch.settings import configure, setting, settings_of
from simsearch.similarities.landmarks import is_costly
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

    def plain(self, table: Table, schema: Schema, earlier: View | None) -> LearnedMetric:
        view = self.view(table, schema, earlier, plain=True)
        return LearnedMetric(
            schema, view, Unlearned().fit(Task(view.encode(table), view, Supervision.none(len(table))))
        )


def resolve(options: Options) -> Plan:
    load = registry().load
    classes = {"learner": load("learner", options.learner), "index": load("index", options.index), "build": General}
    classes |= {name: load("encoder", name) for name in options.encoders.values()}
    if options.similarity is not None:
        classes["similarity"] = load("similarity", options.similarity)
    made = configure(
        classes, {"recall" if key == "index.recall" else key: value for key, value in options.settings.items()}
    )
    learner, similarity = made["learner"], made.get("similarity")
    if similarity is not None:
        if not hasattr(learner, "similarity"):
            raise SimsearchError(
                f"The learner {options.learner!r} makes its own similarity. "
                "Use --similarity with --learner landmark, none or auto."
            )
        learner = replace(learner, similarity=similarity)
    if made["build"].scaling and isinstance(learner, Unlearned):
        raise SimsearchError(
            "scaling applies before learning. For your own units, give --similarity euclidean instead."
        )
    if (options.text_model or options.encoders) and getattr(similarity, "accepts", "vector") != "vector":
        raise SimsearchError(f"{options.similarity!r} reads cells as they are. Leave out --text-model and --encoder.")
    encoders = {columns: made[name] for columns, name in options.encoders.items()}
    return Plan(options, learner, similarity, made["index"], encoders, made["build"])


@parallel.serial_blas()
def train(
    table: Table,
    schema: Schema,
    known: Supervision,
    plan: Plan,
    view: View | None = None,
    split_columns: tuple[str, ...] = (),
) -> tuple[Trained, LearnedMetric]:
    """(the model, the same recipe trained without the held-out rows). A later model is judged against that."""
    seed, known = plan.options.seed, replace(known, balanced=plan.general.balanced)
    split_columns = split_columns or varying_columns(table, schema.features)
    draws = split_draws(table, split_columns, seed)
    split_at = _split_at(draws[judged_rows(known)], plan) if plan.general.holdout else 0.0
    holdout = Holdout.below(known, draws, split_at)
    judged = holdout.usable() and (known.obstacle() is not None or known.take(holdout.training).obstacle() is None)
    rows = holdout.training if judged else np.arange(len(table))

    def task_for(rows: Array) -> Task:
        part = table if len(rows) == len(table) else table.take(rows)
        fitted = plan.view(part, schema, view)
        return Task(fitted.encode(part), fitted, known.take(rows), seed)

    def learn(task: Task) -> LearnedMetric:
        return LearnedMetric(schema, task.view, recipe.train(task))

    tasks = [task_for(rows)]
    recipe = _choose(plan, tasks[0], draws[rows])
    if judged and (len(rows) < _ENOUGH_ROWS or isinstance(recipe.learner, Unlearned)):
        tasks.append(task_for(np.arange(len(table))))
    with progress.step(f"Training {name_of(recipe.learner)}", quiet=isinstance(recipe.learner, Unlearned)):
        shadow, *refitted = parallel.run(learn, tasks)
    del tasks
    metric = refitted[0] if refitted else shadow
    trained = Trained(metric, plan.options, name_of(recipe.learner), _settings(recipe), split_columns=split_columns)
    if not judged:
        return trained, shadow
    is_plain = recipe.learner == Unlearned()
    with progress.step("Comparing with plain on held-out rows", quiet=is_plain):
        ours = _judge(shadow, table, holdout)
        plain = ours if is_plain else _judge(plan.plain(table.take(rows), schema, view), table, holdout)
    heldout = figures(measure_for(known), plain[0], ours[0])
    return replace(trained, heldout=heldout, calibration=ours[1], plain_calibration=plain[1], split_at=split_at), shadow


def _settings(recipe: Recipe) -> dict[str, Any]:
    chosen = {name: getattr(recipe.learner, name) for name in settings_of(type(recipe.learner))}
    if getattr(recipe.learner, "similarity", None):
        chosen["similarity"] = name_of(recipe.learner.similarity)
    if not isinstance(recipe.learner, Unlearned):
        chosen["scaling"] = recipe.scaling
    if recipe.partners:
        chosen["averaged"] = 1 + len(recipe.partners)
    return {name: value for name, value in chosen.items() if value is not None}


def _split_at(draws: Array, plan: Plan) -> float:
    """The draw below which about a fifth of the rows fall."""
    costly = plan.similarity is not None and is_costly(plan.similarity)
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


def _judge(metric: LearnedMetric, table: Table, holdout: Holdout) -> tuple[Outcome, Calibration]:
    """Measure on the held-out rows, and only then calibrate on them."""
    known, features = holdout.known, metric.view.encode(table)
    outcome, vote, threshold = holdout.judge(metric.similarity, features, MOST_VOTERS), Vote(), None
    if measure_for(known) == "p@10":
        assert outcome.hits is not None and outcome.queries is not None
        lengths = np.linalg.norm(outcome.queries.vectors, axis=1) if metric.space.metric == "ip" else None
        vote = calibrate(outcome.scores, known.labels.codes[outcome.hits], outcome.relevant, lengths)
    if known.obstacle() is None:
        first, second, signs = known.pairs(20_000, np.random.default_rng(0))
        unseen = np.flatnonzero(holdout.held[first])
        if len(unseen):
            scores = paired(metric.similarity, features[first[unseen]], features[second[unseen]])
            threshold = best_threshold(scores, signs[unseen] > 0)
    return outcome, Calibration(vote, threshold)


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
    draws = split_draws(table, new[0].split_columns, new[0].options.seed)
    holdout = Holdout.below(known, draws, min([*limits, new[0].split_at]))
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
