"""The screens Find and Browse."""

import numpy as np
import pytest
from playwright.sync_api import expect

from simsearch import Collection, create_app
from simsearch.errors import warn

PHONE = {"width": 380, "height": 700}
HITS = ".hits tbody:not(.query) a.id"
pytestmark = pytest.mark.slow


def expect_hits(page, hits):
    expect(page.locator(HITS)).to_have_text(hits.ids[0].tolist())


def column(page, name, within="tbody:not(.query)"):
    return page.locator(f"{within} td[data-name='{name}']")


def test_a_search_is_in_the_address_and_may_give_few_fields(visit, rows):
    items = Collection.build(rows, columns=list("abcd"))
    page = visit(create_app(items))
    page.get_by_label("a", exact=True).fill("0.5")
    page.press("Search")
    first = items.search([{"a": 0.5}])
    expect_hits(page, first)
    expect(page.get_by_role("button", name="Similar")).to_have_count(0)  # the server is read-only
    expect(page.get_by_role("link", name="Teach")).to_have_count(0)

    page.locator(HITS).first.click()
    neighbours = items.similar_to(first.ids[0, 0])
    expect_hits(page, neighbours)
    sent_on = page.context.new_page()
    sent_on.goto(page.url)
    expect_hits(sent_on, neighbours)
    page.go_back()
    expect_hits(page, first)
    expect(page.get_by_label("a", exact=True)).to_have_value("0.5")


def test_filters_narrow_an_items_search_and_its_vote(visit, items, rows):
    page = visit(create_app(items))
    page.start_from("n/3")
    own = rows[3]["kind"]
    expect(page.locator(".verdict")).to_have_text(f"Probably {own}")
    expect(page.locator(".own .tag")).to_have_text(own)

    page.add_filter("kind", "is not", own)
    page.add_filter("c", "is below", "1")
    page.press("Search")
    [vote] = items.classify(ids=["n/3"], where={"kind": {"!=": own}, "c": {"<": 1}}).to_dicts()
    expect(page.locator(".verdict .tag")).to_have_text(vote["label"])
    expect(page.locator(".chances span:nth-child(3n+1)")).to_have_text(list(vote["probabilities"]))


def test_the_items_under_an_answer_are_those_that_voted(visit, items):
    items.add([{"id": f"new/{n}", "a": 0.5, "b": 0.1 + n / 1000, "c": 9, "d": 9} for n in range(10)])  # with no label
    page = visit(create_app(items))
    page.get_by_label("a", exact=True).fill("0.5")
    page.get_by_label("b", exact=True).fill("0.1")
    page.press("Search")
    [vote] = items.classify([{"a": 0.5, "b": 0.1, "c": None, "d": None}]).to_dicts(explain=True)
    voters = [id for id, weight in zip(vote["neighbors"], vote["weights"], strict=True) if weight]
    expect(page.locator(".voters a.id")).to_have_text(voters)
    expect(page.locator(".verdict .tag")).to_have_text(vote["label"])
    expect(page.locator(".others a.id").first).to_have_text("new/0")


def test_hits_line_up_under_the_query_and_sort_and_a_far_query_is_warned_of(visit):
    rng = np.random.default_rng(0)
    rows = [{"income": x, "year": 1990 + n % 30, "price": 50_000 * x} for n, x in enumerate(rng.uniform(1, 9, 200))]
    items = Collection.build(rows, label="price", task="regress", learner="none")
    page = visit(create_app(items))
    page.get_by_label("year").fill("2001")
    page.get_by_label("income").fill("4.5")
    page.press("Search")
    estimate = items.predict([{"income": 4.5, "year": 2001}]).predictions[0]
    expect(page.locator(".estimate")).to_have_text(f"{round(estimate, -2):,.0f}")
    expect(column(page, "year", ".query")).to_have_text("2001")
    expect(page.locator("#warnings")).to_be_empty()

    prices = column(page, "price", ".voters").all_inner_texts()
    assert all(len(price.split(",")) == 2 for price in prices)
    rising = sorted(prices, key=lambda price: float(price.replace(",", "")))
    page.press("price")
    expect(column(page, "price", ".voters")).to_have_text(rising)
    page.keyboard.press("Enter")
    page.reload()
    expect(column(page, "price", ".voters")).to_have_text(rising[::-1])

    page.get_by_label("income").fill("45000")
    page.press("Search")
    expect(page.locator("#warnings")).to_contain_text("do not trust its estimate")
    expect(page.locator("#warnings")).to_be_in_viewport()


def test_categories_are_picked_counted_and_shown_once_each(visit):
    rows = [{"brand": "ABC"[n % 3], "size": n, "uses": ["in", "out"][: n % 2 + 1]} for n in range(30)]
    items = Collection.build(rows, types={"brand": "category", "uses": "tokens"})
    page = visit(create_app(items))
    page.get_by_label("brand", exact=True).select_option(label="B")
    page.get_by_label("uses", exact=True).select_option(label="out")
    page.get_by_label("size").fill("7")
    page.press("Search")
    query = {"brand": "B", "size": 7, "uses": ["out"]}
    expect_hits(page, items.search([query]))
    page.press("out 15")
    expect(page.button("A 5")).to_be_visible()
    page.get_by_label("Only one for each").select_option("brand")
    page.press("Search")
    expect_hits(page, items.search([query], where={"uses": "out"}, distinct="brand"))


