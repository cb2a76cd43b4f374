"""A similarity that compares the label itself would make every figure too good."""

import pytest

from simsearch import Collection, SimsearchError, fit


def test_a_collection_that_compares_the_label_is_refused(tmp_path):
    rows = [{"x": row, "kind": "ab"[row % 2]} for row in range(20)]
    Collection.build(rows, path=tmp_path / "c")
    with pytest.raises(SimsearchError, match="compares the column 'kind', which is the label"):
        fit(rows, task="classify", label="kind", similarity=str(tmp_path / "c"))
