"""compare, match, dedupe and suggest, on generated customers whose true identities are known."""

import csv
import io
import itertools
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_wine
from sklearn.metrics import f1_score, pair_confusion_matrix, precision_recall_fscore_support

import simsearch
from simsearch import Collection, SimsearchError, SimsearchWarning

generate = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/records.py"))["generate"]


def cluster_f1(found, truth):
    (_, wrong), (missed, right) = pair_confusion_matrix(truth, found)
    return 2 * right / (2 * right + wrong + missed)


def matches_in(truth):
    return [(a, b) for a, b in itertools.combinations(range(len(truth)), 2) if truth[a] == truth[b]]


@pytest.fixture(scope="module")
def customers():
    table, truth = generate(300)
    return table.to_pylist(), truth


@pytest.fixture
def items(customers):
    return Collection.build(customers[0], learner="none")


@pytest.fixture(scope="module")
def catalogues(customers):
    """(one row for each of most people, the other rows, the true match of each of those or None)."""
    rows, truth = customers
    listed = {person: row for row, person in enumerate(truth.tolist()) if person % 4}
    queries = [row for row in range(len(rows)) if row not in listed.values()]
    wanted = [str(listed[truth[row]]) if truth[row] in listed else None for row in queries]
    return [rows[row] | {"id": row} for row in listed.values()], [rows[row] for row in queries], wanted


def editions(count, seed):
    """(items, queries). Only the word "upgrade" makes another product; the other added words say nothing."""
    rng = np.random.default_rng(seed)
    names = list(dict.fromkeys(generate(2 * count, 0, seed)[0]["address"].drop_null().to_pylist()))[:count]
    items = [{"id": f"{n}{kind}", "title": f"{name} {kind}"} for n, name in enumerate(names) for kind in ("", "upg")]
    fillers = ["complete retail package", "boxed windows software", "english language version"]
    return items, [{"id": f"q{item['id']}", "title": f"{item['title']} {rng.choice(fillers)}"} for item in items]


def test_a_bare_table_and_its_collection_give_the_true_clusters(customers, items):
    rows, truth = customers
    found = simsearch.dedupe(rows)
    assert cluster_f1(found.clusters, truth) > 0.95
    assert found.to_dicts() == items.dedupe().to_dicts()
    assert (found.clusters[found.clusters.astype(int)] == found.clusters).all()
    assert pickle.loads(pickle.dumps(found)).to_pandas()["name"].tolist() == [row["name"] for row in rows]


def test_a_clean_list_has_no_duplicates():
    assert (simsearch.dedupe(generate(300, duplicated=0)[0]).sizes > 1).sum() <= 4


def test_columns_that_differ_between_all_copies_are_not_held_against_them(customers):
    rows, truth = customers
    rng = np.random.default_rng(0)
    noisy = [row | {"entered": str(np.datetime64("1990-01-01") + rng.integers(9000))} for row in rows]
    assert cluster_f1(simsearch.dedupe(noisy).clusters, truth) > 0.95


def test_copies_are_one_cluster_however_many_and_nearly_empty_rows_are_not(customers):
    rows = customers[0][:50] + customers[0][:1] * 500 + [{"city": customers[0][0]["city"]}] * 2
    found = simsearch.dedupe(rows)
    assert len(set(found.clusters[[0, *range(50, 550)]])) == 1
    assert found.sizes[-2:].tolist() == [1, 1]


@pytest.mark.parametrize(("width", "noise"), [(2, 0.0001), (8, 0.01), (64, 0.05)])
def test_rows_of_numbers_are_duplicates_only_when_far_closer_than_neighbours(width, noise):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, width))
    found = simsearch.dedupe(np.vstack([points, points[:20] + rng.normal(0, noise, (20, width))]))
    assert cluster_f1(found.clusters, [*range(200), *range(20)]) > 0.85


