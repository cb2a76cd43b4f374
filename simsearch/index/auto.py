"""The index kind `auto`: it asks every registered kind for candidates."""

from collections.abc import Iterable
from dataclasses import dataclass

import faiss

from simsearch.index import work
from simsearch.index.kinds import Flat, Ivf
from simsearch.numeric.arrays import Array
from simsearch.protocols import IndexKind, Metric
from simsearch.registry.blame import blaming, fault, left_out_if_broken
from simsearch.registry.lookup import CORE, registry
from simsearch.registry.offers import Offer
from simsearch.registry.settings import configure

_MOST_SCANNED = 10_000  # items of a collection; so few are scanned in well under a millisecond
_MOST_SCANNED_IN_SHARD = 2000


@dataclass(frozen=True)
class Auto:
    """flat up to 10,000 items; beyond, whichever kind reaches the recall with the least work."""

    metrics = Flat.metrics

    def candidates(self, vectors: Array, metric: Metric, total: int) -> list[IndexKind]:
        if total <= _MOST_SCANNED or len(vectors) <= _MOST_SCANNED_IN_SHARD:
            return [Flat()]
        kinds = []
        for offer in self._offers():
            with left_out_if_broken(offer.name):
                kinds += _candidates_from(offer, vectors, metric)
        return kinds

    def build(self, vectors: Array, metric: int, seed: int) -> faiss.Index:
        return Ivf().build(vectors, metric, seed)

    def parameters(self, effort: int) -> faiss.SearchParameters:
        return Ivf().parameters(effort)

    def _offers(self) -> list[Offer]:
        return registry().offers_of("index")


@dataclass(frozen=True)
class BuiltIn(Auto):
    """The same among the core's own kinds, which are all FAISS's."""

    def _offers(self) -> list[Offer]:
        return [offer for offer in super()._offers() if offer.distribution == CORE]


def _candidates_from(offer: Offer, vectors: Array, metric: Metric) -> list[IndexKind]:
    cls = registry().load(offer.kind, offer.name, offer.distribution)
    if not hasattr(cls, "auto_candidates"):
        return []
    kind = configure({"index": cls}, {})["index"]
    if metric not in kind.metrics:
        return []
    with blaming(kind):
        return checked_candidates(kind, kind.auto_candidates(vectors, metric), metric)


def checked_candidates(kind: IndexKind, candidates: Iterable[IndexKind], metric: Metric) -> list[IndexKind]:
    kinds = list(candidates)
    for each in kinds:
        if not work.is_counted(each):
            raise fault(kind, f"offered the candidate {each!r}, which has no method `work`")
        if metric not in each.metrics:
            raise fault(kind, f"offered the candidate {each!r}, which cannot compute the {metric} metric")
    return kinds
