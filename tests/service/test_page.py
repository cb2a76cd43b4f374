import shutil

import pytest
from fastapi import FastAPI
from playwright.sync_api import expect, sync_playwright

from simsearch import Collection, create_app

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, serving):
    """Opens an app's page, mounted under a prefix. It must ask for nothing else, and raise no error."""
    page, asked, errors, roots = browser.new_page(), [], [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def open_page(app):
        host = FastAPI()
        host.mount("/under/here", app)
        roots.append(serving(host) + "/under/here")
        page.goto(roots[0])
        return page

    yield open_page
    page.close()
    assert not errors
    assert [url for url in asked if not url.startswith((*roots, "data:"))] == []


def test_search_mark_retrain_and_see_what_changed(visit, rows):
    items = Collection.build(rows, label="kind", learner="neighbors", settings={"steps": 20})
    page = visit(create_app(items, writable=True, token="secret"))
    page.get_by_label("Item id").fill("n/3")
    page.get_by_role("button", name="Go").click()
    before = items.similar_to("n/3")
    expect(page.locator(".hit .id")).to_have_text(before.ids[0].tolist())
    expect(page.locator("#heading .tag")).to_have_text(items.classify(ids=["n/3"]).labels[0])
    expect(page.locator(".why span").first).to_have_text(max(why := before.explanations[0][0], key=why.get))

    different = page.get_by_role("button", name="Different").first
    different.click()
    page.get_by_label("Token").fill("secret")
    page.get_by_role("button", name="Use token").click()
    expect(different).to_have_attribute("aria-pressed", "true")
    [mark] = items._store.feedback()
    assert (mark.first[0], mark.second[0], mark.similar[0]) == ("n/3", before.ids[0, 0], False)

    items.add([row | {"kind": "pq"[row["c"] > 0]} for row in rows])  # now another column decides
    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("#outcome")).to_contain_text("Switched to the new model")
    after = items.similar_to("n/3").ids[0].tolist()
    expect(page.locator(".hit .id")).to_have_text(after)
    newcomers = [id for id in after if id not in before.ids[0]]
    assert newcomers
    expect(page.locator(".hit", has=page.get_by_text("new", exact=True)).locator(".id")).to_have_text(newcomers)
    expect(page.locator("#weights span").first).to_have_text("c")

    page.get_by_role("button", name="Roll back").click()
    expect(page.locator(".hit .id")).to_have_text(before.ids[0].tolist())


def test_stored_text_stays_text(visit):
    markup = "<img src=x onerror=alert(1)><b>"
    rows = [{"id": f"{markup}{n}", markup: f"{markup} word{n}", "size": n, "kind": markup} for n in range(4)]
    items = Collection.build(rows, label="kind", types={markup: "text"}, learner="none")
    page = visit(create_app(items, writable=True))
    page.locator("textarea").fill(f"{markup} word2")
    page.locator("textarea").press("Enter")
    expect(page.locator(".hit").first).to_contain_text(f"{markup} word2")
    expect(page.locator(".hit mark", has_text="word")).to_have_text(["word2"])
    page.get_by_role("button", name="Similar").first.click()
    expect(page.locator("#teaching")).to_contain_text("1 pair stored")
    page.locator(".hit .id").first.click()
    expect(page.locator("#heading")).to_contain_text(f"Most like item {markup}2")
    page.get_by_label("Only where").fill(f"{markup}x=1")
    page.get_by_role("button", name="Search", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("<img")
    assert page.locator("img").count() == 0


def test_a_read_only_page_offers_no_writes(visit, items):
    page = visit(create_app(items))
    page.locator("#examples button").first.click()
    expect(page.locator(".hit")).to_have_count(10)
    expect(page.get_by_role("button", name="Similar")).to_have_count(0)
    expect(page.get_by_role("button", name="Retrain")).to_be_hidden()