def test_one_item_and_none(customers):
    items = Collection.build(customers[0][:30], learner="none")
    items.remove(range(1, 30))
    assert items.dedupe().to_dicts() == [{"id": "0", "cluster": "0", "probability": 1.0}]
    assert items.match(customers[0][:1]).ids.tolist() == ["0"]
    assert len(items.suggest()) == 0
    items.remove(0)
    assert items.dedupe().rows() == items.suggest().rows() == []
    assert items.match(customers[0][:1]).ids.tolist() == [None]


@pytest.mark.filterwarnings("ignore:.*equal features")
def test_judged_pairs_are_respected_at_once_and_after_a_retrain(customers, items):
    rows, truth = customers
    (copy,) = items.add(rows[7])
    stranger = int(np.flatnonzero(truth != truth[0])[0])
    pairs = [("7", copy, False), ("0", str(stranger), True)]
    items.feedback(pairs)
    for _ in range(2):
        assert items.compare([(b, a) for a, b, _ in pairs]).probabilities.tolist() == [0, 1]
        clusters = items.dedupe().clusters
        assert clusters[7] != clusters[-1]
        assert clusters[0] == clusters[stranger]
        items.retrain(force=True)


def test_contradicting_verdicts_are_said(items):
    items.feedback([(0, 1, True), (1, 2, True), (0, 2, False)])
    with pytest.warns(SimsearchWarning, match="kept apart"):
        clusters = items.dedupe().clusters
    assert clusters[0] != clusters[2]


def with_namesakes():
    """Names and cities, where one name in four has a namesake in another city."""
    table, truth = generate(400)
    rows = table.select(["name", "city"]).to_pylist()
    namesakes = [row | {"city": f"Port {row['name'][:5]}"} for row in rows[::4] if row["city"] and row["name"]]
    return rows + namesakes, np.append(truth, -1 - np.arange(len(namesakes)))


def test_rounds_of_suggestions_only_help():
    rows, truth = with_namesakes()
    items = Collection.build(rows, learner="none")
    scores = [cluster_f1(items.dedupe().clusters, truth)]
    asked = set()
    for _ in range(3):
        pairs = [(int(line["id_a"]), int(line["id_b"])) for line in items.suggest(10).to_dicts()]
        asked |= set(map(frozenset, pairs))
        items.feedback([(a, b, truth[a] == truth[b]) for a, b in pairs])
        items.retrain()
        scores.append(cluster_f1(items.dedupe().clusters, truth))
    assert len(asked) == 30
    assert min(scores) >= scores[0] - 0.005
    assert scores[-1] > scores[0] + 0.01


@pytest.mark.parametrize("count", [3, 60, 120])
def test_matches_alone_do_not_make_every_neighbour_a_match(customers, count):
    rows, truth = customers
    items = Collection.build(rows, pairs=matches_in(truth)[:count], learner="none")
    assert cluster_f1(items.dedupe().clusters, truth) > 0.95


def test_a_label_that_names_each_thing_teaches_the_scorer():
    table, truth = with_namesakes()
    untaught = cluster_f1(simsearch.dedupe(table).clusters, truth)
    labels = [int(person) if person % 2 else None for person in truth]
    assert cluster_f1(Collection.build(table, label=labels, learner="none").dedupe().clusters, truth) > untaught + 0.01


def test_match_finds_the_match_or_says_none(catalogues):
    listed, queries, wanted = catalogues
    items = Collection.build(listed, learner="none")
    found = items.match(queries, explain=True)
    assert np.mean(found.ids == np.array(wanted)) > 0.93
    assert found.probabilities == pytest.approx([expit(sum(terms.values())) for terms in found.explanations], abs=1e-4)
    found = items.match(queries[:10])
    pairs = list(zip(found.queries, found.candidates, strict=True))
    assert items.compare(pairs, queries=queries).probabilities == pytest.approx(found.probabilities, abs=1e-4)


