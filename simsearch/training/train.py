"""Training, from top to bottom: split, choose, train, judge, calibrate.

A recipe is trained at least twice. The shadow never sees the held-out rows, so it can be judged and calibrated on them.
The served ranker learns from all rows.
"""

from dataclasses import replace

import numpy as np

from simsearch import progress
from simsearch.answers.calibration import Calibration
from simsearch.answers.fitting import LEAST_ANSWERABLE, calibrate, uncalibrated
from simsearch.answers.measures import warn_of_missed_classes
from simsearch.answers.vote import Vote
from simsearch.encoders import Encoding, View
from simsearch.encoders.unknown import vocabulary_shares
from simsearch.errors import option, warn
from simsearch.index.nearest import paired
from simsearch.learners.plain import Unlearned
from simsearch.learners.supervision import Pairs, Supervision
from simsearch.learners.task import Task
from simsearch.model.experience import Copies
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array
from simsearch.registry.lookup import name_of
from simsearch.similarities.landmarks import is_costly
from simsearch.tables import Schema, Table
from simsearch.training import leaks, near_copies, novelty, transfer
from simsearch.training.choice import choose_recipe, chosen_settings
from simsearch.training.comparison import compare_with_plain
from simsearch.training.cross_validation import TrainShadow, Unseen, with_other_turns
from simsearch.training.label_kind import with_task
from simsearch.training.outliers import with_giants_capped
from simsearch.training.plan import Plan
from simsearch.training.recipe import Recipe
from simsearch.training.split import Judged, Split
from simsearch.training.split_hash import varying_columns
from simsearch.training.threshold import fit_threshold

_MOST_HELD = 2000  # these put a figure within about 0.02
_MOST_HELD_IF_COSTLY = 200
_ENOUGH_ROWS = 25_000  # past this, the held-out rows would add too little to be worth training again
_DRAWN_PAIRS = 20_000  # of which the held-out ones settle the threshold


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
    table = with_giants_capped(table)
    split_columns = split_columns or varying_columns(table, schema.features)
    split = _split(table, schema, known, plan, split_columns)
    leaks.warn_of_give_aways(split, schema)

    def train_plain(turn: Split) -> Ranker:
        return plan.plain(table.take(turn.holdout.training), schema, view)

    copies = None
    if split.limit:
        plain = train_plain(split)
        plain_judged = split.judge(plain)
        if plan.general.near_copies and near_copies.flatter(split, plain, plain_judged):
            split, copies = _with_copies_together(split, plain, plan)
        if copies is not None:
            plain = train_plain(split)
            plain_judged = split.judge(plain)

    recipe, shadow, served = _choose_and_train(split, schema, plan, view)
    learned = not isinstance(recipe.learner, Unlearned)
    trained = Trained(
        served,
        plan.options,
        name_of(recipe.learner),
        chosen_settings(recipe),
        split_columns=split_columns,
        split_at=split.limit,
        experience=novelty.record(split, split_columns, items or known.items, learned),
        copies=copies,
    )
    if not split.limit:
        usual = _usual_calibration(split, served)
        return replace(trained, calibration=usual), shadow

    def train_shadow(turn: Split) -> Ranker:
        task = task_of(turn, turn.holdout.training, schema, plan, view)
        return Ranker(schema, task.view, recipe.train(task))

    is_plain = recipe.learner == Unlearned()
    with progress.step("Comparing with plain on held-out rows", quiet=is_plain):
        judged = plain_judged if is_plain else split.judge(shadow)
        heldout = compare_with_plain(split, plain_judged.outcome, judged.outcome)
        calibration = _calibrate(split, judged, shadow, served, train_shadow, learned)
        plain_calibration = calibration
        if not is_plain:
            plain_calibration = _calibrate(split, plain_judged, plain, plain, train_plain, learned=False)

    _warn_of_missed_classes(split, judged, calibration)
    return replace(trained, heldout=heldout, calibration=calibration, plain_calibration=plain_calibration), shadow


def task_of(split: Split, rows: Array, schema: Schema, plan: Plan, view: View | None) -> Task:
    """What a learner is given of some rows. The encoders are fitted to those rows alone."""
    table = split.table if len(rows) == len(split.table) else split.table.take(rows)
    fitted = plan.view(table, schema, view)
    return Task(fitted.encode(table), fitted, split.known.take(rows), plan.options.seed)


def _split(table: Table, schema: Schema, known: Supervision, plan: Plan, columns: tuple[str, ...]) -> Split:
    split = Split.of(table, schema, replace(known, balanced=plan.general.balanced), plan.options, columns)
    if not plan.general.holdout:
        return split
    split = split.holding_out(_most_held(plan))
    if not split.limit and len(split.labels.rows) and (split.draws.grouped or split.draws.timed):
        flag = option("--time" if split.draws.timed else "--group")
        warn(f"No rows could be held out under {flag}, so nothing is measured or calibrated. It needs more values.")
    return split


