"""The jobs that quality.py measures. Each takes a `Data` and the options of the build, and returns its figures."""

import importlib.util
import random
from collections import defaultdict

import numpy as np
from real_data import Skipped, column, pair_f1, unlabelled
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import shuffle

import simsearch

K = 10
_ANSWERS_A_ROUND = 10
_QUICK_EVENTS = 30_000  # baskets and judged pairs are far cheaper than labelled rows
_QUICK_PAIRS = 3000


def precision(found, truth):
    """The share of the labels found, one or several for each query, that are the query's own."""
    found = np.asarray(found).astype(str).reshape(len(truth), -1)
    return (found == np.asarray(truth).astype(str)[:, None]).mean()


def ndcg(found, gains):
    """NDCG@K of one ranking, where `gains` maps each relevant item to its gain."""
    ranked = [gains.get(item, 0) for item in found[:K]]
    padding = [0] * (K - len(ranked))
    missed = [gain for item, gain in gains.items() if item not in found[:K]]
    in_order = ranked + padding + missed
    return metrics.ndcg_score([in_order], [-np.arange(len(in_order))], k=K)


def calibration_error(answers, truth):
    """Expected calibration error, over ten bins of equal width."""
    gaps = answers.confidence - (answers.labels.astype(str) == truth)
    bins = (answers.confidence * 10).astype(int).clip(max=9)
    return np.abs(np.bincount(bins, gaps)).sum() / len(gaps)


def log_loss(answers, truth):
    """A class that training never saw has no probability to judge, so its rows are left out."""
    names, codes = np.unique(truth, return_inverse=True)
    as_stored = type(answers.labels.tolist()[0])
    table = answers.probabilities_of([as_stored(name) for name in names])
    probabilities = table[np.arange(len(codes)), codes]
    return -np.log(probabilities[probabilities > 0]).mean()


def _build(data, items, **options):
    return simsearch.Collection.build(items, seed=data.seed, **options)


def _learn(data, rows, **options):
    return _build(data, data.write("train", rows), label="label", **options)


def _queries(data, rows):
    return data.write("queries", unlabelled(rows))


def _numbers(rows):
    return np.array(column(rows, "label"), float)


def _coverage(estimates, truth):
    return np.mean((estimates.low <= truth) & (truth <= estimates.high))


# Labelled rows


def classes(data, train="train", **options):
    train, test = data.parts(train)
    return _class_figures(_learn(data, train, **options), _queries(data, test), column(test, "label"))


def _class_figures(items, queries, truth):
    answers = items.classify(queries)
    return {
        "accuracy": precision(answers.labels, truth),
        "p@10": precision(items.search(queries, K).labels, truth),
        "calibration error": calibration_error(answers, truth),
        "log loss": log_loss(answers, truth),
    }


def own_report(data, **options):
    """What `build` prints of the rows that it held out."""
    report = _learn(data, data.parts()[0], **options).evaluate()
    return {"plain p@10": report["baseline"]["precision@10"], "p@10": report["learned"]["precision@10"]}


def _some_classes(data, rows, share):
    names = sorted(set(column(rows, "label")))
    return set(random.Random(data.seed).sample(names, round(share * len(names))))


def _by_class(rows, chosen):
    """(rows of the other classes, rows of the chosen ones)."""
    return [row for row in rows if row["label"] not in chosen], [row for row in rows if row["label"] in chosen]


def new_classes(data, **options):
    """Three classes in ten are added after the build, and only those are searched for."""
    train, test = data.parts()
    late = _some_classes(data, train, 0.3)
    first, added = _by_class(train, late)
    items = _learn(data, first, **options)
    items.add(data.write("added", added))
    asked = _by_class(test, late)[1]
    return {"p@10": precision(items.search(_queries(data, asked), K).labels, column(asked, "label"))}


def coarse_labels(data, groups, **options):
    """The build is told only a random grouping of the classes, and its neighbours are judged by the classes."""
    train, test = data.parts()
    truth = np.array(column(train, "label"))
    names = sorted(set(truth))
    random.Random(data.seed).shuffle(names)
    group_of = {name: place % groups for place, name in enumerate(names)}
    items = _learn(data, [row | {"label": group_of[row["label"]]} for row in train], **options)
    positions = items.search(_queries(data, test), K).ids.astype(int)
    return {"p@10": precision(truth[positions], column(test, "label"))}


def abstention(data, **options):
    """A quick split has no out-of-scope queries, so a fifth of its classes are withheld to stand for them."""
    train, test = data.parts()
    if data.quick:
        withheld = _some_classes(data, train, 0.2)
        train = _by_class(train, withheld)[0]
        test, strangers = _by_class(test, withheld)
    else:
        strangers = data.read("oos-test")
    items = _learn(data, train, **options)

    def turned_away(rows):
        return np.mean([label is None for label in items.classify(_queries(data, rows), abstain=0.05).labels])

    return {"known rejected": turned_away(test), "unknown caught": turned_away(strangers)}


