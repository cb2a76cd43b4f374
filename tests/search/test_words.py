import logging
import math
from collections import Counter

import numpy as np
import pytest

from simsearch import Collection, SimsearchError
from simsearch.filters.binding import parse_where
from simsearch.index import postings
from simsearch.search.pipeline import find_hits
from simsearch.search.request import Request
from simsearch.storage import segments, shard
from simsearch.tables import read_queries

WORDS_ONLY = {"word_weight": 1, "language": "none"}


def corpus(count, seed=0, longest=12):
    rng = np.random.default_rng(seed)
    vocabulary = ["".join(rng.choice(list("abcdefgh"), 4)) for _ in range(200)]
    chances = 1 / np.arange(1, 201)
    return [" ".join(rng.choice(vocabulary, rng.integers(2, longest), p=chances / chances.sum())) for _ in range(count)]


def bm25(query, text, fitted):
    mean_length = np.mean([len(each.split()) for each in fitted])
    counts = Counter(text.split())
    total = 0
    for word in query.split():
        holders = sum(word in each.split() for each in fitted)
        idf = math.log(1 + (len(fitted) - holders + 0.5) / (holders + 0.5))
        total += idf * counts[word] / (counts[word] + 1.5 * (0.25 + 0.75 * len(text.split()) / mean_length))
    return total


@pytest.fixture
def small_segments(monkeypatch):
    for module in (segments, shard):
        monkeypatch.setattr(module, "SEGMENT_ROWS", 700)


@pytest.mark.parametrize("shards", [None, 3])
def test_word_search_is_bm25_through_adds_removes_and_filters(shards, tmp_path):
    texts = corpus(60) + [f"{text} novel" for text in corpus(10, seed=1)]
    rows = [{"text": text, "side": row % 2} for row, text in enumerate(texts)]
    built = Collection.build(rows[:60], columns=["text"], settings=WORDS_ONLY, shards=shards, path=tmp_path / "c")
    built.add(rows[60:])
    built.remove(["1", "61"])
    live = [text for row, text in enumerate(texts) if row % 2 and row not in (1, 61)]
    queries = [texts[1], texts[61], "novel"]
    hits = Collection.open(tmp_path / "c").search(queries, k=8, where={"side": 1})
    for query, scores in zip(queries, hits.scores, strict=True):
        true = [min(bm25(query, text, texts[:60]) / bm25(query, query, texts[:60]), 1) for text in live]
        np.testing.assert_allclose(scores, sorted(true, reverse=True)[:8], atol=1e-5)


@pytest.mark.parametrize("long_read", [0, 10**9])
@pytest.mark.parametrize("k", [1, 100])
def test_the_cosine_that_votes_use_is_exact_for_any_query_filter_and_k(k, long_read, small_segments, monkeypatch):
    monkeypatch.setattr(postings, "_LONG_READ", long_read)
    texts = corpus(1500)
    rows = [{"text": text, "side": row % 3} for row, text in enumerate(texts)]
    collection = Collection.build(rows, columns=["text"])
    queries = [*corpus(5, seed=1), texts[1400], "zzz"]
    ranker = collection._state().ranker
    items, asked = (ranker.view.encode(read_queries(each, ranker.schema)).toarray() for each in (texts, queries))
    for where, true in ((None, asked @ items.T), ({"side": 2}, asked @ items[2::3].T)):
        state = collection._state()
        scores = find_hits(state, read_queries(queries, ranker.schema), Request(k, parse_where(where, state)))[0]
        np.testing.assert_allclose(scores, -np.sort(-true)[:, :k], atol=1e-5)


def test_a_fused_score_is_the_weighted_mean_of_the_two():
    texts = corpus(40)

    def scores(weight):
        hits = Collection.build(texts, settings={"word_weight": weight}).search(texts[:5], k=40)
        return np.take_along_axis(hits.scores, hits.ids.astype(int).argsort(axis=1), axis=1)

    np.testing.assert_allclose(scores(0.25), 0.75 * scores(0) + 0.25 * scores(1), atol=1e-5)


