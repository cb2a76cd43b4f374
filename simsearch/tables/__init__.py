"""The input layer: files, frames, arrays and lists become typed tables."""

from simsearch.tables.datasets import read_dataset, read_like
from simsearch.tables.dates import parse_date
from simsearch.tables.numerals import parse_number
from simsearch.tables.output import records
from simsearch.tables.pairs import read_pairs
from simsearch.tables.queries import read_queries
from simsearch.tables.table import ColumnType, Dataset, PairList, Schema, Table

__all__ = [
    "ColumnType",
    "Dataset",
    "PairList",
    "Schema",
    "Table",
    "parse_date",
    "parse_number",
    "read_dataset",
    "read_like",
    "read_pairs",
    "read_queries",
    "records",
]
