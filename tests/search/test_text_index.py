"""The index of words against scoring by hand, and skipping against scoring every text."""

import math
import shutil
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import Stemmer

from simsearch import Collection, SimsearchWarning
from simsearch.encoders.text import lexicon, words
from simsearch.encoders.text.spelling import folded
from simsearch.index import text_index, word_lists
from simsearch.index.passage_vectors import PassageVectors
from simsearch.matching.cell_grams import cleaned
from simsearch.search.columns import text

FILLERS = ["Opening hours and parking", "A list of spare parts"]


def corpus(count, seed=0, letters="abcdefgh", joiner=" ", size=4, longest=12):
    words = np.random.default_rng(0).choice(list(letters), (400, size))
    vocabulary = list(dict.fromkeys(map("".join, words)))
    chances = 1 / np.arange(1, len(vocabulary) + 1)
    rng = np.random.default_rng(seed)
    return [
        joiner.join(rng.choice(vocabulary, rng.integers(2, longest), p=chances / chances.sum())) for _ in range(count)
    ]


@pytest.fixture
def skipping(monkeypatch):
    monkeypatch.setattr(text_index, "_MOST_SCANNED", 0)
    monkeypatch.setattr(text, "_MOST_LOOKED_UP", 20)
    monkeypatch.setattr(word_lists, "_SHORT_LIST", 15)


def test_the_cosine_is_that_of_the_summed_words():
    texts = corpus(40)

    def grams(word):
        return [f" {word} "[start : start + size] for size in (3, 4) for start in range(7 - size)]

    holders = Counter(word for each in texts for word in set(each.split()))
    gram_holders = Counter(gram for word in holders.elements() for gram in grams(word))

    def idf(count):
        return 1 + math.log(41 / (1 + min(count, 40)))

    def vector(words):
        found = defaultdict(float)
        lengths = {
            word: math.sqrt(idf(holders[word]) * sum(idf(gram_holders[g]) for g in grams(word))) for word in words
        }
        for word, count in Counter(words).items():
            found["whole", word] = math.sqrt(count * lexicon.WHOLE_WORD) * lengths[word]
            for gram in grams(word):
                found[gram] += math.sqrt(count * idf(holders[word]) * idf(gram_holders[gram]))
        for pair in zip(words, words[1:], strict=False):  # noqa: RUF007
            found[pair] += math.sqrt(lexicon.WORD_PAIR * lengths[pair[0]] * lengths[pair[1]])
        return {key: value / math.hypot(*found.values()) for key, value in found.items()}

    queries = [*corpus(5, seed=1), texts[3], "abcz hhhh"]
    hits = Collection.build(texts, settings={"word_weight": 0, "language": "none"}).search(queries, 40)
    for query, ids, scores in zip(queries, hits.ids, hits.scores, strict=True):
        asked = vector(query.split())
        true = [sum(asked.get(key, 0) * value for key, value in vector(texts[int(id)].split()).items()) for id in ids]
        np.testing.assert_allclose(scores, true, atol=2e-4)


def test_a_word_has_the_same_grams_alone_and_among_many():
    some = ["", "a", "of", "łódź", "天気", "😀", "x" * 50]
    hashes, sizes = words.all_hashed_grams(some)
    assert [tuple(each) for each in np.split(hashes, sizes.cumsum()[:-1])] == list(map(words.hashed_grams, some))


@pytest.mark.parametrize("seed", range(30))
def test_maxscore_finds_the_best_rows(seed, skipping):
    from scipy import sparse

    rng = np.random.default_rng(seed)
    impacts = (rng.integers(1, 5, (300, 8)) / 4 * (rng.random((300, 8)) < rng.random(8) ** 3)).astype(np.float32)
    weights = rng.random(8)
    allowed = rng.random(300) < 0.5 if seed % 2 else None
    k = int(rng.integers(1, 40))
    terms = word_lists.WordLists.of(np.arange(8), sparse.csr_array(impacts)).terms(dict(enumerate(weights.tolist())))
    rows, sums = word_lists.best_rows(terms, k, allowed)
    true = impacts @ weights * (1 if allowed is None else allowed)
    np.testing.assert_allclose(sums, true[rows], rtol=1e-5)
    np.testing.assert_allclose(np.sort(sums)[::-1][:k], np.sort(true[true > 0])[::-1][:k], rtol=1e-5)


