import shutil

import numpy as np
import pytest
from fastapi import FastAPI
from playwright.sync_api import expect, sync_playwright

from simsearch import Collection, create_app
from simsearch.errors import warn

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PHONE = {"width": 380, "height": 700}
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, serving):
    """Opens an app's page, mounted under a prefix. It must ask for nothing else, and raise no error."""
    context, asked, errors, roots = browser.new_context(), [], [], []
    context.on("request", lambda request: asked.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))

    def open_page(app):
        host = FastAPI()
        host.mount("/under/here", app)
        roots.append(serving(host) + "/under/here/")
        page = context.new_page()
        page.goto(roots[0])
        return page

    yield open_page
    context.close()
    assert not errors
    assert [url for url in asked if not url.startswith((*roots, "data:"))] == []


@pytest.fixture
def customers():
    """Forty people, the first six of whom are there twice, with a slip."""
    rng = np.random.default_rng(0)

    def word():
        return "".join(rng.choice(list("bdfgklmnprstv")) + rng.choice(list("aeiou")) for _ in range(3)).title()

    people = [{"name": f"{word()} {word()}", "street": f"{rng.integers(1, 300)} {word()} Road"} for _ in range(40)]
    copies = [person | {"street": person["street"].replace("Road", "Rd")} for person in people[:6]]
    return Collection.build(people + copies, types={"name": "text", "street": "text"})


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def open_screen(page, name):
    """The last screen stays until the next is ready, and may have controls of the same names."""
    click(page, name, "link")
    expect(page.locator("nav [aria-current=page]")).to_have_text(name)
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def start_from(page, id):
    page.get_by_label("Item id").fill(id)
    click(page, "Go")
    expect(page.locator("section h2")).to_have_text(f"Most like {id}")


def add_filter(page, column, comparison, value):
    click(page, "Add a filter")
    page.get_by_label("Filter field").last.select_option(column)
    page.get_by_label("Filter comparison").last.select_option(label=comparison)
    page.get_by_label("Filter value").last.fill(value)


def expect_hits(page, hits):
    expect(page.locator(".hit .id")).to_have_text(hits.ids[0].tolist())


def verdicts(items):
    return [(pair["id_b"], pair["label"]) for pair in items.judgements().to_dicts()]


def test_a_search_is_in_the_address_and_may_give_few_fields(visit, items):
    page = visit(create_app(items))
    page.get_by_label("a", exact=True).fill("0.5")
    click(page, "Search")
    first = items.search([{"a": 0.5}])
    expect_hits(page, first)
    expect(page.get_by_role("button", name="Similar")).to_have_count(0)  # the server is read-only
    expect(page.get_by_role("link", name="Teach")).to_have_count(0)

    page.locator(".hit .id").first.click()
    neighbours = items.similar_to(first.ids[0, 0])
    expect_hits(page, neighbours)
    sent_on = page.context.new_page()
    sent_on.goto(page.url)
    expect_hits(sent_on, neighbours)
    page.go_back()
    expect_hits(page, first)
    expect(page.get_by_label("a", exact=True)).to_have_value("0.5")


@pytest.mark.parametrize("by_item", [True, False])
def test_marks_show_after_a_reload_count_once_and_can_be_withdrawn(visit, items, by_item):
    page = visit(create_app(items, writable=True))
    if by_item:
        start_from(page, "n/3")
    else:
        page.get_by_label("b", exact=True).fill("1")
        click(page, "Search")
    similar, different = (page.get_by_role("button", name=name).first for name in ("Similar", "Different"))
    similar.click()
    expect(similar).to_have_attribute("aria-pressed", "true")
    different.click()
    expect(different).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(page.locator("[aria-pressed=true]")).to_have_text(["Different"])
    assert verdicts(items) == [(page.locator(".hit .id").first.inner_text(), -1)]
    different.click()
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    assert verdicts(items) == []


def test_filters_narrow_an_items_search_and_its_vote(visit, items, rows):
    page = visit(create_app(items))
    start_from(page, "n/3")
    own = rows[3]["kind"]
    expect(page.locator(".verdict")).to_have_text(f"Probably {own}")
    expect(page.locator(".closeness").first).to_contain_text("lose · ")

    add_filter(page, "kind", "is not", own)
    add_filter(page, "c", "is below", "1")
    click(page, "Search")
    where = {"kind": {"!=": own}, "c": {"<": 1}}
    expect_hits(page, items.similar_to("n/3", where=where))
    [vote] = items.classify(ids=["n/3"], where=where).to_dicts()
    expect(page.locator(".verdict .tag")).to_have_text(vote["label"])
    expect(page.locator(".tally span:nth-child(3n+1)")).to_have_text(list(vote["probabilities"]))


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
    start_from(page, "0")
    expect(page.locator(".verdict")).to_contain_text("Not sure")


def test_a_retrain_says_what_happened_and_a_stale_rollback_is_refused(visit, rows):
    items = Collection.build(rows, columns=list("abcd"))
    page = visit(create_app(items, writable=True, token="secret", public=True))
    open_screen(page, "Model")
    click(page, "Retrain")
    page.get_by_label("Token").fill("secret")
    click(page, "Use token")
    expect(page.get_by_role("status")).to_contain_text("Nothing has changed.There is nothing to learn from")

    items.retrain(force=True)
    page.reload()
    expect(page.locator("h2")).to_have_text("Model 2 is live")
    items.rollback()  # as from another browser
    click(page, "Go back to model 1")
    expect(page.get_by_role("alert")).to_contain_text("Model 1 is live now")
    expect(page.locator("h2")).to_have_text("Model 1 is live")
    expect(page.get_by_role("button", name="Switch to the newer model 2")).to_be_visible()