def _most_held(plan: Plan) -> int:
    costly = plan.similarity is not None and is_costly(plan.similarity)
    return _MOST_HELD_IF_COSTLY if costly else _MOST_HELD


def _with_copies_together(split: Split, plain: Ranker, plan: Plan) -> tuple[Split, Copies | None]:
    """The split stays as it is where the groups are the classes themselves, as when each label names one thing."""
    with progress.step("Finding near copies"):
        copies = near_copies.find(split, plain)
    grouped = split.keeping_together(copies).holding_out(_most_held(plan))
    if not grouped.limit or grouped.answerable.mean() < LEAST_ANSWERABLE:
        return split, None
    progress.note(
        f"The {len(split.labels.rows):,} labelled rows come in {len(np.unique(copies.group_draws)):,} groups of near "
        "copies. Each is held out whole, so that figures and confidence hold for rows that have no copy."
    )
    return grouped, copies


def _choose_and_train(split: Split, schema: Schema, plan: Plan, view: View | None) -> tuple[Recipe, Ranker, Ranker]:
    """(the recipe, the shadow, the served ranker). The last two are one where a second training is not worth it."""
    rows = split.holdout.training
    tasks = [task_of(split, rows, schema, plan, view)]
    recipe = choose_recipe(plan, tasks[0], split.draws.for_folds(rows))

    unlearned = isinstance(recipe.learner, Unlearned)
    # Under a time column the held-out rows are the latest, which are worth most.
    if split.limit and (unlearned or len(rows) < _ENOUGH_ROWS or split.draws.timed):
        tasks.append(task_of(split, np.arange(len(split.table)), schema, plan, view))
    with progress.step(f"Training {recipe.name}", quiet=unlearned):
        rankers = parallel.run(lambda task: Ranker(schema, task.view, recipe.train(task)), tasks)
    return recipe, rankers[0], rankers[-1]


def _calibrate(
    split: Split, judged: Judged, shadow: Ranker, served: Ranker, train_shadow: TrainShadow, learned: bool
) -> Calibration:
    """Settle the served ranker's answers by what its shadow made of the held-out rows."""
    if judged.neighbors is None:
        calibration = _usual_calibration(split, served)
    else:
        score_map = transfer.score_map(split, shadow, served)
        held = Unseen(transfer.on_served_scale(judged.neighbors, score_map), split.truth, split.judged_groups)
        unseen = with_other_turns(held, split, served, train_shadow)
        calibration = calibrate(split.kind, unseen.neighbors, unseen.truth, unseen.groups, learned)
        vote = replace(calibration.vote, longest=_longest_vector(split, served))
        calibration = replace(calibration, vote=vote, score_map=score_map)
        if learned and isinstance(shadow.view, Encoding) and shadow.view.sparse:
            shares = vocabulary_shares(shadow.view, split.table.take(split.holdout.queries))
            calibration = replace(calibration, vocabulary=Vote(familiarities=np.sort(shares)))

    pairs = _held_out_pairs(split)
    if not len(pairs):
        return calibration
    shadow_scores = _pair_scores(shadow, split.table, pairs)
    served_scores = shadow_scores if served is shadow else _pair_scores(served, split.table, pairs)
    threshold, slope = fit_threshold(shadow_scores, served_scores, pairs.similar)
    return replace(calibration, threshold=threshold, slope=slope)


def _usual_calibration(split: Split, served: Ranker) -> Calibration:
    neighbors = transfer.own_neighbors(split, served)
    return Calibration() if neighbors is None else uncalibrated(split.kind, neighbors)


def _longest_vector(split: Split, ranker: Ranker) -> float | None:
    if ranker.space.metric != "ip":
        return None
    vectors = ranker.embed(split.table.take(split.holdout.queries)).vectors
    return float(np.linalg.norm(vectors, axis=1).max())


def _held_out_pairs(split: Split) -> Pairs:
    if split.known.obstacle() is not None:
        return Pairs()
    first, second, signs = split.known.pairs(_DRAWN_PAIRS, np.random.default_rng(0))
    return Pairs(first, second, signs > 0).take(split.holdout.held[first])


def _pair_scores(ranker: Ranker, table: Table, pairs: Pairs) -> Array:
    rows, places = np.unique([pairs.first, pairs.second], return_inverse=True)
    first, second = places.reshape(2, -1)
    features = ranker.view.encode(table.take(rows))
    return paired(ranker.similarity, features[first], features[second])


def _warn_of_missed_classes(split: Split, judged: Judged, calibration: Calibration) -> None:
    if judged.neighbors is None or split.kind != "classify":
        return
    neighbors = transfer.on_served_scale(judged.neighbors, calibration.score_map)
    winners = calibration.vote.winners(neighbors.scores, neighbors.codes, sizes=neighbors.sizes)
    answerable = split.answerable
    if answerable.any():
        warn_of_missed_classes(neighbors.labels[winners[answerable]], split.truth[answerable])