@pytest.mark.parametrize(
    ("language", "query", "match"),
    [
        ("english", "connections", "it is connecting"),
        ("german", "Häusern", "das Haus"),
        ("english", "天気", "明日の東京の天気は晴れ"),
        ("english", "อากาศ", "วันนี้อากาศดี"),
        ("english", "मौसम", "आज मौसम कैसा है"),
    ],
)
def test_words_are_stemmed_and_found_in_any_script(language, query, match):
    others = ["a red connector", "die Maus", "大阪の気温", "ร้านอาหาร", "मेरा पार्सल"]
    hits = Collection.build([*others, match], settings={"word_weight": 1, "language": language}).search([query], k=2)
    assert hits.ids[0, 0] == "5"
    assert hits.scores[0, 0] > hits.scores[0, 1]


def test_an_unknown_language_lists_the_known_ones():
    with pytest.raises(SimsearchError, match="Did you mean 'german'"):
        Collection.build(["a b"], settings={"language": "germann"})


def test_a_tables_own_embeddings_are_fused_with_its_text():
    rows = [
        {"text": "red apple pie", "vector": [1.0, 0.0]},
        {"text": "red apple pie", "vector": [0.0, 1.0]},
        {"text": "blue whale song", "vector": [0.0, 1.0]},
    ]
    queries = [{"text": "apples", "vector": [0.0, 2.0]}, {"vector": [3.0, 0.0]}, {"text": "whales"}]
    hits = Collection.build(rows, types={"text": "text"}).search(queries)
    assert hits.ids[:, 0].tolist() == ["1", "0", "2"]
    assert hits.scores[1].tolist() == [1, 0, 0]


def test_a_budget_finds_near_copies_among_the_rows_that_are_left(small_segments):
    texts = [f"{text} {row * 7919:08}" for row, text in enumerate(corpus(1500))]
    collection = Collection.build(texts)
    collection.remove(["0"])
    state = collection._state()
    queries = read_queries([f"x{text}" for text in texts[::50]] + ["?"], state.ranker.schema)
    positions = find_hits(state, queries, Request(5, budget=200))[1]
    assert positions[1:-1, 0].tolist() == list(range(50, 1500, 50))
    assert all(len(set(own) - {0}) == 5 for own in positions.tolist())


def judged_topics(helpful):
    """A topic's queries share words with all its texts. Its relevant text is, or is not, the same for each."""
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("klmnopqr"), 7)) for _ in range(8)]
    items = [f"{names[row // 15]} {text}" for row, text in enumerate(corpus(120, longest=6))]
    queries = [f"{names[row % 8]} {row:04}" for row in range(48)]
    relevant = [15 * (row % 8) + (7 if helpful else row // 8) for row in range(48)]
    return items, queries, [{"id_a": row, "id_b": item, "grade": 2} for row, item in enumerate(relevant)]


def test_judgements_lift_the_items_that_like_queries_wanted(tmp_path, caplog):
    items, queries, pairs = judged_topics(helpful=True)
    with caplog.at_level(logging.INFO, "simsearch"):
        Collection.build(items, queries=queries[:40], pairs=pairs[:40], learner="none", path=tmp_path / "c")
    assert "items are lifted" in caplog.text
    collection = Collection.open(tmp_path / "c")
    wanted = [str(pair["id_b"]) for pair in pairs[40:]]
    assert (Collection.build(items).search(queries[40:], k=1).ids[:, 0] == wanted).mean() < 0.5
    assert (collection.search(queries[40:], k=1).ids[:, 0] == wanted).mean() > 0.8
    collection.remove([wanted[0]])
    assert wanted[0] not in collection.search(queries[40:41]).ids


def test_judgements_that_do_not_carry_over_change_nothing():
    items, queries, pairs = judged_topics(helpful=False)
    judged = Collection.build(items, queries=queries, pairs=pairs, learner="none")
    assert judged._state().ranker.retrieval.judged is None


def test_an_empty_object_in_every_row_leaves_a_query_to_word_search():
    """BEIR's files have `"metadata": {}`."""
    texts = ["refunds reach your card", "track a late parcel", "reset a forgotten password"]
    items = Collection.build([{"text": text, "metadata": {}} for text in texts])
    found = items.search([{"text": "tracking parcels", "metadata": {}}], k=3)
    assert found.scores.tolist() == Collection.build(texts).search(["tracking parcels"], k=3).scores.tolist()
