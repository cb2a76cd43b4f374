import pytest

from simsearch import Collection, SimsearchError, SimsearchWarning


@pytest.fixture
def houses():
    return Collection.build([{"town": town, "rooms": rooms} for town in ("Ayr", "Bath") for rooms in range(1, 5)])


@pytest.mark.parametrize("where", ["town=Ayr and rooms>3", "town=Ayr or town=Bath", "town='Ayr'", "town=Ayr; rooms=1"])
def test_a_condition_written_as_in_sql_draws_a_hint(houses, where):
    with pytest.warns(SimsearchWarning, match="No cell of 'town'"):
        assert houses.count(where) == 0


@pytest.mark.parametrize(
    "where",
    [
        "town in Ayr,Bath and rooms>3",
        "town=Ayr and rooms in 1",
        "town contains Ayr or rooms>3",
        'town contains "Ayr"',
    ],
)
def test_so_does_one_whose_comparison_is_a_word(houses, where):
    with pytest.warns(SimsearchWarning, match="No cell of 'town'"):
        houses.count(where)


@pytest.mark.parametrize(
    "where",
    [
        "town!=Ayr,Bath",
        "town!=ayr",
        "town!=Ayr and rooms>3",
        "town not in Ayr,Bath and rooms>3",
        ["rooms>1", "town not in x"],
    ],
)
def test_a_removal_whose_exception_spares_nothing_is_refused(houses, where):
    with pytest.raises(SimsearchError, match="Nothing was removed"):
        houses.remove(where=where)
    assert houses.remove(where="town!=Ayr") == len(houses) == 4