def tags(data, **options):
    train, test = data.parts()
    found = [given or [] for given in _learn(data, train, **options).classify(_queries(data, test)).labels]
    truth = [label.split("|") for label in column(test, "label")]
    coding = MultiLabelBinarizer().fit(found + truth)
    return {"f1": metrics.f1_score(coding.transform(truth), coding.transform(found), average="micro")}


def quantity(data, **options):
    train, test = data.parts()
    estimates = _learn(data, train, task="regress", **options).predict(_queries(data, test))
    return {
        "rmse": metrics.root_mean_squared_error(_numbers(test), estimates.predictions),
        "coverage": _coverage(estimates, _numbers(test)),
    }


def empty_column(data, task, **options):
    """Each column in turn is left empty in the queries, and the worst result is given."""
    train, test = data.parts()
    test = shuffle(test, random_state=0)[: 300 if data.quick else 5200]
    items = _learn(data, train, task=task, **options)
    files = (_queries(data, [row | {name: ""} for row in test]) for name in test[0] if name != "label")
    if task == "regress":
        coverages = [_coverage(items.predict(file), _numbers(test)) for file in files]
        return {"least coverage": min(coverages), "most coverage": max(coverages)}
    return {"calibration error": max(calibration_error(items.classify(file), column(test, "label")) for file in files)}


