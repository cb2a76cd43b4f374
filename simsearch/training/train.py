"""Training, from top to bottom: split, choose, train, evaluate, calibrate.

A recipe is trained at least twice. The shadow never sees the held-out rows, so it can be tested and calibrated on them.
The served ranker learns from all rows.
"""

from dataclasses import replace

import numpy as np

from simsearch import progress
from simsearch.answers.calibration import Calibration, rescaled
from simsearch.answers.classes import MIN_ANSWERABLE
from simsearch.encoders import View
from simsearch.errors import option, warn
from simsearch.learners.plain import Unlearned
from simsearch.learners.supervision import Supervision
from simsearch.learners.task import Task
from simsearch.model.experience import Copies
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array
from simsearch.registry.lookup import name_of
from simsearch.similarities.landmarks import is_costly
from simsearch.tables import Schema, Table
from simsearch.tables.table import with_short_texts
from simsearch.training import near_copies
from simsearch.training.calibration import calibrate, default_calibration
from simsearch.training.choice import choose_recipe, chosen_settings
from simsearch.training.comparison import compare_with_plain
from simsearch.training.data_checks import warn_of_target_leakage, with_extremes_clipped
from simsearch.training.fingerprints import experience_of
from simsearch.training.label_kind import with_task
from simsearch.training.on_events import train_on_events
from simsearch.training.plan import Plan
from simsearch.training.recipe import Recipe
from simsearch.training.split import Split
from simsearch.training.split_hash import varying_columns

_MAX_HELD_OUT = 2000  # these put a figure within about 0.02
_MAX_HELD_OUT_IF_COSTLY = 200
_ENOUGH_ROWS = 25_000  # past this, the held-out rows would add too little to be worth training again


@parallel.serial_blas()
def train(
    table: Table,
    schema: Schema,
    known: Supervision,
    plan: Plan,
    view: View | None = None,
    split_columns: tuple[str, ...] = (),
    items: int | None = None,
) -> tuple[Trained, Ranker]:
    """(the model, its shadow). `items` counts the collection's items, where the table holds only a sample."""
    plan = replace(plan, options=with_task(plan.options, known))
    table = with_extremes_clipped(table)
    split_columns = split_columns or varying_columns(table, schema.features)
    if known.baskets is not None and not isinstance(plan.learner, Unlearned):
        return _train_on_events(table, schema, known, plan, view, split_columns, items or known.items)
    split = _split(table, schema, known, plan, split_columns)
    warn_of_target_leakage(split, schema)

    def train_plain(fold: Split) -> Ranker:
        return plan.plain(table.take(fold.holdout.training), schema, view)

    copies = None
    if split.limit:
        plain = train_plain(split)
        plain_validation = split.evaluate(plain)
        if plan.general.near_copies and near_copies.inflate_figures(split, plain, plain_validation):
            split, copies = _with_copies_together(split, plain, plan)
        if copies is not None:
            plain = train_plain(split)
            plain_validation = split.evaluate(plain)

    recipe, shadow, served = _choose_and_train(split, schema, plan, view)
    learned = not isinstance(recipe.learner, Unlearned)
    trained = Trained(
        served,
        plan.options,
        name_of(recipe.learner),
        chosen_settings(recipe),
        split_columns=split_columns,
        split_at=split.limit,
        experience=experience_of(split, split_columns, items or known.items, learned),
        copies=copies,
    )
    if not split.limit:
        calibration = default_calibration(split, served)
        return replace(trained, calibration=calibration, plain_calibration=Calibration(split.kind())), shadow

    def train_shadow(fold: Split) -> Ranker:
        task = task_of(fold, fold.holdout.training, schema, plan, view)
        return Ranker(schema, task.view, recipe.train(task))

    is_plain = recipe.learner == Unlearned()
    with progress.step("Comparing with plain on held-out rows", quiet=is_plain):
        validation = plain_validation if is_plain else split.evaluate(shadow)
        heldout = compare_with_plain(split, plain_validation.outcome, validation.outcome)
        calibration = calibrate(split, validation, shadow, served, train_shadow, learned)
        plain_calibration = calibration
        if not is_plain:
            plain_calibration = calibrate(split, plain_validation, plain, plain, train_plain, learned=False)

    if validation.neighbors is not None and (answerable := split.answerable).any():
        neighbors = rescaled(validation.neighbors.take(answerable), calibration.score_map)
        calibration.rule.warn_of_missed_classes(neighbors, split.truth[answerable])
    return replace(trained, heldout=heldout, calibration=calibration, plain_calibration=plain_calibration), shadow