def test_the_page_asks_once_for_the_token_and_shows_warnings(visit, items, monkeypatch):
    page = visit(create_app(items, token="secret"))
    for token, message in [("wrong", "needs the server's token"), ("secret", "not this server's token")]:
        expect(page.get_by_role("alert")).to_contain_text(message)
        page.get_by_label("Token").fill(token)
        click(page, "Use token")
    start_from(page, "n/1")
    page.reload()
    expect(page.locator("section h2")).to_have_text("Most like n/1")
    expect(page.locator("#warnings")).to_be_empty()

    search = items.search
    monkeypatch.setattr(items, "search", lambda *given, **more: warn("<b>Far</b> out") or search(*given, **more))
    page.evaluate("import('./address.js').then(({ go }) => go('find', { row: { a: 1 } }))")
    expect(page.locator("section h2")).to_have_text("Most like your search")
    expect(page.locator("#warnings p")).to_have_text(["<b>Far</b> out"])
    open_screen(page, "Model")
    expect(page.locator("#warnings")).to_be_empty()


def test_results_and_errors_come_into_view_with_the_focus(visit, items):
    items.add([{"id": "..", "a": 0, "b": 0, "c": 0, "d": 0}])
    page = visit(create_app(items))
    page.set_viewport_size(PHONE)
    start_from(page, "..")
    expect(page.locator("section h2")).to_be_focused()
    expect(page.locator(".hit").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    page.get_by_label("Item id").fill("absent")
    click(page, "Go")
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("There is no item with the id “absent”")
    expect(alert).to_be_focused()
    expect(alert).to_be_in_viewport()

    page.route("**/info", lambda route: route.abort())  # as if the server had stopped
    click(page, "Browse", "link")
    expect(alert).to_contain_text("The server does not answer")


def test_browsing_pages_through_the_filtered_items(visit, items, rows):
    page = visit(create_app(items))
    open_screen(page, "Browse")
    add_filter(page, "kind", "is", "x")
    click(page, "Show")
    wanted = [row["id"] for row in rows if row["kind"] == "x"]
    expect(page.locator("h2")).to_have_text(f"1 to 25 of {len(wanted)} items")
    click(page, "Next", "link")
    expect(page.locator(".listing .id")).to_have_text(wanted[25:50])


def test_suggested_pairs_are_answered_with_keys(visit, customers):
    asked = customers.suggest().to_dicts()
    page = visit(create_app(customers, writable=True))
    open_screen(page, "Teach")
    for key, shown in [(None, 1), ("y", 2), ("s", 3), ("y", 4), ("u", 3), ("n", 4)]:
        if key:
            page.keyboard.press(key)
        expect(page.locator("main")).to_contain_text(f"Pair {shown} of")
    expect(page.locator(".sides .id")).to_have_text([asked[3]["id_a"], asked[3]["id_b"]])
    assert verdicts(customers) == [(asked[0]["id_b"], 1), (asked[2]["id_b"], -1)]


def test_a_duplicate_can_be_parted_from_its_group(visit, customers):
    page = visit(create_app(customers, writable=True))
    open_screen(page, "Duplicates")
    expect(page.locator("h2")).to_have_text("6 groups of likely duplicates")
    assert sorted(page.locator(".group").first.locator("mark").all_inner_texts()) == ["Rd", "Road"]
    click(page, "Not the same")
    expect(page.locator("main")).to_contain_text("Saved: not the same")
    page.reload()
    expect(page.locator("h2")).to_have_text("5 groups of likely duplicates")


def test_doubted_labels_are_corrected_or_confirmed(visit):
    rows = [{"x": 10 * (number % 2) + number / 100, "kind": "ab"[number % 2]} for number in range(60)]
    rows[20]["kind"], rows[31]["kind"] = "b", "a"
    items = Collection.build(rows, label="kind", learner="none")
    page = visit(create_app(items, writable=True))
    open_screen(page, "Check labels")
    page.locator(".doubt", has_text="20is labelled").get_by_role("button", name="Change to a").click()
    expect(page.locator("main")).to_contain_text("Changed to “a”")
    assert items.get("20")[0]["kind"] == "a"
    page.locator(".doubt", has_text="31is labelled").get_by_role("button", name="Keep as it is").click()
    page.reload()
    expect(page.locator("h2")).to_have_text("No label looks wrong")


def test_stored_text_stays_text(visit):
    markup = "<img src=x onerror=alert(1)><b>"
    rows = [{"id": f"{markup}{n}", markup: f"{markup} word{n}", "size": n, "kind": markup} for n in range(4)]
    items = Collection.build(rows, label="kind", types={markup: "text"}, learner="none")
    page = visit(create_app(items, writable=True))
    page.locator("textarea").fill(f"{markup} word2")
    page.locator("textarea").press("Enter")
    expect(page.locator(".hit").first).to_contain_text(f"{markup} word2")
    expect(page.locator(".hit mark", has_text="word")).to_have_text(["word2"])
    add_filter(page, "size", "is below", markup)
    click(page, "Search")
    expect(page.get_by_role("alert")).to_contain_text("<img")
    for screen in ("Browse", "Teach", "Model"):
        open_screen(page, screen)
        expect(page.locator("main h2")).to_be_focused()
        assert page.locator("img").count() == 0