def test_a_passage_comes_with_its_place(visit):
    filler = "Nothing of note happens in this paragraph, which goes on for a while. " * 20
    manual = (
        f"# Pumps\n\n{filler}\n\n## Bleeding\n\n🔧 Open the valve until the hissing stops.\n\n## Care\n\n{filler * 3}"
    )
    items = Collection.build([manual, filler * 4, filler * 5], types={"*": "text"})
    [hit] = items.search(["hissing valve"], k=1).to_dicts()[0]["hits"]
    page = visit(create_app(items))
    page.locator("textarea").fill("hissing valve")
    page.press("Search")
    expect(page.locator(".place").first).to_contain_text(f"line {hit['line']}")
    expect(page.locator("blockquote").first.locator("mark")).to_have_text(["valve", "hissing"])
    page.get_by_label("List passages").check()
    page.press("Search")
    expect_hits(page, items.search(["hissing valve"], passages=True))


def test_an_empty_item_has_no_hits(visit):
    rows = [{"x": number, "y": number % 3, "price": number + 0.5} for number in range(30)]
    items = Collection.build([*rows, {"price": 3.25}], label="price", task="regress", learner="none")
    page = visit(create_app(items))
    page.evaluate("import('./address.js').then(({ go }) => go('find', { id: '30' }))")
    expect(page.locator("section")).to_contain_text("nothing to go by")


def test_a_doubtful_vote_says_so(visit):
    rng = np.random.default_rng(0)
    items = Collection.build(rng.normal(size=(200, 2)), label=rng.integers(12, size=200), learner="none")
    page = visit(create_app(items))
    page.start_from("0")
    expect(page.locator(".verdict")).to_contain_text("Not sure")


def test_the_page_asks_once_for_the_token_and_shows_warnings(visit, items, monkeypatch):
    page = visit(create_app(items, token="secret"))
    for token, message in [("wrong", "needs the server's token"), ("secret", "not this server's token")]:
        expect(page.get_by_role("alert")).to_contain_text(message)
        page.get_by_label("Token").fill(token)
        page.press("Use token")
    page.start_from("n/1")
    page.reload()
    expect(page.locator("section h2")).to_have_text("Most like n/1")
    expect(page.locator("#warnings")).to_be_empty()

    search = items.search
    monkeypatch.setattr(items, "search", lambda *given, **more: warn("<b>Far</b> out") or search(*given, **more))
    page.evaluate("import('./address.js').then(({ go }) => go('find', { row: { a: 1 } }))")
    expect(page.locator("section h2")).to_have_text("Most like your search")
    expect(page.locator("#warnings p")).to_have_text(["<b>Far</b> out"])
    page.open_screen("Model")
    expect(page.locator("#warnings")).to_be_empty()


def test_results_and_errors_come_into_view_with_the_focus(visit, items):
    items.add([{"id": "..", "a": 0, "b": 0, "c": 0, "d": 0}])
    page = visit(create_app(items))
    page.set_viewport_size(PHONE)
    page.start_from("..")
    expect(page.locator("section h2")).to_be_focused()
    for name in "abcd":  # no field is hidden, or off to the side
        expect(column(page, name, ".query")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    page.locator("#skip").focus()
    page.keyboard.press("Enter")
    expect(page.locator("section h2")).to_be_focused()

    page.get_by_label("Item id").fill("absent")
    page.press("Go")
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("There is no item with the id “absent”")
    expect(alert).to_be_focused()
    expect(alert).to_be_in_viewport()

    page.route("**/info", lambda route: route.abort())  # as if the server had stopped
    page.follow("Browse")
    expect(alert).to_contain_text("The server does not answer")


def test_browsing_pages_through_the_filtered_items(visit, items, rows):
    page = visit(create_app(items))
    page.open_screen("Browse")
    page.add_filter("kind", "is", "x")
    page.press("Show")
    wanted = [row["id"] for row in rows if row["kind"] == "x"]
    expect(page.locator("h2")).to_have_text(f"1 to 25 of {len(wanted)} items")
    page.follow("Next")
    expect(page.locator("td a.id")).to_have_text(wanted[25:50])
    page.press("c")
    by_c = sorted((row for row in rows if row["kind"] == "x"), key=lambda row: row["c"])
    expect(page.locator("td a.id")).to_have_text([row["id"] for row in by_c[:25]])


def test_back_returns_to_the_place_in_a_list(visit, items):
    page = visit(create_app(items), "browse")
    page.set_viewport_size(PHONE)
    link = page.locator("td a.id").nth(20)
    link.scroll_into_view_if_needed()
    link.click()
    expect(page.locator("section h2")).to_have_text("Most like n/20")
    page.go_back()
    expect(page.locator("section h2")).to_contain_text("1 to 25")
    expect(link).to_be_in_viewport()


def test_stored_text_stays_text(visit):
    markup = "<img src=x onerror=alert(1)><b>"
    rows = [{"id": f"{markup}{n}", markup: f"{markup} word{n}", "size": n, "kind": markup} for n in range(4)]
    items = Collection.build(rows, label="kind", types={markup: "text"}, learner="none")
    page = visit(create_app(items, writable=True))
    page.locator("textarea").fill(f"{markup} word2")
    page.locator("textarea").press("Enter")
    expect(page.locator(".hits tbody:not(.query) tr:not(.section)").first).to_contain_text(f"{markup} word2")
    expect(page.locator(".hits mark", has_text="word")).to_have_text(["word2"])
    page.get_by_label("size").fill(markup)
    page.press("Search")
    expect(page.get_by_role("alert")).to_contain_text("<img")
    for screen in ("Browse", "Teach", "Model"):
        page.open_screen(screen)
        expect(page.locator("main h2")).to_be_focused()
        assert page.locator("img").count() == 0