def _train_on_events(
    table: Table,
    schema: Schema,
    known: Supervision,
    plan: Plan,
    view: View | None,
    columns: tuple[str, ...],
    items: int,
) -> tuple[Trained, Ranker]:
    """Labels still vote, but no row is held out to calibrate them: it is the baskets that are."""
    assert known.baskets is not None
    if known.labelled or len(known.given):
        progress.note("The search learns from the events alone, and not from labels or pairs.")
    split = Split.of(table, schema, known, plan.options, columns)
    rows = table.take(slice(known.items))
    fitted = plan.view(with_short_texts(rows, schema), schema, view)
    task = Task(fitted.encode(rows), fitted, Supervision.none(known.items), plan.options.seed)
    recipe, shadow, served, heldout = train_on_events(rows, schema, task, known.baskets, plan)
    trained = Trained(
        served,
        plan.options,
        name_of(recipe.learner),
        chosen_settings(recipe),
        experience_of(split, columns, items, learned=False),
        heldout,
        calibration=default_calibration(split, served),
        plain_calibration=Calibration(split.kind()),
        split_columns=columns,
    )
    return trained, shadow


def task_of(split: Split, rows: Array, schema: Schema, plan: Plan, view: View | None) -> Task:
    """What a learner is given of some rows. The encoders are fitted to those rows alone."""
    table = split.table if len(rows) == len(split.table) else split.table.take(rows)
    if not (len(split.known.labels.rows) or len(split.known.given)):  # only scales will be fitted
        table = with_short_texts(table, schema)
    fitted = plan.view(table, schema, view)
    return Task(fitted.encode(table), fitted, split.known.take(rows), plan.options.seed)


def _split(table: Table, schema: Schema, known: Supervision, plan: Plan, columns: tuple[str, ...]) -> Split:
    split = Split.of(table, schema, replace(known, balanced=plan.general.balanced), plan.options, columns)
    if not plan.general.holdout:
        return split
    split = split.holding_out(_max_held_out(plan))
    if not split.limit and len(split.labels.rows) and (split.hashes.grouped or split.hashes.timed):
        flag = option("--time" if split.hashes.timed else "--group")
        warn(f"No rows could be held out under {flag}, so nothing is measured or calibrated. It needs more values.")
    return split


def _max_held_out(plan: Plan) -> int:
    costly = plan.similarity is not None and is_costly(plan.similarity)
    return _MAX_HELD_OUT_IF_COSTLY if costly else _MAX_HELD_OUT


def _with_copies_together(split: Split, plain: Ranker, plan: Plan) -> tuple[Split, Copies | None]:
    """The split stays as it is where the groups are the classes themselves, as when each label names one thing."""
    with progress.step("Finding near copies"):
        copies = near_copies.find(split, plain)
    grouped = split.keeping_together(copies).holding_out(_max_held_out(plan))
    if not grouped.limit or grouped.answerable.mean() < MIN_ANSWERABLE:
        return split, None
    progress.note(
        f"The {len(split.labels.rows):,} labelled rows come in {len(np.unique(copies.group_hashes)):,} groups of near "
        "copies. Each is held out whole, so that figures and confidence hold for rows that have no copy."
    )
    return grouped, copies


def _choose_and_train(split: Split, schema: Schema, plan: Plan, view: View | None) -> tuple[Recipe, Ranker, Ranker]:
    """(the recipe, the shadow, the served ranker). The last two are one where a second training is not worth it."""
    rows = split.holdout.training
    tasks = [task_of(split, rows, schema, plan, view)]
    recipe = choose_recipe(plan, tasks[0], split.hashes.for_folds(rows))

    unlearned = isinstance(recipe.learner, Unlearned)
    # Under a time column the held-out rows are the latest, which are worth most.
    if split.limit and (unlearned or len(rows) < _ENOUGH_ROWS or split.hashes.timed):
        tasks.append(task_of(split, np.arange(len(split.table)), schema, plan, view))
    with progress.step(f"Training {recipe.name}", quiet=unlearned):
        rankers = parallel.run(lambda task: Ranker(schema, task.view, recipe.train(task)), tasks)
    return recipe, rankers[0], rankers[-1]
