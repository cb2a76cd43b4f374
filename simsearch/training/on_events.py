"""Training on events: tune on some baskets, test on others, and then learn from all."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simsearch import progress
from simsearch.errors import SimsearchError, option
from simsearch.index import ranking
from simsearch.index.exact import scan
from simsearch.index.nearest import nearest
from simsearch.learners.plain import Unlearned
from simsearch.learners.task import Task
from simsearch.model.own_vectors import KEY
from simsearch.model.ranker import Ranker
from simsearch.model.trained import HeldOutFigures
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, blocks, cached
from simsearch.numeric.baskets import Baskets
from simsearch.numeric.optimizers import hill_climb
from simsearch.numeric.statistics import margin
from simsearch.registry.blame import left_out_if_broken
from simsearch.registry.lookup import registry
from simsearch.tables import Schema, Table
from simsearch.training.auto import Auto
from simsearch.training.basket_test import FEWEST_BASKETS, HELD_OUT_SHARE, BasketTest
from simsearch.training.comparison import held_out_figures
from simsearch.training.grid_search import grids_of, middles, scalings_of
from simsearch.training.plan import Plan
from simsearch.training.recipe import Recipe, reads_events
from simsearch.training.trials import Grids

_K = 10
_MEASURE = f"ndcg@{_K}"
_FEWEST_TO_TUNE = 20  # baskets; fewer would choose by luck
_ENOUGH_QUERIES = 1000
_MOST_ROWS_IN_FOLDS = 30_000  # each fold places every item, for each setting that is tried
# Settings are chosen by NDCG × variety^this, so halving the variety has to gain 7%. On long histories, NDCG alone
# would give everybody the best sellers.
_VARIETY_POWER = 0.1
_BLOCK_QUERIES = 256

Train = Callable[[Recipe], Ranker]


class Learned(NamedTuple):
    recipe: Recipe
    shadow: Ranker
    served: Ranker
    heldout: HeldOutFigures | None


def check_reads_events(plan: Plan) -> None:
    """Before events are stored that no retrain could use."""
    if plan.similarity is not None:
        raise SimsearchError(f"Events teach a similarity of their own. Build without {option('--similarity')}.")
    if not (isinstance(plan.learner, Auto | Unlearned) or reads_events(plan.learner)):
        raise SimsearchError(
            f"The learner {plan.options.learner!r} does not read events. Build without {option('--learner')}."
        )


def train_on_events(table: Table, schema: Schema, task: Task, baskets: Baskets, plan: Plan) -> Learned:
    """`task` has all the rows. Only baskets are held out, since an item's columns give away nothing about those."""
    rows = replace(table, others={**table.others, KEY: baskets.row_keys})
    hashes = baskets.split_hashes(task.seed)

    def trainer(chosen: Array) -> Train:
        own = replace(task, events=baskets.take(chosen).matrix)
        return lambda recipe: recipe.train_on_events(own, schema, baskets.row_keys)

    recipes = _candidates(plan, replace(task, events=baskets.matrix))
    recipe = recipes[0][0]
    folds = _folds(baskets, hashes)
    if sum(len(test.baskets) for _, test in folds) >= _FEWEST_TO_TUNE:
        with progress.step("Choosing on held-out baskets"):
            recipe = _tuned(recipes, [(trainer(chosen), test) for chosen, test in folds], rows)
    with progress.step(f"Training {recipe.name}"):
        served = trainer(hashes >= 0)(recipe)

    held = hashes < HELD_OUT_SHARE
    if not plan.general.holdout or min(held.sum(), (~held).sum()) < FEWEST_BASKETS:
        return Learned(recipe, served, served, None)
    with progress.step("Comparing with plain and best sellers on held-out baskets"):
        shadow = trainer(~held)(recipe)
        test = BasketTest.of(baskets.take(held))
        plain = nearest(Unlearned().fit(task), task.inputs[test.asked], task.inputs, _K + 1)[:2]
        hits = _hits(shadow, rows, test), ranking.without(plain, test.asked)[1]
        return Learned(recipe, shadow, served, _figures(test, *hits, baskets.take(~held).counts))