def test_a_second_table_may_have_fewer_columns_and_an_empty_item_matches_nothing(catalogues):
    listed = catalogues[0]
    items = Collection.build([*listed, {"id": "empty"}], learner="none")
    queries = [{"name": listed[0]["name"]}, {"name": "Nobody Known"}]
    assert items.match(queries, min_probability=0.05).ids.tolist() == [str(listed[0]["id"]), None]
    assert items.compare([(0, listed[0]["id"]), (0, "empty")], queries=queries).similar.tolist() == [True, False]
    assert len(items.suggest(2, queries=queries)) == 2


@pytest.mark.parametrize("surprise", [True, False])
def test_one_surprising_verdict_does_not_spoil_rows_with_few_cells(catalogues, surprise):
    listed = catalogues[0]
    items = Collection.build([*listed, listed[-1] | {"id": "copy", "phone": None}], learner="none")
    items.feedback([(listed[-1]["id"], listed[-2]["id"] if surprise else "copy", surprise)])
    found = items.match([{"name": row["name"]} for row in listed[:40]])
    assert np.mean(found.ids == [str(row["id"]) for row in listed[:40]]) > 0.9


def test_match_respects_verdicts_and_one_to_one(catalogues):
    listed = catalogues[0]
    items = Collection.build(listed, learner="none")
    ids = [str(row["id"]) for row in listed]
    queries = [listed[0] | {"id": "exact"}, listed[0] | {"id": "moved", "address": "1 Other Mode"}]
    assert items.match(queries).ids.tolist() == [ids[0], ids[0]]
    assert items.match(queries, one_to_one=True).ids.tolist() == [ids[0], None]
    items.feedback([("exact", ids[0], False), ("moved", ids[5], True)], queries=queries)
    renamed = [row | {"id": name} for row, name in zip(queries, "xy", strict=True)]
    assert items.match(renamed).ids.tolist() == [None, ids[5]]


def test_known_matches_teach_which_words_matter_and_that_a_match_may_be_absent():
    listed, queries = editions(150, 0)
    absent = {row["id"] for row in listed[200::3]}
    pairs = [(row["id"], row["id"][1:]) for row in queries[:200]]
    items = Collection.build([row for row in listed if row["id"] not in absent], learner="none")
    wanted = np.array([None if row["id"][1:] in absent else row["id"][1:] for row in queries[200:]])
    before = np.mean(items.match(queries[200:]).ids == wanted)
    items.feedback(pairs, queries=queries)
    items.retrain()
    found = items.match(queries[200:])
    assert np.mean(found.ids == wanted) > max(0.9, before)
    assert items.match(queries[200:201]).probabilities == pytest.approx(found.probabilities[:1], abs=1e-4)


@pytest.mark.slow
def test_a_named_similarity_joins_the_comparison_and_is_stored(customers, tmp_path):
    rows, truth = customers
    pairs = matches_in(truth)[:20]
    compare = {"name": "edit", "address": "jaccard", "city": "cosine"}
    built = Collection.build(rows, learner="none", compare=compare, path=tmp_path / "items").compare(pairs)
    assert built.similar.mean() >= 0.9
    assert (built.probabilities != Collection.build(rows, learner="none").compare(pairs).probabilities).any()
    assert Collection.open(tmp_path / "items").compare(pairs).to_dicts() == built.to_dicts()
    with pytest.raises(SimsearchError, match="Did you mean 'name'"):
        Collection.build(rows, compare={"nmae": "edit"})


