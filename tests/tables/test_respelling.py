"""A label or a category is the same one, whichever program wrote it."""

import pytest

from simsearch import Collection, fit


def table(low, high, start=0):
    return "x,label\n" + "".join(f"{start + row},{low}\n{start + row + 100},{high}\n" for row in range(5))


@pytest.mark.parametrize(
    ("first", "later"),
    [(("0", "1"), ("0.0", "1.0")), (("0.0", "1.0"), ("0", "1")), (("False", "True"), ("FALSE", "TRUE"))],
)
def test_later_labels_find_their_classes(write, first, later):
    train = write(table(*first))
    test = write(table(*later, start=0.5), "test.csv")
    assert fit(train, task="classify", label="label", method="nearest").evaluate(test)["accuracy"] == 1
    items = Collection.build(train, label="label", learner="none")
    assert items.evaluate(test, k=3)["learned"]["precision@3"] == 1
    items.add(test)
    assert items.count({"label": first[1]}) == 10
    assert {row["label"] for row in items.select().to_dicts()} == set(first)


def test_a_category_is_found_under_either_spelling_unless_both_are_known(write):
    items = Collection.build(write("grade\n1.0\n2.0\n2\n3\n"), types={"grade": "category"})
    hits = items.search([{"grade": grade} for grade in (1, "2.0", "2", "3.0")], k=1)
    assert hits.ids.ravel().tolist() == ["0", "1", "2", "3"]
    assert not hits.scores.any()
