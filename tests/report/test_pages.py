import base64
import sys
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import simsearch
from simsearch import Collection, SimsearchError
from simsearch.report import labels as label_sections
from simsearch.report import write_evaluation


class Page(HTMLParser):
    """A page's elements, its text, and the cells of its tables by id."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.text, self.tables, self._cell = [], "", {}, None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "table":
            self._rows = self.tables[dict(attributes)["id"]] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._cell = ""

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self._rows[-1].append(self._cell.strip())
            self._cell = None

    def handle_data(self, data):
        self.text += data
        if self._cell is not None:
            self._cell += data

    @property
    def figures(self):
        """Each image, parsed. Anything else that the page would load or run fails the test."""
        assert not {tag for tag, _ in self.elements} & {"script", "link", "iframe", "a"}
        sources = [attributes["src"].partition(",") for _, attributes in self.elements if "src" in attributes]
        assert all(kind == "data:image/svg+xml;base64" for kind, _, _ in sources)
        return [ElementTree.fromstring(base64.b64decode(data)) for _, _, data in sources]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture(scope="module")
def items(planted):
    rows, labels = planted(200, width=14)
    return Collection.build(rows, label=labels, learner="neighbors", settings={"steps": 50})


def test_the_page_agrees_with_classify(items, planted, out):
    queries, truth = planted(120, width=14, seed=1)
    figures = items.evaluate(queries, label=truth, html=out)
    page, answers = Page(out), items.classify(queries)
    wrong = np.flatnonzero(answers.labels != truth)
    assert len(page.figures) == 4
    plain, learned = figures["baseline"]["accuracy"], 1 - len(wrong) / 120
    assert page.tables["measures"][1][:3] == ["accuracy", f"{plain:.3f}", f"{learned:.3f}"]
    shown = Counter({(int(row[0]), int(row[1])): int(row[3]) for row in page.tables["confusions"][1:]})
    assert shown == Counter(zip(truth[wrong], answers.labels[wrong], strict=True))
    assert {row[0] for row in page.tables["weights"][1:3]} == set(list(items.info()["columns"])[:2])
    worst = wrong[answers.confidence[wrong].argmax()]
    _, (heading,), _, *hits = page.tables["errors"]
    assert heading.startswith(f"{truth[worst]} taken for {answers.labels[worst]}")
    assert heading.endswith(f"{answers.confidence[worst]:.1%}")
    assert [hit[1] for hit in hits[:3]] == answers.neighbors[worst, :3].tolist()


def test_the_map_parts_the_classes_after_learning(items, planted, out, monkeypatch):
    drawn = []
    monkeypatch.setattr(label_sections, "scatter", lambda points, colors, wrong: drawn.append((points, colors)))
    queries, truth = planted(120, width=14, seed=1)
    items.evaluate(queries, label=truth, html=out)
    before, after = (KNeighborsClassifier().fit(*each).score(*each) for each in drawn)
    assert after > max(before, 0.85)


def test_held_out_rows_come_with_their_caveat(items, cli, tmp_path, out):
    items.save(tmp_path / "items")
    (figures,) = cli("evaluate", tmp_path / "items", "--html", out, "--json").lines
    assert f"on {figures['queries']} queries" in Page(out).text
    assert "the vote was tuned on them" in Page(out).text


def test_stored_text_stays_text(out):
    labels, column, id = ["<script>a()</script>", r"$\frac{$ 返金 {{ 7*7 }}"], "<img src=x>", '"><iframe>'
    rows = [{column: f"</td><a href=x>{'ab'[i % 2] * 5} &amp; {i}", "n": i % 2} for i in range(12)]
    items = Collection.build(rows, label=labels * 6, ids=[f"{id}{i}" for i in range(12)], learner="none")
    items.evaluate([row | {"n": row["n"] + 0.1} for row in rows], label=labels[::-1] * 6, html=out)
    page = Page(out)
    assert len(page.figures) == 4
    assert all(text in page.text for text in [*labels, column, id, "</td><a href=x>", "&amp;"])


def test_many_classes_make_a_page_of_bounded_size(planted, out):
    (rows, labels), (queries, truth) = planted(600, 3, classes=150), planted(400, 3, classes=150, seed=1)
    Collection.build(rows, label=labels, learner="none").evaluate(queries, label=truth, html=out)
    page = Page(out)
    assert f"10 most confused of {len(set(truth))} classes" in page.text
    assert max(map(len, page.tables.values())) < 60


@pytest.mark.parametrize(
    ("queries", "truth", "figures"),
    [
        ([[0.0, 0.1]], ["a"], 2),  # too few for a map, and no errors
        ([[0.0, 0.1]] * 6, ["new"] * 6, 4),  # all the same, and of a class that no item has
        ([[0.0, 0.1 * i] for i in range(6)], [["a", "b"], ["b"]] * 3, 4),
    ],
)
def test_degenerate_queries(queries, truth, figures, out):
    items = Collection.build(np.array([[0.0, 0.0], [5.0, 5.0]]), label=["a", "b"], learner="none")
    found = items.evaluate(queries, label=truth, html=out)
    assert len(Page(out).figures) == figures
    assert ("errors" in Page(out).tables) == (found["learned"]["accuracy"] < 1)


def test_pairs_get_a_smaller_page(items, planted, out):
    labels = planted(200, width=14)[1]
    pairs = [{"id_a": i, "id_b": i + 1, "label": int(labels[i] == labels[i + 1])} for i in range(60)]
    figures = items.evaluate(pairs=pairs, html=out)
    page = Page(out)
    assert set(page.tables) == {"measures", "weights"}
    assert {row[0]: row[2] for row in page.tables["measures"][1:]} == {
        name: f"{value:.3f}" for name, value in figures["learned"].items()
    }


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_goodness_plots_its_curves(task, planted, cli, tmp_path, out):
    data = tmp_path / "rows.csv"
    np.savetxt(data, np.column_stack(planted(60, 2)), delimiter=",", header="a,b,label", comments="")
    asked = ["--similarity", "rbf", "--similarity", "dot", "--task", task]
    reports = cli("goodness", data, "--label", "label", *asked, "--html", out, "--json").lines
    page = Page(out)
    assert len(page.figures) == 2
    assert [row[:2] for row in page.tables["similarities"][1:]] == [
        [report["similarity"], f"{report['error']:.4g}"] for report in reports
    ]


@pytest.mark.parametrize("name", ["test.csv", "absent/report.html", "."])
def test_a_report_replaces_nothing_but_a_page(items, planted, name, tmp_path):
    (tmp_path / "test.csv").write_text("kept")
    rows, labels = planted(30)
    with pytest.raises(SimsearchError, match=r"no report replaces|no folder"):
        items.evaluate(html=tmp_path / name)
    with pytest.raises(SimsearchError, match=r"no report replaces|no folder"):
        simsearch.goodness(rows, label=labels, similarities="rbf", html=tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_failed_write_keeps_the_old_page(items, out, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    out.write_text("old")
    monkeypatch.setattr(type(out), "replace", full)
    with pytest.raises(SimsearchError, match="No space left"):
        items.evaluate(pairs=[{"id_a": 0, "id_b": 1}], html=out)
    assert [path.read_text() for path in out.parent.iterdir()] == ["old"]


def test_a_missing_extra_is_named(items, out, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(SimsearchError, match=r"\.\[report\]"):
        items.evaluate(html=out)


def test_the_page_opens_with_its_names_and_a_verdict_that_the_margins_allow(items, planted, tmp_path, out):
    items.save(tmp_path / "shapes")
    queries, truth = planted(120, width=14, seed=1)
    figures = Collection.open(tmp_path / "shapes").evaluate(queries, label=truth, html=out)
    page = Page(out)
    assert "shapes, evaluated on 120 queries" in page.text
    assert "Learning clearly helps" in page.text
    clear = [
        name
        for name, margin in figures["margins"].items()
        if figures["learned"][name] - figures["baseline"][name] > margin
    ]
    assert sum("number good" in attributes.get("class", "") for _, attributes in page.elements) == len(clear) > 0
    assert "0" not in [row[3] for row in page.tables["confusions"]]


@pytest.mark.parametrize(("plain", "learned", "words"), [(0.9, 0.899, "no clear difference"), (0.9, 0.8, "does harm")])
def test_a_change_within_its_margin_is_no_verdict(items, out, plain, learned, words):
    report = {"pairs": 50, "learned": {"auc": learned}, "baseline": {"auc": plain}, "margins": {"auc": 0.02}}
    write_evaluation(report | {"index_recall": 1.0}, items.info(), out, source="pairs.csv")
    assert words in Page(out).text and "pairs.csv" in Page(out).text
    assert ('class="number bad"' in out.read_text()) == (words == "does harm")


def test_quantities_and_tags_have_their_own_sections(planted, out):
    rows, _ = planted(150, width=3)
    prices = Collection.build(rows, label=1000 * rows[:, 0], task="regress", learner="none")
    figures = prices.evaluate(html=out)
    page = Page(out)
    assert len(page.figures) == 2
    assert f"{figures['learned']['interval_coverage']:.1%} of them do" in page.text

    tags = [[name for name, value in zip("xyz", row, strict=True) if value > 0] or ["none"] for row in rows]
    figures = Collection.build(rows, label=tags, learner="none").evaluate(html=out)
    shown = {row[0]: row[2] for row in Page(out).tables["weakest"][1:]}
    assert shown == {tag: f"{f1:.3f}" for tag, f1 in figures["learned"]["tag_f1"].items()}
