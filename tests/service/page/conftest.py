import shutil

import numpy as np
import pytest
from fastapi import FastAPI
from playwright.sync_api import expect, sync_playwright

from simsearch import Collection

PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
expect.set_options(timeout=30_000)


class Visitor:
    """A tab in a browser of its own, with Playwright's methods and a few steps that every test takes."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True).first

    def press(self, name, within=None):
        self.button(name, within).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def open_screen(self, name):
        """The last screen stays until the next is ready, and may have controls of the same names."""
        self.follow(name)
        expect(self.locator("nav [aria-current=page]")).to_have_text(name)
        self.wait()

    def wait(self):
        expect(self.locator("main")).to_have_attribute("aria-busy", "false")

    def start_from(self, id):
        self.get_by_label("Item id").fill(id)
        self.press("Go")
        expect(self.locator("section h2")).to_have_text(f"Most like {id}")

    def add_filter(self, column, comparison, value):
        count = self.locator(".condition").count()
        self.press("Add a filter")
        row = self.locator(".condition").nth(count)
        row.get_by_label("Filter field").select_option(column)
        row.get_by_label("Filter comparison").select_option(label=comparison)
        control = row.locator(".value:not([inert]) [aria-label='Filter value']")
        if control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(label=value)
        else:
            control.fill(value)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=list(PROGRAMS))
def browser(request, downloads):
    path = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if path is None:
        pytest.skip(f"there is no {request.param} on PATH")
    channel = {"channel": "moz-firefox"} if request.param == "firefox" else {}  # a stock build, through WebDriver BiDi
    with sync_playwright() as playwright:
        yield getattr(playwright, request.param).launch(executable_path=path, downloads_path=downloads, **channel)


@pytest.fixture
def visit(browser, serving):
    """Opens an app's page, mounted under a prefix. It must ask for nothing else, and raise no error."""
    contexts, asked, errors, roots = [], [], [], {}

    def open_page(app, screen=""):
        if app not in roots:
            host = FastAPI()
            host.mount("/under/here", app)
            roots[app] = serving(host) + "/under/here/"
        contexts.append(browser.new_context())
        page = contexts[-1].new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{roots[app]}#{screen}")
        return Visitor(page)

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
    assert [url for url in asked if not url.startswith((*roots.values(), "data:", "blob:"))] == []


@pytest.fixture
def customers():
    """Builds sixty people, some of whom are there twice, with a slip."""
    rng = np.random.default_rng(0)

    def word():
        return "".join(rng.choice(list("bdfgklmnprstv")) + rng.choice(list("aeiou")) for _ in range(3)).title()

    def build(twice=6):
        people = [{"name": f"{word()} {word()}", "street": f"{rng.integers(1, 300)} {word()} Road"} for _ in range(60)]
        copies = [person | {"street": person["street"].replace("Road", "Rd")} for person in people[:twice]]
        return Collection.build(people + copies, types={"name": "text", "street": "text"})

    return build


@pytest.fixture
def mislabelled():
    """Builds two distant classes, a and b, in which some items have the other's label."""

    def build(*wrong):
        rows = [{"x": 10 * (n % 2) + n / 1000, "kind": "ab"[(n + (n in wrong)) % 2]} for n in range(300)]
        return Collection.build(rows, label="kind", learner="none")

    return build
