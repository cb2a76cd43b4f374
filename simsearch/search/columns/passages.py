"""The passages that made long texts hits: how they rank, where they are, and which of their words match."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

import numpy as np

from simsearch.encoders.costly import passages_column, spans_column
from simsearch.encoders.text.lexicon import Lexicon
from simsearch.encoders.text.marks import marks_in
from simsearch.encoders.text.passages import is_cut, place_of
from simsearch.index.text_index import TextSearch
from simsearch.model.retrieval import ScaledPart
from simsearch.numeric.arrays import Array
from simsearch.search.columns.fusion import mix
from simsearch.storage.shard import Shard
from simsearch.storage.state import State
from simsearch.tables import Table
from simsearch.tables.formats.documents import is_document
from simsearch.tables.output import column_values


class Passage(NamedTuple):
    score: float
    column: str
    start: int
    end: int


class Shown(TypedDict):
    passage: str
    line: int | None
    page: int | None
    heading: str | None
    marks: list[list[int]]
    """The (start, end) within the passage of each word that matches."""


def best_passages(state: State, query: Table, positions: Array, most: int = 1) -> list[list[Passage]]:
    """For one query row, each hit's best passages, in order. A hit with no long text has none."""
    found: list[list[Passage]] = [[] for _ in positions]
    retrieval = state.ranker.retrieval
    texts = [scaled for scaled in retrieval.parts if scaled.is_text] if retrieval else []
    for (number, hits, rows), scaled in itertools.product(state.by_shard(positions), texts):
        for place, spans, scores in _scored(state, state.shards[number], scaled, query, rows):
            best = (-scores).argsort(kind="stable")[:most].tolist()
            found[hits[place]] += [
                Passage(scores.item(each), scaled.part.columns[0], *spans[each].tolist()) for each in best
            ]
    return [sorted(own, key=lambda passage: -passage.score)[:most] for own in found]


def _scored(
    state: State, shard: Shard, scaled: ScaledPart, query: Table, rows: Array
) -> Iterator[tuple[int, Array, Array]]:
    """(its place among the rows, its passages' spans, their scores) for each text that has several."""
    retrieval = state.ranker.retrieval
    assert retrieval is not None
    column = scaled.part.columns[0]
    lexicon = retrieval.words.get(column)
    search = None
    cells = shard.rows.value.others
    encoded = cells.get(spans_column(column))
    is_indexed = encoded is not None and f"texts:{column}" in shard.whole().stored
    if lexicon is not None and lexicon.cuts and (is_indexed or any(is_cut(text or "") for text in cells[column][rows])):
        index = shard.texts(column, state.ranker)
        if index.firsts is not None:
            search = TextSearch(index, lexicon.query(query.column(column)[0] or ""))
    for place, row in enumerate(rows.tolist()):
        spans = cosines = words = None
        if search is not None:
            spans, cosines, words = search.passages_in(row)
        if encoded is not None and encoded[row] is not None and not scaled.inverted:
            spans = encoded[row]
            cosines = cells[passages_column(column)][row] @ scaled.part.encode(query)[0]
        if spans is not None and len(spans) > 1:
            scores = words if cosines is None else mix(cosines, words, retrieval.word_weight)
            yield place, spans, np.asarray(scores)


def shown(
    state: State, query: Table, positions: Array, passages: list[Passage | None], always: bool
) -> list[Shown | None]:
    """A hit without a passage shows its longest text whole. Unless `always`, short texts of a table show nothing."""
    schema = state.ranker.schema
    columns = schema.features_of("text")
    ids = state.ids(positions).tolist()
    if not (columns and ids and (always or any(passages) or any(map(is_document, ids)))):
        return [None] * len(ids)
    items = state.table(positions)
    lexicons = state.ranker.retrieval.words if state.ranker.retrieval else {}
    found: list[Shown | None] = []
    for row, (name, passage) in enumerate(zip(ids, passages, strict=True)):
        texts = {column: items.column(column)[row] or "" for column in columns}
        column = passage.column if passage else max(columns, key=lambda column: len(texts[column]))
        text = texts[column]
        start, end = (passage.start, passage.end) if passage else (0, len(text))
        as_given = str(column_values(items.take(slice(row, row + 1)), schema, column)[0])
        blank = as_given[: len(as_given) - len(as_given.lstrip())]  # which a cell is compared without
        line, page, heading = place_of((len(blank) + start, len(blank) + end), blank + text, name)
        marks = marks_in(text[start:end], query.column(column)[0] or "", lexicons.get(column) or Lexicon("none", ""))
        found.append(Shown(passage=text[start:end], line=line, page=page, heading=heading, marks=marks))
    return found


def as_hits(
    state: State, query: Table, scores: Array, positions: Array, k: int
) -> list[tuple[float, int, Passage | None]]:
    """The best k passages of one query's hits. A passage scores as its item does, less its gap to the item's best."""
    hits: list[tuple[float, int, Passage | None]] = []
    for score, position, own in zip(
        scores.tolist(), positions.tolist(), best_passages(state, query, positions, k), strict=True
    ):
        hits += [(score - (own[0].score - each.score), position, each) for each in own]
        if not own:
            hits.append((score, position, None))
    return sorted(hits, key=lambda hit: -hit[0])[:k]
