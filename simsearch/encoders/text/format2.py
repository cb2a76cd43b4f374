"""How stored format 2 read text. Frozen: stored vectors and postings depend on it."""

import re
import unicodedata
from dataclasses import dataclass

from simsearch.encoders.text import grams, words
from simsearch.encoders.text.lexicon import Lexicon
from simsearch.encoders.text.ngrams import Ngrams

_LETTER = rf"[\w\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u109f\u17b4-\u17d3{grams.MARKS}]"
_WORD = re.compile(rf"{_LETTER}+|[\u2600-\u27bf\U0001f000-\U0001faff]")
_JOINED_WORD = re.compile(rf"(?<!{_LETTER}){_LETTER}++(?:[-/.]{_LETTER}++)+")


def _normalize(text: str) -> str:
    return grams.with_marks(unicodedata.normalize("NFKC", text).casefold())


@dataclass(frozen=True)
class Format2Ngrams(Ngrams):
    """It keeps accents."""

    def _grams(self, texts: list[str]) -> dict[str, grams.Grams]:
        return grams.grams_of(list(map(_normalize, texts)))


@dataclass(frozen=True, eq=False)
class Format2Lexicon(Lexicon):
    """BM25 alone, of whole texts. It keeps accents, and does not part a code's digits from its letters."""

    cuts = False

    @property
    def is_current(self) -> bool:
        return False

    def words_of(self, text: str) -> list[str]:
        text = re.sub(f"[{words.UNSPACED}]+", words.as_pairs, _normalize(text).replace("_", " "))
        codes = [re.sub(r"[-/.]", "", word) for word in _JOINED_WORD.findall(text) if re.search(r"\d", word)]
        return _WORD.findall(text) + codes

    def stem(self, words: list[str]) -> list[str]:
        return self._stemmed(words)

    def _without_accents(self, word: str) -> str:
        return word
