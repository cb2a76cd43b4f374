"""The postings of words in stored format 2, which came segment by segment. Frozen."""

from collections.abc import Sequence

import numpy as np

from simsearch.index.postings import Postings
from simsearch.index.text_index import TextIndex
from simsearch.index.word_lists import WordLists


def from_format2(segments: Sequence[Postings]) -> TextIndex:
    from scipy import sparse

    own_keys = [np.asarray(each.keys) for each in segments]
    keys = np.unique(np.concatenate([[0], *own_keys]))
    matrices = []
    for each, own in zip(segments, own_keys, strict=True):
        impacts = each.lists.T.tocsr()
        entries = impacts.data, keys.searchsorted(own).astype(np.int32)[impacts.indices], impacts.indptr
        matrices.append(sparse.csr_array(entries, (impacts.shape[0], len(keys))))
    return TextIndex("", WordLists.of(keys, sparse.vstack(matrices, format="csr")))
