"""Learning how much each field counts: few weights, so a few dozen matches are enough."""

from dataclasses import dataclass

import numpy as np

from simsearch.arrays import Array, dense
from simsearch.encoders import Encoding
from simsearch.index.finder import nearest
from simsearch.learners.descent import descend
from simsearch.learners.plain import weighted
from simsearch.learners.task import Task
from simsearch.protocols import Similarity
from simsearch.settings import setting

_ANCHORS = 1000
_RIVALS = 20
_MOST_CANDIDATES = 20_000


@dataclass(frozen=True)
class Fields:
    """One weight for each column, and for each kind of n-gram in a text. It suits matching two tables."""

    rounds: int = setting(2, "how often near misses are sought, under the weights so far", least=1)

    def fit(self, task: Task) -> Similarity:
        rng = np.random.default_rng(task.seed)
        sections, cosine = _sections(task.encoding)
        anchors, partners, strangers = task.known.triplets(_ANCHORS, rng)
        distinct = np.unique(np.column_stack([anchors, partners]), axis=0, return_index=True)[1]
        anchors, candidates = anchors[distinct], np.column_stack([partners, strangers])[distinct]
        pool = np.sort(rng.permutation(task.known.items)[:_MOST_CANDIDATES])
        # Numbers start low beside text, or the first near misses would be alike in price and in nothing else.
        weights = start = np.where(cosine, 1.0, 0.05 if cosine.any() else 1.0)
        evidence = _evidence(task, sections, cosine, anchors, candidates)
        for _ in range(self.rounds):
            rivals = pool[nearest(weighted(task, weights[sections]), task.raw[anchors], task.raw[pool], _RIVALS)[1]]
            candidates = np.hstack([candidates, rivals])
            evidence = np.hstack([evidence, _evidence(task, sections, cosine, anchors, rivals)])
            ignored = task.known.alike(anchors[:, None], candidates) | (candidates == anchors[:, None])
            ignored[:, 0] = False
            weights = _fit_weights(evidence, ignored, start)
        return weighted(task, (weights / weights.max())[sections])


def _sections(encoding: Encoding) -> tuple[Array, Array]:
    """(each feature's section, whether each section is compared by cosine)."""
    widths: list[int] = []
    cosine: list[bool] = []
    for part in encoding.parts:
        whole = [1] * part.width if getattr(part.encoder, "standardize", False) else [part.width]
        own = list(part.state.get("sections", {}).values()) or whole
        widths += own
        cosine += [encoding.sparse and getattr(part.encoder, "unit", False)] * len(own)
    return np.repeat(np.arange(len(widths)), widths), np.array(cosine)


def _evidence(task: Task, sections: Array, cosine: Array, anchors: Array, candidates: Array) -> Array:
    """Of shape (anchors, candidates, sections): each section's cosine, or minus half its squared distance."""
    from scipy import sparse

    into_sections = sparse.csr_array((np.ones(len(sections), np.float32), sections, np.arange(len(sections) + 1)))
    rows, places = np.unique(np.column_stack([anchors, candidates]), return_inverse=True)
    places, scaled = places.reshape(len(anchors), -1), task.standard(task.raw[rows])
    halves = dense((scaled * scaled) @ into_sections) * ~cosine / 2
    own = scaled[places[:, 0]]
    parts = [dense((own * scaled[other]) @ into_sections) - halves[other] for other in places[:, 1:].T]
    return np.asarray(np.stack(parts, axis=1) - halves[places[:, :1]])


def _fit_weights(evidence: Array, ignored: Array, start: Array) -> Array:
    """Weights under which a softmax over each anchor's candidates picks the first. Logarithms keep them positive."""
    origin = np.log(10 * start)
    logs = origin.copy()

    def gradients() -> list[Array]:
        weights = np.exp(logs)
        scores = np.where(ignored, -np.inf, evidence @ weights)
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        chances[:, 0] -= 1
        return [(np.tensordot(chances, evidence, 2) * weights + 0.1 * (logs - origin)) / len(evidence)]

    descend([logs], gradients, 200, 0.2)
    return np.asarray(np.exp(logs))
