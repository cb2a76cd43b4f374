"""The words of a passage that match a query."""

import itertools
from collections import defaultdict

from simsearch.encoders.text.lexicon import Lexicon
from simsearch.encoders.text.passages import is_cut
from simsearch.encoders.text.words import hashed_grams, written_words

_LEAST_WEIGHT = 0.6  # as a share of the query's rarest word's: "the" is not marked beside "refund"
_LEAST_SHARED = 0.45  # of a misspelt word's n-grams
_FEWEST_SHARED = 3


def marks_in(passage: str, query: str, lexicon: Lexicon) -> list[list[int]]:
    """The (start, end) of the words with a stem of the query's or, where there is none, much like a word of it."""
    if is_cut(query):  # nearly every word would be
        return []
    words = list(dict.fromkeys(lexicon.words_of(query)))
    weights = lexicon.weights_of(words)
    sought = list(itertools.compress(words, weights >= _LEAST_WEIGHT * weights.max(initial=0)))
    written = list(written_words(passage))
    forms = [(each, form) for each in {found[0] for found in written} for form in lexicon.words_of(each)]
    by_stem = defaultdict(set)
    for (each, _), stem in zip(forms, lexicon.stem([form for _, form in forms]), strict=True):
        by_stem[stem].add(each)
    marked = set()
    for word, stem in zip(sought, lexicon.stem(sought), strict=True):
        grams = set(hashed_grams(word))
        least = max(_LEAST_SHARED * len(grams), _FEWEST_SHARED)
        marked |= by_stem.get(stem) or {
            each for each, form in forms if len(grams.intersection(hashed_grams(form))) >= least
        }
    spans: list[list[int]] = []
    for found in written:
        if found[0] in marked and spans and spans[-1][1] == found.start():
            spans[-1][1] = found.end()
        elif found[0] in marked:
            spans.append(list(found.span()))
    return spans