def audit(data, **options):
    """One label in twenty is changed. The share of them that are among as many most doubted rows."""
    rng = random.Random(data.seed)
    train = data.parts()[0]
    rows = rng.sample(train, min(len(train), 4000))
    names = sorted(set(column(rows, "label")))
    changed = rng.sample(range(len(rows)), len(rows) // 20)
    for place in changed:
        others = [name for name in names if name != rows[place]["label"]]
        rows[place] = rows[place] | {"label": rng.choice(others)}
    doubted = _learn(data, rows, **options).audit(len(changed)).ids.astype(int)
    return {"recall": np.isin(changed, doubted).mean()}


def pictures(data, **options):
    """Queries are given as bytes, since their paths name their classes."""
    if importlib.util.find_spec("simsearch_pictures") is None:
        raise Skipped("it needs the plugin in plugins/pictures")
    folder = data.folder / "train"
    if data.quick:
        files = sorted(folder.glob("*/*"))
        train, test = data.divide(files, files)
        folder = data.scratch / "train"
        for file in train:
            (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
            (folder / file.parent.name / file.name).write_bytes(file.read_bytes())
    else:
        test = sorted(data.folder.glob("test/*/*"))
    items = _build(data, folder, label="label", encoders={"image": "picture"}, **options)
    return _class_figures(items, [file.read_bytes() for file in test], [file.parent.name for file in test])


def predictor(data, task, **options):
    """`fit`, which needs no collection."""
    train, test = data.parts(by=options.get("group"))
    model = simsearch.fit(data.write("train", train), task=task, label="label", seed=data.seed, **options)
    predictions = model.predict(_queries(data, test))
    if task == "classify":
        return {"accuracy": precision(predictions, column(test, "label"))}
    if task == "regress":
        return {"rmse": metrics.root_mean_squared_error(_numbers(test), predictions)}
    if task == "ordinal":
        return {"mae": metrics.mean_absolute_error(_numbers(test), predictions.astype(float))}
    return {"ndcg@10": _ranking_ndcg(predictions, 2 ** _numbers(test) - 1, np.array(column(test, options["group"])))}


def _ranking_ndcg(scores, gains, groups):
    """Over the groups that have something relevant. Of equal scores, the worst comes first."""
    order = np.lexsort((gains, -scores))
    rankings = [order[groups[order] == group].tolist() for group in np.unique(groups[gains > 0])]
    return np.mean([ndcg(rows, {row: gains[row] for row in rows}) for rows in rankings])


# Matching


def _id_pairs(pairs):
    return {(pair["id_a"], pair["id_b"]) for pair in pairs}


def _with_ids(rows, ids):
    wanted = set(ids)
    return [row for row in rows if row["id"] in wanted]


def _taught(data, pairs, queries, **options):
    return _build(data, data.file("items"), pairs=data.write("pairs", pairs), queries=queries, **options)


def _answer_suggestions(items, rounds, is_match, queries=None):
    for _ in range(rounds):
        asked = items.suggest(_ANSWERS_A_ROUND, queries=queries)
        pairs = zip(asked.ids_a.tolist(), asked.ids_b.tolist(), strict=True)
        items.feedback([{"id_a": a, "id_b": b, "label": int(is_match(a, b))} for a, b in pairs], queries=queries)
        items.retrain()


def first_hit(data, **options):
    """Some queries' matches are taught, and the others' are searched for."""
    train, test = data.parts("train-pairs", "test-pairs", by="id_a")
    items = _taught(data, train, data.file("queries"), **options)
    match_of = dict(_id_pairs(test))
    asked = _with_ids(data.read("queries"), match_of)
    return {"hit@1": precision(items.search(_queries(data, asked), 1).ids, [match_of[row["id"]] for row in asked])}


def verdicts(data, **options):
    train, test = data.parts("train-pairs", "test-pairs", most=_QUICK_PAIRS)
    items = _taught(data, train, data.file("queries"), **options)
    compared = items.compare(data.write("asked", unlabelled(test)), queries=data.file("queries"))
    return {"f1": metrics.f1_score(_numbers(test) == 1, compared.similar)}


def dedupe(data, pairs=None, rounds=0, **options):
    """With no labels, with a file of `pairs`, or after some `rounds` of answers to `suggest`."""
    rows = data.read("records")
    rows = data.development(rows, column(rows, "label"))
    entity = {row["id"]: row["label"] for row in rows}
    if pairs:
        present = [pair for pair in data.read(pairs) if pair["id_a"] in entity and pair["id_b"] in entity]
        options["pairs"] = data.write("pairs", present)
    items = _build(data, data.write("records", unlabelled(rows)), **options)
    _answer_suggestions(items, rounds, lambda a, b: entity[a] == entity[b])
    found = items.dedupe()
    return {"f1": pair_f1(found.clusters, [entity[name] for name in found.ids])}


def link(data, rounds=0, **options):
    """Two tables are matched one to one, with no labels or after some `rounds` of answers to `suggest`."""
    left, right, truth = _tables_to_link(data)
    queries = data.write("queries", left)
    items = _build(data, data.write("items", right), **options)
    _answer_suggestions(items, rounds, lambda a, b: (a, b) in truth, queries)
    matches = items.match(queries, one_to_one=True)
    found = {pair for pair in zip(matches.queries, matches.ids, strict=True) if pair[1] is not None}
    either = list(found | truth)
    return {"f1": metrics.f1_score([pair in truth for pair in either], [pair in found for pair in either])}


def _tables_to_link(data):
    """(queries, items, true pairs). A query that a quick split leaves out takes its match with it."""
    queries = data.read("queries")
    items = data.read("items")
    if any(data.folder.glob("matches.*")):
        truth = _id_pairs(data.read("matches"))
        queries = data.development(queries, column(queries, "id"))
        kept = set(column(queries, "id"))
        gone = {item for query, item in truth if query not in kept}
        return queries, [row for row in items if row["id"] not in gone], {pair for pair in truth if pair[0] in kept}
    train, test = data.parts("train-pairs", "test-pairs")
    pairs = train if data.quick else train + test
    return _with_ids(queries, column(pairs, "id_a")), _with_ids(items, column(pairs, "id_b")), _id_pairs(pairs)


# Search


def own_name(data, **options):
    """An item's name, typed as a text, should find an item of that name first."""
    names = [name.strip() for name in column(data.read("items"), "name")[:1000]]
    hits = _build(data, data.file("items"), **options).search(names, 1)
    return {"hit@1": precision([fields[0]["name"].strip() for fields in hits.fields], names)}


def retrieval(data, judged=False, **options):
    """The grade is the gain. With `judged`, the training queries' judgements are learned from."""
    if any(data.folder.glob("train-pairs.*")):
        train, test = data.parts("train-pairs", "test-pairs", by="id_a")
    else:
        test = data.read("test-pairs")
    queries = data.read("queries")
    if judged:
        items = _taught(data, train, data.write("judged", _with_ids(queries, column(train, "id_a"))), **options)
    else:
        items = _build(data, data.file("items"), **options)
    grades = defaultdict(dict)
    for pair in test:
        grades[pair["id_a"]][pair["id_b"]] = float(pair["grade"])
    asked = _with_ids(queries, grades)
    hits = items.search(_queries(data, asked), K).ids
    return {"ndcg@10": np.mean([ndcg(list(ids), grades[row["id"]]) for row, ids in zip(asked, hits, strict=True)])}


def baskets(data, **options):
    """Are an item's hits the other items of a held-out basket that it is in?"""
    train, test = data.parts("train-events", "test-events", by="basket", most=_QUICK_EVENTS)
    contents = defaultdict(list)
    for event in test:
        contents[event["basket"]].append(event["id"])
    asked = [(item, basket) for basket in contents.values() if len(set(basket)) > 1 for item in basket]
    asked = random.Random(data.seed).sample(asked, min(len(asked), 3000))
    items = _build(data, data.file("items"), events=train, by="basket", **options)
    hits = items.similar_to([item for item, _ in asked], K).ids
    gains = [dict.fromkeys(set(basket) - {item}, 1) for item, basket in asked]
    return {"ndcg@10": np.mean([ndcg(list(ids), own) for ids, own in zip(hits, gains, strict=True)])}