@pytest.mark.parametrize(
    "script", [{}, {"letters": "的一是不了人我在有他这中大来上国个到说们为子和你地出道", "joiner": "", "size": 2}]
)
@pytest.mark.parametrize(("weight", "least"), [(1, 1), (None, 0.95)])
def test_skipping_holds_under_filters_changes_and_shards(script, weight, least, skipping, tmp_path):
    texts = corpus(1500, **script)
    texts[::50] = ["\n\n".join(corpus(130, seed=row, **script)) * 2 for row in range(30)]
    rows = [{"text": each, "side": row % 3} for row, each in enumerate(texts)]
    options = {"columns": ["text"], "settings": {"word_weight": weight}, "shards": 2, "path": tmp_path / "c"}
    items = Collection.build(rows[:1450], **options)
    items.add(rows[1450:])
    items.remove([str(row) for row in range(1, 1500, 40)])
    queries = [*corpus(20, seed=1, longest=6, **script), "zzz"]
    for where in (None, {"side": 1}):
        for ask, asked in ((items.search, queries), (items.similar_to, ["0", "2", "50", "1499"])):
            found, true = (ask(asked, 10, where=where, exact=exact) for exact in (False, True))
            assert (found.scores >= true.scores[:, -1:] - 1e-6).mean() >= least
            assert (found.scores <= true.scores + 1e-6).all()
            assert all(len(set(ids)) == 10 and not any(int(id) % 40 == 1 for id in ids) for ids in found.ids)
            assert where is None or (found.ids.astype(int) % 3 == 1).all()


def test_a_large_collection_scores_only_a_shortlist(skipping, monkeypatch):
    items = Collection.build(corpus(2000))
    scored = []
    scores = text_index.TextSearch.scores
    monkeypatch.setattr(text_index.TextSearch, "scores", lambda self, rows: scored.append(rows) or scores(self, rows))
    items.search(corpus(1, seed=1))
    items.search(corpus(1, seed=1), exact=True)
    assert len(scored[0]) < 300
    assert scored[1] is None


@pytest.mark.parametrize(
    ("query", "right", "other"),
    [
        ("lodz", "Hotel Łódź", "Hotel Lodi"),
        ("Łódź", "in Łódź today", "in Lodz today"),
        ("lodz", "in Lodz today", "in Łódź today"),
        ("елка", "Ёлка в лесу", "Белка в лесу"),
        ("αθηνα", "Η Αθήνα", "Η Αθηνόπολη"),
        ("שלום", "שָׁלוֹם לך", "שלם לך"),
        ("كتاب", "كِتَـاب جديد", "كتب جديد"),
        ("istanbul", "İSTANBUL", "Istambul"),
        ("password", "a pass\u00adwo\u200brd", "a passport"),
        ("512 gb", "SSD 512GB", "SSD 256 GB"),
        ("3m cable", "cable 3 m", "cable 5m"),
        ("m5799", "Epson WF-M5799DWF printer", "Service bag 15799"),
        ("Versicherung", "Die Haftpflichtversicherung zahlt", "Die Verunsicherung ist groß"),
        ("london to paris", "trains from London to Paris", "trains from Paris to London"),
        ("Hello!", "Hello!", "hello"),
        ("?!", "?!", "!?"),
    ],
)
def test_the_nearer_spelling_comes_first(query, right, other):
    hits = Collection.build([other, right, *FILLERS]).search([query], 2)
    assert hits.ids[0, 0] == "1"
    assert hits.scores[0, 0] > hits.scores[0, 1]


def test_search_and_matching_fold_alike_and_keep_what_makes_another_word():
    assert cleaned(["Đà Nẵng", "ŁÓ\u00adDŹ"]) == [folded("Đà Nẵng"), folded("ŁÓ\u00adDŹ")] == ["da nang", "lodz"]
    for word in ("がき", "ข้าว", "क्या", "한국"):
        assert folded(word) == word


@pytest.mark.parametrize(
    ("language", "query", "match"), [("russian", "красного", "красный"), ("french", "mangee", "mangée")]
)
def test_a_word_is_stemmed_with_its_accents_and_without(language, query, match):
    hits = Collection.build([*FILLERS, match], settings={"word_weight": 1, "language": language}).search([query], 1)
    assert hits.scores[0, 0] > 0.5


def test_a_bare_text_is_sought_in_categories_and_tokens_and_a_named_cell_is_not(skipping):
    makers = ["Marden", "Telford", "Brook"]
    rows = [
        {"name": each, "maker": makers[row % 3], "tags": ["wool"] * (row == 7)} for row, each in enumerate(corpus(600))
    ]
    items = Collection.build(
        [*rows, {"name": "Brook", "maker": "Telford", "tags": []}],
        types={"tags": "tokens"},
        columns=["name", "maker", "tags"],
    )
    assert {row["maker"] for row in items.search(["marden"]).fields[0]} == {"Marden"}
    assert items.search(["wool", "Brook"], 1).ids.tolist() == [["7"], ["600"]]
    assert items.search([f"Telford {rows[4]['name']}"], 1).ids.tolist() == [["4"]]
    assert items.search([{"name": "Marden"}], 1).scores[0, 0] < 0.1


