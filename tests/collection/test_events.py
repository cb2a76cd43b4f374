"""Learning from baskets, on a shop where things go together by their use and look alike by their colour."""

import pickle
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas
import pytest
from fastapi.testclient import TestClient
from scipy import sparse
from sklearn.metrics import ndcg_score

from simsearch import Collection, SimsearchError, SimsearchWarning, create_app
from simsearch.numeric.algebra import gram_factor
from simsearch.protocols import ItemVectors
from simsearch.tables.events import keys_of
from simsearch.testing import check_plugin

USES = ["tea", "garden", "party", "bath", "desk", "bike"]
COLOURS = ["crimson", "turquoise", "lavender", "charcoal", "mustard", "emerald", "ivory", "copper", "indigo", "salmon"]
ITEMS = [
    {"sku": f"{use}-{number}", "use": use, "colour": colour, "finish": colour[::-1], "shade": colour.upper()}
    for use in USES
    for number, colour in enumerate(COLOURS * 2)
]
FIXED = {"learner": "together", "settings": {"damping": 0.25, "popularity": 0.2, "plain": 0.1, "borrowing": 5}}


def orders(count, seed=0):
    """The last item of each use is never bought."""
    rng = np.random.default_rng(seed)
    return [
        {"order": f"{seed}/{order}", "sku": f"{use}-{number}"}
        for order, use in enumerate(rng.choice(USES, count))
        for number in rng.choice(19, 4, replace=False)
    ]


def build(items=ITEMS, events=None, **options):
    return Collection.build(items, ids="sku", events=orders(400) if events is None else events, by="order", **options)


def uses_of(hits):
    return {id.partition("-")[0] for id in np.ravel(hits.ids)}


@pytest.fixture(scope="module")
def shop():
    return build()


@pytest.fixture
def stored(tmp_path):
    return build(path=tmp_path / "shop", **FIXED)


def test_it_finds_what_goes_together_where_plain_search_does_not(shop):
    assert len(uses_of(Collection.build(ITEMS, ids="sku").similar_to("tea-0"))) > 3
    assert uses_of(shop.similar_to("tea-0")) == {"tea"}
    heldout = shop.info()["heldout"]
    assert heldout["helps"]
    assert heldout["learned"] > heldout["best_sellers"] + heldout["best_sellers_gain_margin"]


def test_items_without_events_are_placed_by_their_columns(stored):
    row = ITEMS[0] | {"sku": "tea-new"}
    stored.add([row])
    for hits in (stored.similar_to("tea-19"), stored.similar_to("tea-new"), stored.search(row)):
        assert uses_of(hits) == {"tea"}
    assert {"tea-19", "tea-new"} < set(stored.similar_to("tea-3", 20).ids[0])


def test_an_item_is_known_by_its_id_and_not_by_its_cells():
    rows = [{"sku": item["sku"], "size": None if item["sku"] == "tea-0" else 1.0} for item in ITEMS]
    items = build(rows, **FIXED)
    items.update([{"sku": "bath-1", "size": 7}])
    assert uses_of(items.similar_to("tea-0")) == {"tea"}  # nor do the unsold items, of which nothing is known, intrude
    assert uses_of(items.similar_to("bath-1")) == {"bath"}
    assert next(iter(items.similar_to("bath-2", 1).explanations[0][0])) == "(events)"


def test_a_history_scores_as_the_mean_of_its_items_and_exported_vectors_agree(shop, tmp_path):
    liked = ["tea-0", "tea-1", "bike-19"]
    hits = shop.similar_to([*liked, "bath-0"], len(ITEMS))
    scores = pandas.DataFrame([dict(zip(*own, strict=True)) for own in zip(hits.ids, hits.scores, strict=True)])
    expected = (scores[:3].mean(skipna=False) - scores.iloc[3] / 2).nlargest(10)
    found = shop.recommend(liked, "bath-0")
    assert found.ids[0].tolist() == expected.index.tolist()
    np.testing.assert_allclose(found.scores[0], expected, rtol=1e-4)

    shop.export("vectors", tmp_path / "v.npz")
    products = np.load(tmp_path / "v.npz")["vectors"] @ shop.transform(ITEMS[0])[0]
    np.testing.assert_allclose(shop.search(ITEMS[0]).scores[0], np.sort(products)[::-1][:10], rtol=1e-4)
    with pytest.raises(SimsearchError, match="a vector for each item"):
        build([{"sku": item["sku"], "x": 1.5} for item in ITEMS], **FIXED).export("matrix", tmp_path / "m.npz")


def test_the_order_and_repeats_of_events_change_nothing():
    events = orders(400)
    shuffled = pandas.DataFrame(events * 2).sample(frac=1, random_state=0).assign(quantity=3)
    first, second = (build(events=each, **FIXED) for each in (events, shuffled))
    assert first.info() == second.info()
    np.testing.assert_array_equal(first.similar_to("tea-0").scores, second.similar_to("tea-0").scores)


