"""Judging a collection beside the plain distance, on a file or on the rows that training held out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from simsearch import progress
from simsearch.collection import examples
from simsearch.collection.pairs import Resolved, threshold_of
from simsearch.errors import SimsearchError, warn
from simsearch.evaluation import measures
from simsearch.evaluation.measures import Evidence, Side
from simsearch.evaluation.training import resolve
from simsearch.evaluation.voting import MOST_VOTERS
from simsearch.index import ranking
from simsearch.index.ranking import Found
from simsearch.learners.holdout import Holdout, measure_for, placements, row_draws, split_draws
from simsearch.learners.metric import LearnedMetric
from simsearch.similarities.landmarks import is_costly
from simsearch.storage.filters import LABELLED
from simsearch.storage.parts import Part
from simsearch.storage.searching import FanOut, Request, search
from simsearch.storage.shard import unindexed
from simsearch.storage.state import Feedback, State
from simsearch.tables import Dataset, Table


def plain_metric(state: State) -> LearnedMetric:
    return resolve(state.trained.options).plain(
        state.table(state.sample(100_000)), state.model.schema, state.model.view
    )


def _search_with(metric: LearnedMetric, state: State, queries: Table, request: Request) -> Found:
    """Search the items exactly under another metric, holding one shard's vectors at a time."""
    found, trained = [], replace(state.trained, metric=metric)
    for shard, start in zip(state.shards, state.starts, strict=False):
        other = replace(unindexed(shard.batch(slice(None), embedded=False).embedded(metric)), removed=shard.removed)
        alone = replace(state, current=replace(state.current, trained=Part.of(trained)), sealed=(other,), tail=None)
        scores, rows, _ = search(alone, queries, request)
        found.append((scores, rows + start))
    return ranking.merge(found, request.k)


def index_recall(state: State, queries: Table, k: int, fan_out: FanOut | None) -> float:
    """The share of the exact hits that an ordinary search finds, on a sample of the queries."""
    most = 20 if is_costly(state.model.similarity) else 1000
    some = queries.take(slice(None, None, -(-len(queries) // most)))
    found, true = (search(state, some, Request(k, exact=exact), fan_out)[0] for exact in (False, True))
    return float(ranking.recalls(found, true).mean())


def on_labels(state: State, dataset: Dataset, k: int, fan_out: FanOut | None) -> Evidence:
    truth = state.as_known(dataset.labels)
    rows = np.zeros(0, int) if truth is None else np.flatnonzero(truth != None)  # noqa: E711
    if truth is None or not len(rows):
        column = state.model.schema.label_column or "label"
        raise SimsearchError(f"The rows to evaluate on have no labels. Give them a column {column!r}, or use --pairs.")
    queries, trained = state.model.view.keep(dataset.table.take(rows)), state.trained
    request = Request(max(k, trained.calibration.vote.depth, trained.plain_calibration.vote.depth), (LABELLED,))
    scores, positions, _ = search(state, queries, request, fan_out)
    if not positions.shape[1]:
        raise SimsearchError("No item has a label to compare with. Build with --label, or evaluate with --pairs.")
    with progress.step("Searching with the plain distance"):
        plain = plain_metric(state)
        plain_scores, plain_positions = _search_with(plain, state, queries, request)
    draws = [
        row_draws(table, state.model.schema.features, 0) for table in (queries, state.table(plain_positions[:, 0]))
    ]
    if (own := np.mean(draws[0] == draws[1])) > 0.5:
        warn(f"{own:.0%} of these rows are in the collection and find themselves, so the figures are too good.")
    learned, baseline = (
        Side(metric, calibration.vote, *found, state.codes(found[1]), state.class_sizes)
        for metric, calibration, found in (
            (state.model, trained.calibration, (scores, positions)),
            (plain, trained.plain_calibration, (plain_scores, plain_positions)),
        )
    )
    recall = index_recall(state, queries, k, fan_out)
    return Evidence(queries, truth[rows], state.classes, learned, baseline, k, recall, state.ids, state.fields)


def on_pairs(state: State, pairs: Resolved, k: int, fan_out: FanOut | None) -> dict[str, Any]:
    if not len(pairs.second):
        raise SimsearchError("There are no pairs to evaluate on.")
    first, second, similar = (
        state.model.view.keep(pairs.first_rows(state)),
        state.table(pairs.second),
        pairs.given.similar,
    )
    _, asked, query_of = np.unique(pairs.first[similar], return_index=True, return_inverse=True)
    queries, own = first.take(np.flatnonzero(similar)[asked]), pairs.first[similar][asked]
    plain, request = plain_metric(state), Request(k + (pairs.queries is None))

    def side(metric: LearnedMetric, threshold: float | None, found: Callable[[], Found]) -> dict[str, float]:
        scores, figures = metric.paired(first, second), {}
        if pairs.given.labelled and threshold is not None:
            figures["accuracy"] = float(((scores > threshold) == similar).mean())
        if similar.any() and not similar.all():
            figures["auc"] = float(placements(scores, similar).mean())
        if similar.any():
            hits = (found() if pairs.queries is not None else ranking.without(found(), own))[1]
            total = int(state.starts[-1])
            relevant = np.isin(np.arange(len(hits))[:, None] * total + hits, query_of * total + pairs.second[similar])
            figures |= measures.matching(relevant, k)
        return figures

    report = {
        "pairs": len(similar),
        "k": k,
        "learned": side(state.model, threshold_of(state), lambda: search(state, queries, request, fan_out)[:2]),
        "baseline": side(
            plain, state.trained.plain_calibration.threshold, lambda: _search_with(plain, state, queries, request)
        ),
    }
    return report | {"index_recall": index_recall(state, first, k, fan_out)}


def on_held_out(state: State, feedback: list[Feedback], k: int, fan_out: FanOut | None) -> Evidence | dict[str, Any]:
    """The rows that training held out, against the others, under the version of the model that never saw them."""
    trained, metric = state.trained, state.current.unbiased
    table, known, positions = examples.of_state(state, feedback)
    holdout = Holdout.below(known, split_draws(table, trained.split_columns, trained.options.seed), trained.split_at)
    if not holdout.usable():
        raise SimsearchError("No labelled rows or pairs were held out of training. Give a labelled FILE, or --pairs.")
    plain = resolve(trained.options).plain(table.take(holdout.training), metric.schema, metric.view)
    outcomes = [
        holdout.judge(each.similarity, each.view.encode(table), max(k, MOST_VOTERS)) for each in (metric, plain)
    ]
    queries = table.take(holdout.queries)
    recall = index_recall(state, queries, k, fan_out)
    if measure_for(known) != "p@10":
        learned, baseline = (
            {"auc": each.mean} if each.hits is None else measures.matching(each.relevant, k) for each in outcomes
        )
        return {"pairs": len(holdout.pairs), "k": k, "learned": learned, "baseline": baseline, "index_recall": recall}
    labels, votes = known.labels, (trained.calibration.vote, trained.plain_calibration.vote)
    sizes = np.bincount(labels.codes[holdout.gallery], minlength=len(labels.values))
    ours, theirs = (
        Side(each, vote, outcome.scores, positions[outcome.hits], labels.codes[outcome.hits], sizes)
        for each, vote, outcome in zip((metric, plain), votes, outcomes, strict=True)
    )
    truth = labels.values[labels.codes[holdout.queries]]
    return Evidence(queries, truth, labels.values, ours, theirs, k, recall, state.ids, state.fields, held_out=True)