def test_a_query_with_only_a_text_is_sought_in_titles_too():
    rows = [
        {
            "id": f"d{n}",
            "title": f"zebra{n} study of the herd",
            "text": f"we report a result on subject {n % 3} in detail",
        }
        for n in range(30)
    ]
    queries = [{"id": f"q{n}", "text": f"about zebra{n}"} for n in range(30)]
    qrels = [{"id_a": f"q{n}", "id_b": f"d{n}", "grade": 1} for n in range(30)]
    for items in (Collection.build(rows), Collection.build(rows, queries=queries, pairs=qrels[:15])):
        assert items.evaluate(queries=queries, pairs=qrels[15:])["learned"]["ndcg@10"] == 1


def test_a_judged_document_that_is_not_there_is_a_miss():
    items = Collection.build([{"id": "d1", "text": "late parcel"}, {"id": "d2", "text": "refund my card"}])
    queries = [{"id": "q1", "text": "parcel"}, {"id": "q2", "text": "card"}]
    qrels = [{"id_a": a, "id_b": b, "grade": 1} for a, b in (("q1", "d1"), ("q1", "gone"), ("q2", "lost"))]
    with pytest.warns(SimsearchWarning, match="2 judgements name no item"):
        assert items.evaluate(queries=queries, pairs=qrels)["learned"]["recall@10"] == 0.25


def test_another_stemmer_still_finds_the_stored_words(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Stemmer, "version", lambda: "1.0")
        patch.setattr(lexicon.Lexicon, "_stemmed", lambda self, words: [word[:3] for word in words])
        Collection.build([*FILLERS, "international"], settings={"word_weight": 1}, path=tmp_path / "c")
    items = Collection.open(tmp_path / "c")
    with pytest.warns(SimsearchWarning, match="PyStemmer 1.0"):
        assert items.search(["international"], 1).scores[0, 0] == pytest.approx(1, abs=1e-5)
    assert items.info()["retrain_due"]
    items.retrain()
    assert not items.info()["retrain_due"]


@pytest.mark.parametrize("name", ["documents", "plain-text", "text-svm"])
def test_an_old_collection_gains_the_new_index_at_a_retrain(name, tmp_path):
    items = Collection.open(shutil.copytree(Path(__file__).parents[1] / "stored/format-2" / name, tmp_path / "c"))
    assert not items._state().ranker.retrieval.is_current
    items.retrain()
    assert items._state().ranker.retrieval.is_current


@dataclass(frozen=True)
class ByLine:
    """Each line is a passage, near one of a few topics."""

    accepts = "text"
    unit = True
    costly = True

    def fit(self, values):
        return {}

    def passages(self, values, state):
        return [[(start, start + 9) for start in range(0, len(each), 10)] if "\n" in each else [] for each in values]

    def encode(self, values, state):
        def noise(word):
            return np.random.default_rng(zlib.crc32(word.encode())).normal(size=24)

        vectors = np.array([noise(each[:4]) + noise(each) / 3 for each in values], np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_the_vectors_of_passages_are_served_from_an_index(plug_in, monkeypatch, tmp_path):
    plug_in("encoder", "by-line", ByLine)
    lines = [f"t{row * 7 % 101:03} {row:04}" for row in range(3600)]
    rows = [{"text": "\n".join(lines[row * 3 : row * 3 + 3]), "side": row % 10} for row in range(1200)]
    Collection.build(rows, columns=["text"], encoders={"text": "by-line"}, index="hnsw", path=tmp_path / "c")
    items = Collection.open(tmp_path / "c")
    items.remove(["0"])
    queries = lines[::301]
    products = PassageVectors.products
    for where in (None, {"side": {"!=": 0}}):
        true = items.search(queries, where=where, exact=True)
        with monkeypatch.context() as patch:
            patch.setattr(PassageVectors, "products", lambda self, queries, texts: products(self, queries, texts[:400]))
            found = items.search(queries, where=where)
        assert (found.scores >= true.scores[:, -1:] - 1e-5).mean() > 0.9
    assert len(set(items.search(["t000 none"], 100).ids[0])) == 100
    assert items.search(queries[1:], 1).passages == [[each] for each in queries[1:]]