def test_figures_agree_with_scikit_learn_and_come_from_unseen_baskets(shop):
    events = orders(30, seed=1)
    values = []
    for event in events:
        others = {each["sku"] for each in events if each["order"] == event["order"]} - {event["sku"]}
        hits = shop.similar_to(event["sku"], len(ITEMS))
        values.append(ndcg_score([np.isin(hits.ids[0], list(others))], [-np.arange(hits.ids.shape[1])], k=10))
    report = shop.evaluate(events=events, by="order")
    assert report["learned"]["ndcg@10"] == pytest.approx(np.mean(values))
    assert report["best_sellers"]["variety"] < 0.2 < report["learned"]["variety"]
    assert shop.evaluate()["learned"]["ndcg@10"] == pytest.approx(shop.info()["heldout"]["learned"])

    rng = np.random.default_rng(0)
    noise = [{"order": order, "sku": item["sku"]} for order in range(300) for item in rng.choice(ITEMS, 2)]
    memorised = build(events=noise, learner="together", settings=FIXED["settings"] | {"borrowing": 0, "plain": 0})
    with pytest.warns(SimsearchWarning, match="stored already"):
        assert memorised.evaluate(events=noise, by="order")["learned"]["ndcg@10"] > 0.4
    assert memorised.info()["heldout"]["learned"] < 0.15


def test_best_sellers_do_not_take_over_long_histories():
    rng = np.random.default_rng(0)
    rows = [{"sku": str(number), "x": rng.normal()} for number in range(400)]
    seen = rng.random((300, 400)) < 0.9 / np.arange(1, 401) ** 0.5
    events = [{"order": user, "sku": item} for user, item in np.argwhere(seen).tolist()]
    guarded = build(rows, events).evaluate()
    assert guarded["best_sellers"]["ndcg@10"] > guarded["learned"]["ndcg@10"] > 2 * guarded["baseline"]["ndcg@10"]
    assert guarded["learned"]["variety"] > 0.5


def test_later_events_count_from_the_next_retrain(stored):
    later = [{"order": f"new {order}", "sku": sku} for order in range(200) for sku in ("tea-19", "bike-19")]
    with pytest.warns(SimsearchWarning, match="1 of 401 events are for unknown items.*'gone'"):
        count = stored.feedback(events=[*later, {"order": "x", "sku": "gone"}], by="order")
    assert (count, count.skipped, stored.feedback(events=later, by="order")) == (400, 1, 0)
    assert stored.info()["retrain_reasons"] == ["400 more events were stored"]
    assert stored.similar_to("tea-19", 1).ids != "bike-19"

    assert stored.retrain()["switched"]
    reopened = Collection.open(stored.path)
    assert reopened.similar_to("tea-19", 1).ids == "bike-19"
    assert not reopened.info()["retrain_due"]
    assert not reopened.retrain()["switched"]
    assert reopened.rollback()["events"] == 2000
    assert reopened.similar_to("tea-19", 1).ids != "bike-19"


def test_a_plain_collection_learns_from_events_that_come_an_order_at_a_time(tmp_path):
    items = Collection.build(ITEMS, ids="sku", path=tmp_path / "shop")
    events = orders(300)
    items.feedback(events=events[120:], by="order")
    for start in range(0, 120, 3):  # so most baskets come in two parts
        items.feedback(events=events[start : start + 3], by="order")
    assert len(list(items.path.glob("parts/events-*"))) < 6
    assert items.retrain()["learner"] == "together"
    np.testing.assert_array_equal(items.similar_to("tea-0").ids, build(events=events).similar_to("tea-0").ids)


def test_copies_keep_the_events_and_erasure_leaves_none_of_an_item(stored, tmp_path, files_in):
    def holds(folder, trace):
        return any(content and trace in content for content in files_in(folder).values())

    key = keys_of(["tea-0"]).tobytes()
    assert holds(stored.path, key)
    assert not holds(stored.path, b"0/399")
    kept = sum(event["sku"] != "tea-0" for event in orders(400))
    stored.remove("tea-0")
    stored.save(tmp_path / "copy")
    assert Collection.open(tmp_path / "copy").info()["events"] == kept
    stored.remove("tea-0", erase=True)
    assert not holds(stored.path, key)
    assert stored.info()["events"] == kept
    assert uses_of(stored.similar_to("tea-1")) == {"tea"}
    restored = pickle.loads(pickle.dumps(build(**FIXED)))
    assert (restored.info()["events"], uses_of(restored.similar_to("tea-0"))) == (1600, {"tea"})


def test_shards_indexes_and_labels_go_with_events(shop):
    items = build(shards=2, label="colour", **FIXED)
    assert uses_of(items.similar_to("bike-0")) == {"bike"}
    assert items.classify(ITEMS[0]).labels[0] in COLOURS
    indexed = build(index="hnsw", **FIXED)
    assert (indexed.info()["index"], uses_of(indexed.similar_to("bike-0"))) == ("hnsw", {"bike"})
    assert build(learner="none").evaluate()["margins"]["ndcg@10"] < shop.evaluate()["margins"]["ndcg@10"]


