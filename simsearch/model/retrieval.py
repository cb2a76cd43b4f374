"""What a search needs beside the learned map: the plain distance column by column, and word search."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from simsearch.encoders import Encoding
from simsearch.encoders.basic import Categories
from simsearch.encoders.text.lexicon import Lexicon
from simsearch.encoders.views import EncodedColumns
from simsearch.numeric.arrays import Array, Features
from simsearch.similarities.maps import Affine, Rescale


@dataclass(frozen=True, eq=False)
class ScaledPart:
    """One term of the distance: some encoded columns, with the factor of each of their features."""

    part: EncodedColumns
    span: slice
    scale: Affine
    """Diagonal."""
    by_passage: bool
    """Whether a long text scores as its best passage, and not as the mean of them all."""

    @functools.cached_property
    def squares(self) -> Array:
        return np.square(self.scale.matrix, dtype=np.float32)

    @functools.cached_property
    def heaviest(self) -> float:
        return float(self.squares.max())

    @property
    def is_text(self) -> bool:
        return self.part.unit and self.part.encoder.accepts == "text"

    @property
    def is_category(self) -> bool:
        return isinstance(self.part.encoder, Categories)

    @property
    def inverted(self) -> bool:
        """Whether most of its features are zero, so that it is searched through postings."""
        part = self.part
        return part.sparse or (part.encoder.accepts == "category" and not (part.unit or part.standardize))


def scaled_parts(encoding: Encoding, scale: Rescale, *, by_passage: bool = False) -> tuple[ScaledPart, ...]:
    parts = []
    for part, span in encoding.spans():
        center = None if part.sparse else scale.center[span]
        limits = scale.limits
        if limits is not None:
            own = (limits.columns >= span.start) & (limits.columns < span.stop)
            columns = limits.columns[own] - span.start
            limits = replace(
                limits, columns=columns, low=limits.low[own], high=limits.high[own], softness=limits.softness[own]
            )
        parts.append(ScaledPart(part, span, Affine(scale.factors[span], center, limits=limits), by_passage))
    return tuple(parts)


@dataclass(frozen=True, eq=False)
class JudgedQueries:
    """Relevance feedback by kernel smoothing: an item gains by being relevant to judged queries like this one."""

    ids: Array
    """The items that either matrix names. Both are CSR, of shape (judged queries, ids)."""
    profiles: Features
    """What each query found."""
    gains: Features
    """Its items' grades, as shares of the highest."""
    weight: float


@dataclass(frozen=True, eq=False)
class Retrieval:
    encoding: Encoding
    scale: Rescale
    """Of the plain distance, which is a sum over columns and so can be served on any of them."""
    typical_cells: float = 0.0
    """How many features the median item has a cell for."""
    fused: bool = False
    """Whether a query that gives only text and embeddings is answered here even when it is a whole row."""
    words: Mapping[str, Lexicon] = field(default_factory=dict)
    """By column: the texts, and beside those the categories and tokens, in which a bare text is sought too."""
    word_weight: float = 0.0
    """The share of the words in a fused score; the cosine has the rest."""
    judged: JudgedQueries | None = None
    plain: bool = False
    """Whether the ranker is this same distance, and so loses nothing by serving any incomplete row here."""

    @property
    def is_current(self) -> bool:
        return all(lexicon.is_current for lexicon in self.words.values())

    def has_own_cosine(self, scaled: ScaledPart) -> bool:
        """Whether a text's cosine in this part comes from the index of words, and not from the part's features."""
        lexicon = self.words.get(scaled.part.columns[0])
        return scaled.is_text and lexicon is not None and lexicon.grams is not None

    @functools.cached_property
    def parts(self) -> tuple[ScaledPart, ...]:
        return scaled_parts(self.encoding, self.scale, by_passage=True)
