"""Cutting a long text into passages that a text model can read whole."""

import re
from collections.abc import Callable

import numpy as np

from simsearch.numeric.arrays import Array, factorize

_PIECE = re.compile(r"\S{1,24}")  # a word, or a stretch of a script that has no spaces
_SENTENCE_END = re.compile(r"[.!?。！？]\W*$")
_OVERLAP = 8  # where a sentence has to be cut, an eighth of a passage is read again


def cut_into_passages(text: str, room: int, count_tokens: Callable[[list[str]], Array]) -> list[tuple[int, int]]:
    """The (start, end) of passages of at most `room` tokens. They cover the text, and end with a sentence if able."""
    pieces = list(_PIECE.finditer(text))
    words, codes = factorize(piece[0] for piece in pieces)
    before = np.concatenate([[0], count_tokens([f" {word}" for word in words])[codes].cumsum()])
    ends_sentence = np.array([bool(_SENTENCE_END.search(word)) for word in words], bool)[codes]
    spans = []
    first = 0
    while first < len(pieces):
        end = max(int(np.searchsorted(before, before[first] + room, "right")) - 1, first + 1)
        following = end
        if end < len(pieces):
            middle = (first + end) // 2
            stops = np.flatnonzero(ends_sentence[middle:end])
            if len(stops):
                end = following = middle + int(stops[-1]) + 1
            else:
                following = end - (end - first) // _OVERLAP
        spans.append((pieces[first].start(), pieces[end - 1].end()))
        first = following
    return spans