def test_a_stored_scorer_needs_no_training_library(customers, tmp_path):
    rows, truth = customers
    Collection.build(rows, pairs=matches_in(truth)[:20], learner="none", path=tmp_path / "items")
    code = (
        "import sys, simsearch; simsearch.Collection.open(sys.argv[1]).compare([(0, 1)]);"
        "assert not {'scipy.optimize', 'sklearn', 'lightgbm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "items"], check=True)


def test_shards_give_the_true_clusters(customers, tmp_path):
    rows, truth = customers
    items = Collection.build(rows, learner="none", shards=3, path=tmp_path / "items")
    assert cluster_f1(items.dedupe().clusters, truth) > 0.95


@pytest.mark.parametrize("taught_by", ["label", "pairs"])
def test_among_classes_similar_means_the_same_class(taught_by):
    rows, labels = load_wine(return_X_y=True)
    first, second = np.random.default_rng(0).integers(len(rows), size=(2, 900))
    pairs = list(zip(first, second, labels[first] == labels[second], strict=True))
    items = Collection.build(
        rows, learner="mahalanobis", **{taught_by: {"label": labels, "pairs": pairs[:500]}[taught_by]}
    )
    found = items.compare(pairs[500:], explain=taught_by == "label")
    assert f1_score([pair[2] for pair in pairs[500:]], found.similar) > 0.8
    assert np.mean(found.similar == (found.scores > found.threshold)) > 0.99


def test_figures_are_scikit_learn_s(customers, items):
    truth = customers[1]
    pairs = [*matches_in(truth), *((a, a + 1) for a in range(100))]
    labels = np.random.default_rng(0).random(len(pairs)) < 0.7
    given = [(*pair, label) for pair, label in zip(pairs, labels, strict=True)]
    report = items.evaluate(pairs=given)
    for point in (report["learned"] | {"probability": 0.5}, report["curve"][-1]):
        called = items.compare(pairs, min_probability=point["probability"]).similar
        expected = precision_recall_fscore_support(labels, called, average="binary")[:3]
        assert (point["precision"], point["recall"], point["f1"]) == pytest.approx(expected)


@pytest.mark.parametrize("least", [0, 1.5, float("nan"), "high"])
def test_a_bad_probability_is_refused(items, least):
    with pytest.raises(SimsearchError, match="above 0 and at most 1"):
        items.dedupe(min_probability=least)


def test_one_command_prints_the_table_with_its_clusters(cli, tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("name,zip\n=Ada Byron,02134\n=ada byron,02134\nTom Reed,10001\nIvy Cole,60601\n")
    rows = list(csv.DictReader(io.StringIO(cli("dedupe", path, "--csv").out)))
    assert [row["cluster"] for row in rows] == ["0", "0", "2", "3"]
    assert (rows[0]["name"], rows[0]["zip"]) == ("'=Ada Byron", "02134")
    assert "3 distinct" in cli("dedupe", path, "--explain").out


class Interrupted(io.StringIO):
    """Some answers, and then Ctrl+C."""

    def __next__(self):
        if line := self.readline():
            return line
        raise KeyboardInterrupt


def test_review_stores_each_verdict_at_once_and_can_undo(cli, customers, tmp_path, monkeypatch):
    items = Collection.build(customers[0], learner="none", path=tmp_path / "items")
    asked = [(line["id_a"], line["id_b"]) for line in items.suggest().to_dicts()]
    monkeypatch.setattr("sys.stdin", Interrupted("u\ny\n?\ns\ny\nu\nn\ny\nu\n"))
    run = cli("review", items.path)
    assert run.status == 0
    assert "≠" in run.out
    assert len(items.judgements()) == 2
    assert items.compare([asked[0], asked[2]]).probabilities.tolist() == [1, 0]


@pytest.mark.slow
def test_abt_buy_with_half_of_the_test_matches_absent(data_folder):
    def read(name):
        with (data_folder / "abt-buy" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    truth = {pair["id_a"]: pair["id_b"] for pair in read("test-pairs")}
    absent = set(list(truth.values())[::2])
    listed = [row for row in read("items") if row["id"] not in absent]
    items = Collection.build(listed, pairs=read("train-pairs"), queries=read("queries"), learner="none")
    lines = items.match([row for row in read("queries") if row["id"] in truth]).to_dicts()
    called = [line["id"] == truth[line["query"]] for line in lines if line["id"] is not None]
    assert 2 * sum(called) / (len(called) + len(truth) - len(absent)) >= 0.8


def test_a_table_of_numbers_is_read_only_once():
    rows = np.random.default_rng(0).normal(size=(40, 5)).tolist()
    found = simsearch.dedupe(iter([*rows, rows[3]]))
    assert np.flatnonzero(found.sizes > 1).tolist() == [3, 40]
