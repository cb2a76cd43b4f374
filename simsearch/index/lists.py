"""Searches inverted lists in two steps, so that BLAS chooses each query's lists."""

import faiss

from simsearch.index.neighbors import knn
from simsearch.numeric.arrays import Array

FEWEST_QUERIES = 32  # for fewer, the steps cost more than BLAS saves


class ListSearch:
    """For the index of a built-in kind with lists: an IVF with a flat quantiser, perhaps behind one transform."""

    def __init__(self, index: faiss.Index) -> None:
        self._index = index
        self._lists = faiss.extract_index_ivf(index)
        self._centres = self._lists.quantizer.reconstruct_n(0, self._lists.nlist)

    def search(self, queries: Array, effort: int, values: Array, positions: Array) -> None:
        """Fills `values` and `positions`, of shape (queries, hits), as the index's own search would."""
        if isinstance(self._index, faiss.IndexPreTransform):
            queries = self._index.chain.at(0).apply(queries)
        parameters = faiss.SearchParametersIVF()
        parameters.nprobe = min(effort, len(self._centres))
        nearness, chosen = knn(queries, self._centres, parameters.nprobe, self._lists.metric_type)
        arrays = map(faiss.swig_ptr, (chosen, nearness, values, positions))
        self._lists.search_preassigned_c(
            len(queries), faiss.swig_ptr(queries), values.shape[1], *arrays, False, parameters
        )
