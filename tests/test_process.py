"""What belongs to the application is put back."""

import csv

import pytest

from simsearch import Collection, SimsearchError
from simsearch.process import Borrowed


def test_the_last_user_of_a_setting_restores_it():
    events = []

    @Borrowed
    def setting():
        events.append("changed")
        return lambda: events.append("restored")

    first, second = setting(), setting()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert events == ["changed"]
    assert events == ["changed", "restored"]


def test_reading_a_long_cell_leaves_the_csv_modules_limit(tmp_path):
    before = csv.field_size_limit()
    long = "word " * before
    (tmp_path / "good.csv").write_text(f'id,text\na,"{long}x"\nb,short\n')
    (tmp_path / "bad.csv").write_text("id,text\na,one\nb,two\nc,too,many\nd,four\n")
    assert Collection.build(tmp_path / "good.csv").get("a")[0]["text"] == f"{long}x"
    with pytest.raises(SimsearchError, match="line 4"):
        Collection.build(tmp_path / "bad.csv")
    assert csv.field_size_limit() == before
