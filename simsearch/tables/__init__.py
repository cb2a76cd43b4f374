"""The input layer: files, frames, arrays and lists become typed tables."""

from simsearch.tables.datasets import read_dataset
from simsearch.tables.later import read_like
from simsearch.tables.output import records
from simsearch.tables.pairs import read_pairs
from simsearch.tables.queries import query_names, read_named_queries, read_queries
from simsearch.tables.schema.roles import groups_of, quantities, times_of
from simsearch.tables.table import Dataset, Schema, Table
from simsearch.tables.values.cells import ColumnType
from simsearch.tables.values.dates import parse_date
from simsearch.tables.values.numerals import parse_number

__all__ = [
    "ColumnType",
    "Dataset",
    "Schema",
    "Table",
    "groups_of",
    "parse_date",
    "parse_number",
    "quantities",
    "query_names",
    "read_dataset",
    "read_like",
    "read_named_queries",
    "read_pairs",
    "read_queries",
    "records",
    "times_of",
]
