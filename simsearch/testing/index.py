"""The checks on an index kind."""

import math
from typing import NamedTuple

import faiss
import numpy as np

from simsearch.index import stored, work
from simsearch.index.auto import checked_candidates
from simsearch.index.building import candidates_of
from simsearch.index.exact import FAISS_METRICS, closeness, rescore, scan
from simsearch.index.ranking import Found, recalls, top
from simsearch.index.vector_index import TUNED_K, faiss_parameters, overfetch, search_structure
from simsearch.numeric.arrays import Array
from simsearch.protocols import IndexKind, Metric
from simsearch.serialization import dumps, loads
from simsearch.testing import samples
from simsearch.testing.subjects import Subject, expect, expect_close, read_only

_QUERIES = 20
_ITEMS = 1000
_DIMENSIONS = 16
_FULL_EFFORT = 256
_LEAST_RECALL = 0.9
_CODE_ROUNDING = 0.02  # of the largest value: FAISS rounds the tables for codes to 8 bits
_LARGE_COLLECTION = 1_000_000  # the items also pose as a shard of this many, for which other kinds may be offered


class Built(NamedTuple):
    kind: IndexKind
    structure: stored.Built

    def search(self, queries: Array, k: int, effort: int) -> Found:
        if not isinstance(self.structure, faiss.Index):
            return search_structure(self.kind, self.structure, queries, k, effort, _ITEMS)
        found: Found = self.structure.search(queries, k, params=faiss_parameters(self.kind, effort))
        return found


class IndexSubject(Subject):
    """An index kind under one metric. Its answers are the values of the best hits."""

    def __init__(self, plugin: IndexKind, metric: Metric) -> None:
        expect(metric in FAISS_METRICS, f"metrics holds {metric!r}, and may hold only {', '.join(FAISS_METRICS)}.")
        rows = read_only(samples.classes(_QUERIES + _ITEMS, _DIMENSIONS)[0].astype(np.float32))
        super().__init__(plugin, rows[:_QUERIES])
        self.vectors = rows[_QUERIES:]
        self.metric = metric

    def fit(self) -> Built:
        index = self.plugin.build(self.vectors, FAISS_METRICS[self.metric], 0)
        returned = f"build returned {type(index).__name__}"
        if stored.has_own_structure(self.plugin):
            expect(hasattr(index, "search") and hasattr(index, "save"), f"{returned}, which lacks search or save.")
        else:
            expect(isinstance(index, faiss.Index), f"{returned}, not a FAISS index. Any other structure needs load.")
        return Built(self.plugin, index)

    def answer(self, model: Built, inputs: Array) -> Array:
        # The least effort shows most of how the index was built. Hits that it does not find count as 0.
        values, positions = model.search(inputs, TUNED_K, 1)
        return np.where(positions < 0, 0, values)

    def output(self) -> tuple[Array, tuple[int, ...]]:
        return self.answers, (len(self.inputs), TUNED_K)

    def reloaded(self) -> Built:
        kind = loads(dumps(self.plugin))
        return Built(kind, stored.from_bytes(kind, read_only(stored.to_bytes(*self.model))))

    def check_shape(self) -> None:
        if isinstance(index := self.model.structure, faiss.Index):
            held = index.ntotal, index.d
            expect(held == self.vectors.shape, f"The index holds shape {held} where {self.vectors.shape} was expected.")
        super().check_shape()

    def check_batch(self) -> None:
        alone = np.concatenate([self.answer(self.model, query[None]) for query in self.inputs])
        expect_close(alone, self.answers, "Rows alone and in a batch get different answers", _CODE_ROUNDING)

    def check_recall(self) -> None:
        multiple = getattr(self.plugin, "overfetch", 1)
        expect(isinstance(multiple, int) and multiple >= 1, "overfetch must be a whole number, at least 1.")
        values, positions = self.model.search(self.inputs, overfetch(self.plugin) * TUNED_K, _FULL_EFFORT)
        expect(positions.max() < len(self.vectors), "Its ids are not the vectors' row numbers.")
        true = rescore(self.inputs, self.vectors, self.metric, positions)
        best = scan(self.inputs, self.vectors, self.metric, TUNED_K)[0]
        recall = recalls(top(true, TUNED_K)[0], best).mean()
        problem = f"At effort {_FULL_EFFORT}, its recall under {self.metric} is only {recall:.2f}."
        expect(recall >= _LEAST_RECALL, problem)
        if not getattr(self.plugin, "rescore", False):
            found = positions >= 0
            stated = closeness(values, self.metric)[found]
            expect_close(stated, true[found], "Without rescore = True distances must be exact, but they differ")

    def check_exact(self) -> None:
        if getattr(self.plugin, "exact", False):
            best = scan(self.inputs, self.vectors, self.metric, TUNED_K)[0]
            expect_close(closeness(self.answers, self.metric), best, "It says exact = True, but its hits are not")

    def check_work(self) -> None:
        if not work.is_counted(self.plugin):
            return
        few, many = (self.plugin.work(_ITEMS, _DIMENSIONS, scanned) for scanned in (TUNED_K, _ITEMS))
        expect(0 < few <= many < math.inf, "work must be positive and finite, and not fall as more is scanned.")

    def check_candidates(self) -> None:
        kinds = [
            kind
            for total in (_ITEMS, _LARGE_COLLECTION)
            for kind in candidates_of(self.plugin, self.vectors, self.metric, total)
        ]
        if hasattr(self.plugin, "auto_candidates"):
            offered = self.plugin.auto_candidates(self.vectors, self.metric)
            kinds += checked_candidates(self.plugin, offered, self.metric)
        for kind in kinds:
            if kind is not self.plugin:
                loads(dumps(kind))  # the winner is stored, so it must be registered
                subject = IndexSubject(kind, self.metric)
                subject.check_work()
                subject.check_recall()