def test_a_huge_basket_costs_no_more_than_its_length():
    rows = [{"sku": number, "x": number % 7 + 0.5} for number in range(10_000)]
    events = [{"order": "all", "sku": number} for number in range(10_000)]
    events += [{"order": order, "sku": sku} for order in range(5) for sku in (1, 2)]
    tracemalloc.start()
    items = build(rows, events, **FIXED)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # its pairs alone would take 400 MB
    assert items.similar_to("1", 1).ids == "2"
    assert items.recommend(range(3, 3000), k=3).ids.shape == (1, 3)


def test_the_factor_is_near_the_truncated_svd():
    rng = np.random.default_rng(0)
    matrix = (rng.random((300, 6)) < 0.3) @ (rng.random((6, 80)) < 0.3) | (rng.random((300, 80)) < 0.02)
    _, values, vectors = np.linalg.svd(matrix.astype(float))
    factor = gram_factor(sparse.csr_array(matrix, dtype=np.float32), 5, seed=0)
    np.testing.assert_allclose(factor @ factor.T, vectors[:5].T * values[:5] ** 2 @ vectors[:5], atol=0.1)


@pytest.mark.parametrize(("items", "baskets"), [(2, 1), (2, 300), (3, 4), (9, 60)])
def test_tiny_shops_and_logs(items, baskets):
    events = [{"order": order, "sku": item["sku"]} for order in range(baskets) for item in ITEMS[:2]]
    shop = build(ITEMS[:items], events)
    assert shop.similar_to("tea-0").ids[0, 0] == "tea-1"
    assert shop.evaluate(events=[event | {"order": "new"} for event in events], by="order")["learned"]["ndcg@10"] == 1
    shop.remove("tea-1")
    shop.retrain(force=True)
    shop.remove([item["sku"] for item in ITEMS[:items] if item["sku"] in shop], erase=True)
    assert shop.info()["events"] == 0


def test_events_do_not_replace_what_labels_taught():
    items = Collection.build(ITEMS, ids="sku", label="use", learner="mahalanobis", settings={"holdout": False})
    with pytest.raises(SimsearchError, match="Nothing was stored"):
        items.feedback(events=orders(9), by="order")


def test_guests_are_not_one_customer():
    guests = [{"order": name, "sku": sku} for name in (None, "", "NA") for sku in ("tea-19", "bike-19")]
    with pytest.warns(SimsearchWarning, match="6 events name no basket"):
        assert build(events=orders(400) + guests, **FIXED).info()["events"] == 1600


@pytest.mark.filterwarnings("ignore:.*unknown items")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": None}, "Give by= too"),
        ({"events": None}, "Give events= too"),
        ({"by": "ordr"}, "Did you mean 'order'"),
        ({"by": "sku"}, "names each event's item"),
        ({"events": [{"order": 1, "item": "tea-0"}]}, "in a column 'sku'"),
        ({"events": [{"order": 1, "sku": "TEA0"}]}, "No event is for a known item"),
        ({"events": [{"order": order, "sku": "tea-0"} for order in range(9)]}, "No basket holds two items"),
        ({"learner": "neighbors"}, "does not read events"),
        ({"similarity": "cosine"}, "a similarity of their own"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(SimsearchError, match=message):
        Collection.build(ITEMS, ids="sku", **{"events": orders(9), "by": "order"} | options)


def test_a_plugin_learns_from_events_and_the_core_places_new_items(plug_in):
    @dataclass(frozen=True)
    class Counting:
        reads_events = True

        def fit(self, task):
            return ItemVectors((task.events.T @ task.events).toarray(), np.eye(task.events.shape[1]))

    plug_in("learner", "counting", Counting)
    check_plugin("counting")
    items = build(learner="counting")
    baskets = pandas.crosstab(*(pandas.DataFrame(orders(400))[name] for name in ("order", "sku")))
    hits = items.similar_to("tea-0", 3)
    assert hits.scores[0].tolist() == (baskets["tea-0"] @ baskets[hits.ids[0]]).tolist()
    assert uses_of(items.similar_to("tea-19")) == {"tea"}


def test_the_shell_the_report_and_the_service(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pandas.DataFrame(ITEMS).to_csv("items.csv", index=False)
    pandas.DataFrame(orders(400)).to_csv("orders.csv", index=False)
    pandas.DataFrame(orders(10, seed=1)).to_csv("later.csv", index=False, sep=";")
    built = cli("build", "items.csv", "--id", "sku", "--events", "orders.csv", "--by", "order", "--out", "shop")
    assert "best sellers" in built.out
    assert "best sellers" in cli("evaluate", "shop", "--html", "report.html").out
    assert "Against best sellers" in (tmp_path / "report.html").read_text()
    later = ("--events", "later.csv", "--by", "order", "--json")
    assert cli("evaluate", "shop", *later).lines[0]["baskets"] == 10
    assert cli("feedback", "shop", *later).lines == [{"events": 40, "skipped": 0}]
    assert "Give either pairs or --events" in cli("feedback", "shop").err
    with TestClient(create_app("shop", writable=True)) as client:
        assert client.post("/feedback", json={"events": orders(2, seed=2), "by": "order"}).json()["events"] == 8
        assert "48 more events" in client.post("/retrain", json={}).json()["reason"]
        assert "best sellers" in client.get("/info").json()["summary"]
