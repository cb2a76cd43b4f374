"""What the page on a collection shows."""

from collections import Counter
from typing import Any

import numpy as np

from simsearch.arrays import Array, objects, sample
from simsearch.evaluation.measures import Evidence, Side
from simsearch.report.figures import COLORS, LEARNED, PLAIN, Line, curves, scatter
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import is_costly
from simsearch.tables import Table, records

_CONFUSIONS, _WEIGHTS, _ERRORS, _NEIGHBORS, _COLUMNS, _CELL = 12, 12, 8, 3, 5, 240
_MAPPED, _MAPPED_IF_COSTLY, _FEWEST_MAPPED = 600, 150, 5


def contents(found: Evidence | dict[str, Any], info: dict[str, Any]) -> dict[str, Any]:
    report = found if isinstance(found, dict) else found.report()
    weights = sorted(info["weights"].items(), key=lambda pair: -pair[1])
    page = {
        "info": info,
        "report": report,
        "colors": {"plain": PLAIN, "learned": LEARNED},
        "measures": [
            (name, report["baseline"].get(name), value)
            for name, value in report["learned"].items()
            if isinstance(value, float)
        ],
        "weights": weights[:_WEIGHTS],
        "other_weights": [share for _, share in weights[_WEIGHTS:]],
    }
    if isinstance(found, dict):
        return page
    truth = objects(map(_label, found.truth))
    plain, learned = (_confusions(found, side, truth) for side in (found.baseline, found.learned))
    # A vector's numbers tell a reader nothing, so it is shown only when there is nothing else.
    columns = [name for name, _ in weights if info["columns"][name] != "vector"][:_COLUMNS] or [weights[0][0]]
    return page | {
        "map": _map(found, truth, plain + learned),
        "reliability": _reliability(report),
        "coverage": _coverage(found),
        "wrong": learned.total(),
        "confusions": [
            {"truth": pair[0], "answer": pair[1], "plain": plain[pair], "learned": learned[pair]}
            | {"of": int((truth == pair[0]).sum())}
            for pair in sorted(plain + learned, key=lambda pair: (-learned[pair], -plain[pair]))[:_CONFUSIONS]
        ],
        "columns": columns,
        "errors": _worst_errors(found, truth, columns),
    }


def _label(label: Any) -> str:
    return " | ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _confusions(found: Evidence, side: Side, truth: Array) -> Counter[tuple[str, str]]:
    """How often each (true label, wrong answer) came up."""
    wrong = ~found.right(side)
    return Counter(zip(truth[wrong], map(_label, found.classes[side.winners[wrong]]), strict=True))


def _map(found: Evidence, truth: Array, confusions: Counter[tuple[str, str]]) -> dict[str, Any] | None:
    """The same queries under each similarity. Of many classes, those that the two together confuse most."""
    sizes = Counter(truth)
    ranked = [name for pair, _ in confusions.most_common() for name in pair if name in sizes]
    names = sorted(list(dict.fromkeys(ranked + [name for name, _ in sizes.most_common()]))[: len(COLORS)])
    colors = dict(zip(names, COLORS, strict=False))
    rows = np.flatnonzero([name in colors for name in truth])
    most = _MAPPED_IF_COSTLY if is_costly(found.learned.metric.similarity) else _MAPPED
    rows = rows[sample(len(rows), most, np.random.default_rng(0))]
    if len(rows) < _FEWEST_MAPPED:
        return None
    queries, painted = found.queries.take(rows), np.array([colors[name] for name in truth[rows]])
    plain, learned = (
        scatter(_flatten(side, queries), painted, ~found.right(side)[rows]) for side in (found.baseline, found.learned)
    )
    return {"plain": plain, "learned": learned, "legend": colors, "rows": len(rows), "classes": len(sizes)}


def _flatten(side: Side, rows: Table) -> Array:
    """Points in the plane, by t-SNE on the similarity's own scores, so that it serves every kind of similarity."""
    from sklearn.manifold import TSNE

    features = side.metric.view.encode(rows)
    scores = pairwise(side.metric.similarity, features, features).astype(np.float64)
    own = scores.diagonal()
    # s(u, u) + s(v, v) − s(u, v) − s(v, u) is the squared distance under an inner product, and else twice the distance.
    gaps = (own[:, None] + own - scores - scores.T).clip(min=0)
    gaps = np.sqrt(gaps) if side.metric.space.metric == "ip" else gaps
    perplexity = min(30, (len(rows) - 1) / 3)
    layout = TSNE(perplexity=perplexity, metric="precomputed", init="random", max_iter=500, random_state=0)
    return np.asarray(layout.fit_transform(gaps / (gaps.mean() or 1)))


def _reliability(report: dict[str, Any]) -> str:
    lines = [Line([0, 1], [0, 1], "#c5c9d0", dashed=True)]
    for name, color in (("baseline", PLAIN), ("learned", LEARNED)):
        said, right, counts = (
            [each[key] for each in report[name]["reliability"]] for key in ("confidence", "accuracy", "count")
        )
        lines.append(Line(said, right, color, dots=[8 + 220 * count / report["queries"] for count in counts]))
    return curves(lines, percent="xy", xlabel="confidence", ylabel="accuracy", xlim=(0, 1.02), ylim=(0, 1.02))


def _coverage(found: Evidence) -> str:
    count, lines = len(found.truth), []
    kept = np.unique(np.ceil(np.linspace(0.1, 1, 91) * count).astype(int))
    for side, color in ((found.baseline, PLAIN), (found.learned, LEARNED)):
        right = found.right(side)[np.argsort(-side.confidence, kind="stable")].cumsum()
        lines.append(Line(kept / count, right[kept - 1] / kept, color, dots=12 * (count < 20)))
    return curves(lines, percent="xy", xlabel="share of queries answered, surest first", ylabel="accuracy")


def _worst_errors(found: Evidence, truth: Array, columns: list[str]) -> list[dict[str, Any]]:
    """The wrong answers that were given with most confidence."""
    side, errors = found.learned, []
    wrong, relevant = np.flatnonzero(~found.right(side)), found.relevant(side.codes)
    worst = wrong[np.argsort(-side.confidence[wrong], kind="stable")[:_ERRORS]]
    for row, query in zip(worst, records(found.queries.take(worst), side.metric.schema), strict=True):
        # The nearest hits, and then the nearest of the right class, which shows what was missed.
        ranks = np.union1d(np.arange(min(_NEIGHBORS, relevant.shape[1])), np.flatnonzero(relevant[row])[:1])
        positions, voters = side.positions[row, ranks], side.codes[row, : side.vote.k]
        neighbors = [
            {
                "rank": rank + 1,
                "id": id,
                "label": _label(found.classes[side.codes[row, rank]]),
                "right": relevant[row, rank],
                "score": side.scores[row, rank],
                "cells": [_cell(fields[name]) for name in columns],
            }
            for rank, id, fields in zip(ranks, found.ids(positions).tolist(), found.fields(positions), strict=True)
        ]
        errors.append(
            {
                "truth": truth[row],
                "answer": _label(found.classes[side.winners[row]]),
                "confidence": side.confidence[row],
                "votes": int((voters == side.winners[row]).sum()),
                "voters": len(voters),
                "cells": [_cell(query[name]) for name in columns],
                "neighbors": neighbors,
            }
        )
    return errors


def _cell(value: Any) -> str:
    if isinstance(value, list):
        value = ", ".join(map(_cell, value[:_CELL]))
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _CELL else f"{text[:_CELL]}…"