def _candidates(plan: Plan, task: Task) -> list[tuple[Recipe, Grids]]:
    """Each at the middle of its grids, with those grids."""
    learners = [plan.learner]
    if isinstance(plan.learner, Auto):
        learners = []
        for offer in registry().offers:
            with left_out_if_broken(offer.name):
                learners += plan.learner.candidates_from(offer, task) if offer.kind == "learner" else []
    found = []
    for learner in learners:
        grids = grids_of(learner, task)
        recipe = Recipe(learner, plan.general.scaling or scalings_of(learner)[0])
        found.append((recipe.with_settings(**middles(grids)), grids))
    return found


def _folds(baskets: Baskets, hashes: Array) -> list[tuple[Array, BasketTest]]:
    """(a mask of the baskets to train on, a test on others). A small log takes several to give enough queries."""
    tenths = (hashes / HELD_OUT_SHARE).astype(int)  # 0 is for the final test alone
    most = max(_MOST_ROWS_IN_FOLDS // len(baskets.row_keys), 1)
    folds: list[tuple[Array, BasketTest]] = []
    for tenth in np.unique(tenths[tenths > 0])[:most]:
        chosen = (tenths > 0) & (tenths != tenth)
        if chosen.any() and sum(len(test.rows) for _, test in folds) < _ENOUGH_QUERIES:
            folds.append((chosen, BasketTest.of(baskets.take(tenths == tenth))))
    return folds


def _tuned(recipes: list[tuple[Recipe, Grids]], folds: list[tuple[Train, BasketTest]], rows: Table) -> Recipe:
    """Coordinate search, from each of the candidates."""

    merits: dict[str, float] = {}

    def merit(recipe: Recipe) -> float:
        return cached(merits, repr(recipe), lambda: measure(recipe))

    def measure(recipe: Recipe) -> float:
        found = [(test, _hits(train(recipe), rows, test)) for train, test in folds]
        ndcg = np.concatenate([test.terms(hits, _K)[_MEASURE] for test, hits in found]).mean()
        variety = np.mean([test.variety(hits) for test, hits in found])
        progress.logger.debug("NDCG %.4f, variety %.2f: %s", ndcg, variety, recipe.learner)
        return float(ndcg * variety**_VARIETY_POWER)

    def climb(recipe: Recipe, grids: Grids) -> Recipe:
        for name, values in grids.items():
            line = [recipe.with_settings(**{name: value}) for value in values]
            recipe = hill_climb(line, len(line) // 2, lambda *rivals: max(rivals, key=merit))
        return recipe

    best = climb(*recipes[0])
    for recipe, grids in recipes[1:]:
        with left_out_if_broken(recipe.name):
            best = max(best, climb(recipe, grids), key=merit)
    return best


def _hits(ranker: Ranker, rows: Table, test: BasketTest) -> Array:
    items = ranker.embed_items(rows).vectors
    queries = ranker.embed(rows.take(test.asked)).vectors

    def search(block: slice) -> Array:
        return ranking.without(scan(queries[block], items, "ip", _K + 1), test.asked[block])[1]

    return np.concatenate(parallel.run(search, blocks(len(queries), _BLOCK_QUERIES)))


def _figures(test: BasketTest, hits: Array, plain_hits: Array, counts: Array) -> HeldOutFigures:
    sides = hits, plain_hits, test.best_sellers(counts, _K)
    learned, plain, best_sellers = (test.terms(each, _K)[_MEASURE] for each in sides)
    figures = held_out_figures(_MEASURE, plain, learned, test.numbers)
    figures["best_sellers"] = float(best_sellers.mean())
    figures["best_sellers_gain_margin"] = margin(_MEASURE, learned - best_sellers, test.numbers)
    figures["variety"] = test.variety(hits)
    return figures
