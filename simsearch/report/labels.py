"""The report's sections on classes and tags."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, objects, sample
from simsearch.report.errors import label_text
from simsearch.report.figures import COLORS, GUIDE, LEARNED, PLAIN, Line, curves, scatter
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import is_costly
from simsearch.tables import Table
from simsearch.training.evidence import LabelEvaluation, Side

_CONFUSIONS = 12
_WEAKEST = 12
_DOT_AREAS = (8, 220)  # of an empty bin, and what all the queries would add
_FEW_QUERIES = 20  # the steps of a curve over fewer are marked with dots
_MAPPED = 600  # t-SNE takes about two seconds for these
_MAPPED_IF_COSTLY = 150
_MIN_MAPPED = 5
_PERPLEXITY = 30  # t-SNE's usual neighbourhood


def contents(found: LabelEvaluation, report: Mapping[str, Any]) -> dict[str, Any]:
    page: dict[str, Any] = {"reliability": _reliability(report), "coverage": _coverage(found)}
    if found.kind.multilabel:
        return page | {"map": None, "weakest": _weakest(report, "tag_f1")}
    truth = objects(map(label_text, found.truth))
    plain = _confusions(found, found.baseline, truth)
    learned = _confusions(found, found.learned, truth)
    sizes = Counter(truth)
    commonest = [
        {"truth": true, "answer": answer, "plain": plain[true, answer], "learned": count, "of": sizes[true]}
        for (true, answer), count in learned.most_common(_CONFUSIONS)
    ]
    return page | {
        "map": _query_map(found, truth, plain + learned),
        "weakest": _weakest(report, "class_recall"),
        "wrong": learned.total(),
        "confusions": commonest,
    }


def _confusions(found: LabelEvaluation, side: Side, truth: Array) -> Counter[tuple[str, str]]:
    """How often each (true label, wrong answer) came up."""
    wrong = ~found.right(side)
    return Counter(zip(truth[wrong], map(label_text, side.answers.labels[wrong]), strict=True))


def _weakest(report: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """The classes with the least recall, or the tags with the least F1."""
    learned = report["learned"][key]
    counts = report.get("class_counts", {})
    return [
        {"name": name, "plain": report["baseline"][key].get(name, 0), "learned": learned[name], "of": counts.get(name)}
        for name in sorted(learned, key=learned.get)[:_WEAKEST]
    ]


def _reliability(report: Mapping[str, Any]) -> str:
    least, added = _DOT_AREAS
    lines = [Line([0, 1], [0, 1], GUIDE, dashed=True)]
    for side, color in (("baseline", PLAIN), ("learned", LEARNED)):
        bins = report[side]["reliability"]
        said = [each["confidence"] for each in bins]
        right = [each["accuracy"] for each in bins]
        areas = [least + added * each["count"] / report["queries"] for each in bins]
        lines.append(Line(said, right, color, dots=areas))
    return curves(lines, percent="xy", xlabel="confidence", ylabel="accuracy", xlim=(0, 1.02), ylim=(0, 1.02))


def _coverage(found: LabelEvaluation) -> str:
    count = len(found.truth)
    answered = np.unique(np.ceil(np.linspace(0.1, 1, 91) * count).astype(int))
    dots = 12 if count < _FEW_QUERIES else 0
    lines = []
    for side, color in ((found.baseline, PLAIN), (found.learned, LEARNED)):
        right = found.right(side)[np.argsort(-side.answers.confidence, kind="stable")].cumsum()
        lines.append(Line(answered / count, right[answered - 1] / answered, color, dots=dots))
    return curves(lines, percent="xy", xlabel="share of queries answered, most confident first", ylabel="accuracy")


def _query_map(found: LabelEvaluation, truth: Array, confusions: Counter[tuple[str, str]]) -> dict[str, Any] | None:
    """The same queries under each similarity. Of many classes, those that the two together confuse most."""
    sizes = Counter(truth)
    confused = [name for pair, _ in confusions.most_common() for name in pair if name in sizes]
    ranked = list(dict.fromkeys(confused + [name for name, _ in sizes.most_common()]))
    colors = dict(zip(sorted(ranked[: len(COLORS)]), COLORS, strict=False))
    rows = np.flatnonzero([name in colors for name in truth])
    most = _MAPPED_IF_COSTLY if is_costly(found.learned.ranker.similarity) else _MAPPED
    rows = rows[sample(len(rows), most, np.random.default_rng(0))]
    if len(rows) < _MIN_MAPPED:
        return None

    def draw(side: Side) -> str:
        painted = np.array([colors[name] for name in truth[rows]])
        return scatter(_in_the_plane(side.ranker, found.queries.take(rows)), painted, ~found.right(side)[rows])

    return {
        "plain": draw(found.baseline),
        "learned": draw(found.learned),
        "legend": colors,
        "rows": len(rows),
        "classes": len(sizes),
    }


def _in_the_plane(ranker: Ranker, rows: Table) -> Array:
    """By t-SNE on the similarity's own scores, so that it serves every kind of similarity."""
    from sklearn.manifold import TSNE

    features = ranker.view.encode(rows)
    scores = pairwise(ranker.similarity, features, features).astype(np.float64)
    own = scores.diagonal()
    # s(u, u) + s(v, v) − s(u, v) − s(v, u) is the squared distance under an inner product, and else twice the distance.
    gaps = (own[:, None] + own - scores - scores.T).clip(min=0)
    if ranker.space.metric == "ip":
        gaps = np.sqrt(gaps)
    perplexity = min(_PERPLEXITY, (len(rows) - 1) / 3)
    layout = TSNE(perplexity=perplexity, metric="precomputed", init="random", max_iter=500, random_state=0)
    return np.asarray(layout.fit_transform(gaps / (gaps.mean() or 1)))
