"""Choosing an encoder for each column, and fitting them to a table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from simsearch.encoders.basic import MOST_DENSE_CATEGORIES, RawSparseVectors, RawVectors
from simsearch.encoders.costly import is_costly
from simsearch.encoders.views import Cells, EncodedColumns, Encoding, View, values_for
from simsearch.errors import SimsearchError, listed, option, unknown
from simsearch.numeric.arrays import is_sparse, sample
from simsearch.protocols import Encoder, Similarity
from simsearch.registry.blame import blaming, fault
from simsearch.registry.lookup import name_of, registry
from simsearch.tables.table import Schema, Table

Encoders = Mapping[str, Encoder]
"""By "column", or "a,b" for number columns that are encoded together."""

_RAW_ENCODERS: dict[str, type[Encoder]] = {"vector": RawVectors, "sparse": RawSparseVectors}
_ALWAYS_DENSE_CATEGORIES = 64
COSTLY_FIT_ROWS = 10_000


def choose_encoders(schema: Schema, chosen: Encoders, *, raw: bool = False) -> dict[tuple[str, ...], Encoder]:
    """An encoder for every feature: the chosen one, else its type's own. With `raw`, vectors are not scaled."""
    encoders: dict[tuple[str, ...], Encoder] = {}
    left = dict.fromkeys(schema.features)
    for key, encoder in chosen.items():
        columns = (key,) if key in left else tuple(name.strip() for name in key.split(","))
        for name in columns:
            if name not in left:
                raise unknown("feature column left to encode named", name, left)
            _check_type(encoder, name, schema)
            del left[name]
        encoders |= dict.fromkeys(_groups(columns, schema), encoder)
    defaults: dict[tuple[str, ...], Encoder] = {}
    for group in _groups(tuple(left), schema):
        column_type = schema.types[group[0]]
        if raw and column_type in _RAW_ENCODERS:
            defaults[group] = _RAW_ENCODERS[column_type]()
        else:
            defaults[group] = registry().default_encoder(column_type)()
    return defaults | encoders


def _groups(columns: tuple[str, ...], schema: Schema) -> list[tuple[str, ...]]:
    """Numbers are encoded together, and any other column alone."""
    numbers = tuple(name for name in columns if schema.types[name] == "number")
    groups: list[tuple[str, ...]] = [(name,) for name in columns if schema.types[name] != "number"]
    return [numbers, *groups] if numbers else groups


def _check_type(encoder: Encoder, column: str, schema: Schema) -> None:
    if schema.types[column] != encoder.accepts:
        raise SimsearchError(
            f"The encoder {name_of(encoder)!r} reads {encoder.accepts} columns, but {column!r} is read as "
            f"{schema.types[column]}. Choose another column, or give {option('--type', {column: encoder.accepts})}."
        )


def _fit(encoder: Encoder, table: Table, columns: tuple[str, ...]) -> EncodedColumns:
    with blaming(encoder):
        return EncodedColumns(columns, encoder, dict(encoder.fit(values_for(encoder, table, columns))))


def encode_costly(table: Table, schema: Schema, chosen: Encoders) -> tuple[Encoding | None, Table]:
    """(the costly encoders alone, fitted; the items with their output attached). Each row is encoded once.

    Views that are fitted later take those encoders over, as their `earlier` view.
    """
    parts = []
    for columns, encoder in choose_encoders(schema, chosen).items():
        if is_costly(encoder):
            rows = sample(len(table), COSTLY_FIT_ROWS, np.random.default_rng(0))
            part = _fit(encoder, table.take(rows), columns)
            features, hidden = part.encode_costly(table, items=True)
            parts.append(replace(part, width=features.shape[1], sparse=is_sparse(features)))
            table = replace(table, others={**table.others, **hidden})
    return (Encoding(tuple(parts)) if parts else None), table


def fit_encoding(
    table: Table, schema: Schema, chosen: Encoders | None = None, earlier: View | None = None, *, raw: bool = False
) -> Encoding:
    """Fit the encoders to a table. Costly ones are taken over from an `earlier` view."""
    taken_over = {}
    if isinstance(earlier, Encoding):
        taken_over = {part.columns: part for part in earlier.costly_parts}
    parts = []
    for columns, encoder in choose_encoders(schema, chosen or {}, raw=raw).items():
        part = taken_over.get(columns)
        if part is None:
            part = _fit(encoder, table, columns)
            first_row = table.take(slice(1))
            trial = part.encode_costly(first_row, items=True)[0] if part.costly else part.encode(first_row)
            part = replace(part, width=trial.shape[1], sparse=is_sparse(trial))
        parts.append(part)
    return Encoding(tuple(sorted(_with_few_dense_categories(parts), key=lambda part: part.sparse)))


def _with_few_dense_categories(parts: list[EncodedColumns]) -> list[EncodedColumns]:
    """Several columns of middling width cost as much as one wide one, so they turn sparse as it does."""
    one_hot = [
        part
        for part in parts
        if part.encoder.accepts == "category" and not (part.unit or part.standardize or part.costly)
    ]
    if sum(part.width for part in one_hot) <= MOST_DENSE_CATEGORIES:
        return parts
    wide = [part for part in one_hot if part.width > _ALWAYS_DENSE_CATEGORIES]
    return [replace(part, sparse=True) if part in wide else part for part in parts]


def fit_view(
    table: Table,
    schema: Schema,
    similarity: Similarity | None,
    chosen: Encoders | None = None,
    earlier: View | None = None,
) -> View:
    """The view that gives a similarity what it accepts. A named similarity sees the user's own values."""
    if similarity is None:
        return fit_encoding(table, schema, chosen, earlier)
    accepts = getattr(similarity, "accepts", None)
    if accepts == "vector":
        encoding = fit_encoding(table, schema, chosen, earlier, raw=True)
        if encoding.sparse and not getattr(similarity, "sparse", False):
            raise _mismatch(similarity, "numbers or vectors", schema, "a similarity for text: cosine, jaccard or edit")
        return encoding
    if accepts not in ("text", "set"):
        raise fault(similarity, f'has accepts = {accepts!r}, which must be "vector", "text" or "set"')
    types = ("text", "category", "tokens") if accepts == "set" else ("text", "category")
    for column in schema.features:
        if schema.types[column] not in types:
            advice = f"change a type with {option('--type', {column: 'text'})}, or choose another similarity"
            raise _mismatch(similarity, f"{' or '.join(types)} columns", schema, advice)
    return Cells(schema.features, accepts)


def _mismatch(similarity: Similarity, compared: str, schema: Schema, advice: str) -> SimsearchError:
    found = listed(f"{column} ({schema.types[column]})" for column in schema.features)
    return SimsearchError(
        f"The similarity {name_of(similarity)!r} compares {compared}, but the features are {found}. "
        f"Pick columns with {option('--columns')}, or {advice}."
    )
