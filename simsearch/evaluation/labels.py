"""Evaluating a collection beside the plain distance: on labelled rows, or on what training held out."""

import functools
from dataclasses import replace

import numpy as np

from simsearch import progress
from simsearch.answers.calibration import Calibration, rescaled
from simsearch.answers.kind import MAX_K
from simsearch.building import examples
from simsearch.errors import SimsearchError, option
from simsearch.evaluation.baseline import index_recall, plain_ranker, search_exactly
from simsearch.evaluation.pairs import PairReport, on_held_out_pairs
from simsearch.filters.binding import LABELLED
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, group_codes, not_none
from simsearch.search.imputation import Completions
from simsearch.search.pipeline import find_hits
from simsearch.search.request import Request
from simsearch.search.session import Session
from simsearch.search.voters import Search, Voters
from simsearch.storage.state import State
from simsearch.tables import Dataset, Table
from simsearch.training.evidence import LabelEvaluation, Side
from simsearch.training.plan import resolve
from simsearch.training.split import Split, Validation
from simsearch.training.split_hash import row_hashes


def on_labels(session: Session, dataset: Dataset, k: int) -> LabelEvaluation | None:
    """None if all the rows are items of the collection."""
    state = session.state
    trained = state.trained
    rows, truth = _labelled_rows(state, dataset)
    queries = state.ranker.view.with_costly_features(dataset.table.take(rows))
    is_new = ~_are_items(session, queries)
    if not is_new.any():
        progress.note("These rows are in the collection, so those that training held out are judged instead.")
        return None
    if not is_new.all():
        progress.note(f"{np.count_nonzero(~is_new):,} of these rows are in the collection, and are left out.")
        rows = rows[is_new]
        truth = truth[is_new]
        queries = queries.take(np.flatnonzero(is_new))
    request = Request(max(k, trained.calibration.rule.depth, trained.plain_calibration.rule.depth), (LABELLED,))
    completions = Completions.of(state, queries)

    def side(ranker: Ranker, calibration: Calibration, search: Search) -> Side:
        voters = Voters.find(state, queries, completions, request, search)
        return Side(ranker, calibration.rule, voters.neighbors(calibration, ranker), voters.positions)

    learned = side(state.ranker, trained.calibration, functools.partial(find_hits, state, fan_out=session.fan_out))
    with progress.step("Searching with the plain distance"):
        plain = plain_ranker(state)
        baseline = side(plain, trained.plain_calibration, functools.partial(search_exactly, plain, state))
    if state.ranker.fuses:
        hits = find_hits(state, queries, Request(k, (LABELLED,), model_only=False), session.fan_out)[1]
        learned = replace(learned, searched=state.codes(hits))
    recall = index_recall(state, queries, k, session.fan_out)
    groups = None if dataset.groups is None else group_codes(dataset.groups[rows])
    return LabelEvaluation(queries, truth, learned, baseline, k, recall, state.ids, state.table, groups)


def _labelled_rows(state: State, dataset: Dataset) -> tuple[Array, Array]:
    truth = state.as_known(dataset.labels)
    if truth is None or not not_none(truth).any():
        column = state.ranker.schema.label_column or "label"
        raise SimsearchError(
            f"The rows to evaluate on have no labels. Give them a column {column!r}, or give {option('--pairs')}."
        )
    rows = np.flatnonzero(not_none(truth))
    return rows, truth[rows]


def _are_items(session: Session, queries: Table) -> Array:
    """Marks the rows that would find themselves, if most are items.

    A few copies are as in any new data. So are many where the items repeat each other too.
    """
    state = session.state
    features = state.ranker.schema.features
    own = row_hashes(queries, features, 0)
    nearest = find_hits(state, queries, Request(2), session.fan_out)[1]
    copies = np.sum([own == row_hashes(state.table(column), features, 0) for column in nearest.T], axis=0)
    return np.asarray((copies > 0) & (np.mean(copies == 1) > 0.5))


def on_held_out(session: Session, k: int) -> LabelEvaluation | PairReport:
    """The rows that training held out, against the others, under the shadow, which never saw them."""
    state = session.state
    trained = state.trained
    table, known, positions = examples.of_state(state, session.store.feedback())
    split = Split.as_trained(table, known, trained)
    holdout = split.holdout
    if not holdout.usable():
        raise SimsearchError(
            "No labelled rows or pairs were held out of training. "
            f"Give labelled rows that are not in the collection, or {option('--pairs')}."
        )
    shadow = state.current.unbiased
    plain = resolve(trained.options).plain(table.take(holdout.training), shadow.schema, shadow.view)
    validation = split.evaluate(shadow, max(k, MAX_K))
    plain_validation = split.evaluate(plain, max(k, MAX_K))
    queries = table.take(holdout.queries)
    recall = index_recall(state, queries, k, session.fan_out)

    if not holdout.on_labels:
        return on_held_out_pairs(split, plain_validation.outcome, validation.outcome, k, recall)

    def side(ranker: Ranker, calibration: Calibration, found: Validation) -> Side:
        assert found.neighbors is not None
        neighbors = rescaled(found.neighbors, calibration.score_map)
        return Side(ranker, calibration.rule, neighbors, positions[found.outcome.hits])

    learned = side(shadow, trained.calibration, validation)
    baseline = side(plain, trained.plain_calibration, plain_validation)
    return LabelEvaluation(
        queries, split.truth, learned, baseline, k, recall, state.ids, state.table, split.outcome_groups, held_out=True
    )
