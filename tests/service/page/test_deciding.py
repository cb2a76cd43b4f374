"""Several people, each in a browser of their own, decide things about one collection."""

import csv
import threading
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from simsearch import Collection, create_app, progress

pytestmark = pytest.mark.slow


def verdicts(items):
    return [(pair["id_b"], pair["label"]) for pair in items.judgements().to_dicts()]


def expect_pressed(page, *names):
    expect(page.locator("main .choice [aria-pressed=true]")).to_have_text(list(names))


def expect_refusal(page):
    expect(page.get_by_role("alert")).to_contain_text("Somebody else has changed this")
    page.press("Dismiss")


@pytest.mark.parametrize("by_item", [True, False])
def test_undo_restores_the_earlier_mark_and_leaves_a_colleagues_alone(visit, items, by_item):
    app = create_app(items, writable=True)
    first, second = visit(app), visit(app)
    if by_item:
        first.start_from("n/3")
    else:
        first.get_by_label("b", exact=True).fill("1")
        first.press("Search")
    place = first.button("Different").bounding_box()
    for name, pressed in [("Similar", "Similar"), ("Different", "Different"), ("Undo", "Similar")]:
        first.press(name)
        expect_pressed(first, pressed)
    assert first.button("Different").bounding_box() == place
    hit = first.locator(".hits tbody:not(.query) a.id").first.inner_text()
    assert verdicts(items) == [(hit, 1)]

    second.goto(first.url)
    expect_pressed(second, "Similar")
    second.press("Different")
    expect_pressed(second, "Different")
    first.press("Undo")
    expect_refusal(first)
    expect_pressed(first, "Different")
    assert verdicts(items) == [(hit, -1)]
    first.press("Different")
    expect_pressed(first)
    assert verdicts(items) == []


def test_a_removed_item_is_spoken_of_in_plain_words(visit, items):
    page = visit(create_app(items, writable=True))
    page.start_from("n/3")
    items.remove("n/3")
    page.press("Similar")
    expect(page.get_by_role("alert")).to_have_text(
        "Somebody has removed the item “n/3”, so there is nothing to decide."
    )


def test_a_pair_is_asked_about_once_and_a_double_click_answers_one(visit, customers):
    items = customers()
    asked = items.suggest().to_dicts()
    app = create_app(items, writable=True)
    first, second = visit(app, "teach"), visit(app, "teach")

    def expect_pair(page, number):
        expect(page.locator(".sides a.id")).to_have_text([asked[number]["id_a"], asked[number]["id_b"]])

    expect_pair(first, 0)
    expect_pair(second, 0)
    yes = first.button("Yes")
    place = yes.bounding_box()
    yes.click()
    expect_pair(first, 1)
    yes.evaluate("yes => yes.dispatchEvent(new MouseEvent('click', { detail: 2 }))")  # on the next pair already
    assert yes.bounding_box() == place
    for key, shown in [("s", 2), ("y", 3), ("u", 2), ("n", 3)]:
        first.keyboard.press(key)
        expect_pair(first, shown)
    assert verdicts(items) == [(asked[0]["id_b"], 1), (asked[2]["id_b"], -1)]

    second.press("No")
    expect_refusal(second)
    expect_pair(second, 1)
    second.press("Skip")
    expect_pair(second, 3)
    assert verdicts(items) == [(asked[0]["id_b"], 1), (asked[2]["id_b"], -1)]


def test_skipped_pairs_do_not_come_straight_back(visit, customers):
    page = visit(create_app(customers(), writable=True), "teach")
    seen = []
    for number in [*range(1, 11), 1]:
        if len(seen) == 10:
            page.press("More pairs")
        expect(page.get_by_role("status")).to_contain_text(f"Pair {number} of")
        seen.append(tuple(page.locator(".sides a.id").all_inner_texts()))
        page.keyboard.press("s")
    assert len(set(seen)) == 11


def test_each_group_is_reached_once_and_its_verdicts_are_shared(visit, customers):
    items = customers(twice=14)
    app = create_app(items, writable=True)
    first = visit(app, "duplicates")
    expect(first.locator(".tally")).to_have_text("14 left")
    seen = first.locator(".group a.id").all_inner_texts()
    first.press("Same", first.locator(".group").nth(0))
    first.press("Not the same", first.locator(".group").nth(1))
    expect(first.locator(".tally")).to_have_text("12 left2 decided")
    first.reload()
    expect(first.locator("h2")).to_have_text("13 groups of likely duplicates")
    expect_pressed(first, "Same")
    first.press("Next")
    expect(first.locator(".tally")).to_have_text("4 left8 skipped1 decided")
    seen += first.locator(".group a.id").all_inner_texts()
    assert sorted(map(int, seen)) == [*range(14), *range(60, 74)]
    first.go_back()
    expect(first.locator(".group")).to_have_count(9)

    second = visit(app, "duplicates")
    expect(second.locator(".tally")).to_have_text("12 left1 decided")
    expect_pressed(second)
    second.follow("1 decided")
    expect_pressed(second, "Same")


