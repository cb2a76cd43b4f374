import warnings

import numpy as np
import pytest

from simsearch import SimsearchError
from simsearch.tables import read_pairs
from simsearch.tables.pairs import respell_ids

GRADED = {
    "pairs.csv": "id_a,id_b,grade\n1,d7,2\n1,007,0\n2,d9,-1\n",
    "both.csv": ",id_a,id_b,Grade,label\n0,1,d7,2.0,yes\n1,1,007,0,no\n2,2,d9,-1,no\n",
    "test.tsv": "query-id\tcorpus-id\tscore\n1\td7\t2\n1\t007\t0\n2\td9\t-1\n",
    "qrels.txt": "1 0 d7 2\n1 0 007 0\n\n2 0 d9 -1\n",
    "qrels": "1  Q0  d7  2 \r\n1  Q0  007  0\r\n2  Q0  d9  -1",
    "qrels.dev.tsv.gz": "1\t0\td7\t2\n1\t0\t007\t0\n2\t0\td9\t-1\n",
    "qrels.jsonl": '{"query_id": "1", "doc_id": "d7", "relevance": 2, "iteration": "0"}\n'
    '{"query_id": "1", "doc_id": "007", "relevance": 0}\n{"query_id": "2", "doc_id": "d9", "relevance": -1}\n',
}


@pytest.mark.parametrize("name", GRADED)
def test_grades_in_every_layout(write, name):
    with warnings.catch_warnings(action="error"):
        pairs = read_pairs(write(GRADED[name], name))
    assert pairs.first.tolist() == ["1", "1", "2"]
    assert pairs.second.tolist() == ["d7", "007", "d9"]
    assert pairs.grades.tolist() == [2, 0, -1]
    assert pairs.similar.tolist() == [True, False, False]
    assert pairs.labelled


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id_a,id_b,grade\n1,2,1\n1,3,\n", "line 3.*grade is empty"),
        ("id_a,id_b,grade\n1,2,high\n", "line 2.*'high' is not a number"),
        ("id_a,id_b,grade,label\n1,2,0,yes\n", "line 2.*disagree"),
        ("id_a,id_b,label\n1,2,3\n", "name the column grade"),
        ("1 0 d7 2\n1 d8 1\n", "line 2 is not a judgement"),
        ("17,25,1\n18,4,0\n", "no header. Add the first line id_a,id_b"),
    ],
)
def test_refused_pairs(write, text, message):
    with pytest.raises(SimsearchError, match=message):
        read_pairs(write(text))


def test_an_unknown_column_is_refused_if_it_could_hold_the_verdicts(write):
    for cells in (("4", "0"), ("same", "other")):
        with pytest.raises(SimsearchError, match=r"'rating'.*Rename it to label or grade"):
            read_pairs(write("id_a,id_b,rating\n1,2,{}\n1,3,{}\n".format(*cells)))
    assert read_pairs(write("id_a,id_b,title\n1,2,Oak table\n1,3,Elm desk\n")).similar.all()
    assert read_pairs(write("id_a,id_b,label,weight\n1,2,1,0.5\n1,3,0,2\n")).similar.tolist() == [True, False]


def test_an_id_is_respelt_only_where_it_is_unknown():
    def find(ids):
        return np.where(np.isin(ids, ["1", "2", "2.0", "3.0", "007"]), 0, -1)

    given = np.array(["1.0", "2.0", "2", "3", "7.0", "1.5"])
    assert respell_ids(given, find).tolist() == ["1", "2.0", "2", "3.0", "7.0", "1.5"]


def test_a_pair_that_was_not_judged(write):
    with pytest.raises(SimsearchError, match="line 3, column 'label': the label is empty"):
        read_pairs(write("id_a,id_b,label\na,b,1\nc,d,\n"))
