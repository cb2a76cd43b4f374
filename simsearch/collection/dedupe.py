"""The clusters of rows that are one thing, in a collection or in a bare table."""

from collections.abc import Mapping, Sequence
from typing import Any

from simsearch.collection.clusters import Clusters
from simsearch.search.session import Session
from simsearch.tables.formats.file import with_options


def dedupe(session: Session, *, min_probability: float = 0.5, explain: bool = False) -> Clusters:
    """Group the items that are the same thing. Two clusters merge while their rows' mean probability is high enough."""
    from simsearch.collection import dedupe_sources

    return dedupe_sources.of_collection(session, min_probability, explain)


def dedupe_table(
    data: Any,
    *,
    ids: Any = None,
    columns: Sequence[str] | None = None,
    types: Mapping[str, Any] | None = None,
    header: bool | None = None,
    skip: int | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    compare: Mapping[str, str] | None = None,
    min_probability: float = 0.5,
    explain: bool = False,
) -> Clusters:
    """Group the rows of a table that are the same thing, with no labels and nothing stored.

    The table is read as `Collection.build` reads it. To teach the matching, build a collection and use its `dedupe`.
    """
    from simsearch.collection import dedupe_sources

    data = with_options(data, skip=skip, delimiter=delimiter, sheet=sheet, encoding=encoding)
    reading = {"ids": ids, "columns": columns, "types": types, "header": header}
    return dedupe_sources.of_table(data, reading, dict(compare or {}), min_probability, explain)