def test_a_large_group_is_shown_whole_with_only_its_odd_member_marked(visit, customers, downloads, until):
    items = customers(twice=0)
    [person] = items.get("0")
    items.add([person] * 23 + [person | {"street": person["street"].replace("Road", "Rd")}])
    page = visit(create_app(items), "duplicates")
    page.press("Show more of them")
    expect(page.locator(".group a.id")).to_have_count(25)
    expect(page.locator(".group mark")).to_have_text(["Rd"])
    expect(page.locator(".group .differs")).to_have_count(1)
    for name, count in [("Download the groups", 84), ("Download the merged list", 60)]:
        earlier = set(downloads.iterdir())
        page.press(name)  # Firefox tells Playwright of no download, so the folder is watched
        until(lambda earlier=earlier, count=count: count in map(rows_in, set(downloads.iterdir()) - earlier))


def rows_in(file):
    with suppress(FileNotFoundError):  # a browser renames what it has finished
        return len(list(csv.DictReader(file.read_text("utf-8-sig").splitlines())))


def test_labels_are_decided_once_for_everybody(visit, mislabelled):
    items = mislabelled(20, 31, 100)
    app = create_app(items, writable=True)
    first, second = visit(app, "labels"), visit(app, "labels")
    second.wait()

    def card(page, id):
        return page.locator(".doubt").filter(has=page.locator(f".query a.id:text-is('{id}')"))

    first.press("Change to a", card(first, 20))
    first.press("Keep a", card(first, 31))
    expect(first.locator(".tally")).to_have_text("1 left2 decided")
    assert (items.confirmed().ids.tolist(), items.confirmed().labels.tolist()) == (["20", "31"], ["a", "a"])
    second.press("Keep b", card(second, 20))
    expect_refusal(second)
    expect(card(second, 20).locator(".query .label")).to_have_text("a✓ confirmed")

    items.update([{"id": "31", "kind": "b"}])  # as from the shell
    first.press("Undo", card(first, 31))
    expect_refusal(first)
    first.press("Undo", card(first, 20))
    expect(card(first, 20).locator(".query .label")).to_have_text("b")
    assert [row["kind"] for row in items.get(["20", "31"])] == ["b", "b"]

    card(first, 20).get_by_text("Something else").click()
    menu = card(first, 20).get_by_label("Another label", exact=True)
    expect(menu.locator("option")).to_have_text(["", "a", "b", "A new label…"])
    menu.select_option(label="b")
    first.press("Save", card(first, 20))
    expect_pressed(first, "Keep b")
    second.open_screen("Find")
    second.start_from("20")
    expect(second.locator(".own")).to_contain_text("confirmed")
    second.open_screen("Check labels")
    expect(second.locator(".doubt .query a.id")).to_have_text(["100"])


def test_typed_tags_are_split_at_commas(visit):
    rows = [{"x": 10 * (n % 2) + n / 1000, "tags": [["a"], ["b", "c"]][(n + (n == 20)) % 2]} for n in range(100)]
    items = Collection.build(rows, label="tags", learner="none")
    page = visit(create_app(items, writable=True), "labels")
    page.get_by_text("Something else").first.click()
    page.press("Remove c")
    page.get_by_label("Tags", exact=True).first.select_option(label="A new tag…")
    page.get_by_label("Tags, typed").first.fill("a, d")
    page.press("Save")
    expect(page.locator(".query .confirmed")).to_have_count(1)
    assert set(items.confirmed().labels[0]) == {"a", "b", "d"}


def test_a_retrain_shows_its_progress_and_its_outcome_to_whoever_comes(visit, items, monkeypatch):
    released, retrain = threading.Event(), items.retrain

    def slowly(force):
        with progress.step("Training", 4) as advance:
            advance(1)
            released.wait(60)
        return retrain(force=True)

    monkeypatch.setattr(items, "retrain", slowly)
    app = create_app(items, writable=True)
    first = visit(app, "model")
    try:
        first.press("Retrain")
        expect(first.locator("progress")).to_have_attribute("value", "1")
        first.open_screen("Browse")
        second = visit(app, "model")
        expect(second.button("Retrain")).to_be_disabled()
    finally:
        released.set()
    expect(second.locator("h2")).to_have_text("Model 2 is live")
    expect(first.locator("#summary")).to_have_text("120 items · model 2")
    first.open_screen("Model")
    expect(first.get_by_role("status")).to_contain_text("The last retrain made this model")

    second.press("Go back to model 1")
    expect(second.locator("h2")).to_have_text("Model 1 is live")
    first.press("Go back to model 1")
    expect(first.get_by_role("alert")).to_contain_text("Model 1 is live now")
    expect(first.button("Switch to the newer model 2")).to_be_visible()


def test_a_write_asks_for_the_token(visit, rows):
    page = visit(
        create_app(Collection.build(rows, columns=list("abcd")), writable=True, token="secret", public=True), "model"
    )
    page.press("Retrain")
    page.get_by_label("Token").fill("secret")
    page.press("Use token")
    expect(page.get_by_role("status")).to_contain_text("changed nothing.There is nothing to learn from")
