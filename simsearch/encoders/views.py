"""A view turns a table into one batch of features: encoded vectors, texts or sets."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from simsearch.encoders import costly
from simsearch.errors import listed
from simsearch.numeric.arrays import Array, Features, concatenate, is_sparse, objects
from simsearch.protocols import Encoder
from simsearch.registry.blame import blaming, fault
from simsearch.registry.lookup import name_of
from simsearch.serialization.upgrade import upgraded
from simsearch.tables.table import Table

# Vowel signs of Indic and South-East Asian scripts are parts of words, though \w leaves them out.
_WORD = re.compile(r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u109f]+")


def values_for(encoder: Encoder, table: Table, columns: tuple[str, ...]) -> Array:
    if encoder.accepts == "number":
        return table.matrix(columns)
    return table.column(columns[0])


@dataclass(frozen=True, eq=False)
class EncodedColumns:
    """Columns, their encoder, and what it remembers."""

    columns: tuple[str, ...]
    encoder: Encoder
    state: Mapping[str, Any]
    width: int = 0
    """0 until some rows have been encoded."""
    sparse: bool = False

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """Joblib files of format 1 hold the fields themselves."""
        vars(self).update(upgraded("encoded-columns", fields)[1])

    @functools.cached_property
    def costly(self) -> bool:
        return costly.is_costly(self.encoder)

    @property
    def unit(self) -> bool:
        """Whether the features are compared by cosine."""
        return bool(getattr(self.encoder, "unit", False))

    @property
    def standardize(self) -> bool:
        return bool(getattr(self.encoder, "standardize", False))

    def encode(self, table: Table) -> Features:
        if not self.costly:
            return self._call("encode", values_for(self.encoder, table, self.columns))
        columns = {**table.others, **self.costly_columns(table, items=False)}
        return columns[costly.features_column(self.columns[0])]

    def costly_columns(self, table: Table, *, items: bool) -> dict[str, Features]:
        """The hidden columns that the table still lacks."""
        if costly.features_column(self.columns[0]) in table.others:
            return {}
        return self.encode_costly(table, items=items)[1]

    def encode_costly(self, table: Table, *, items: bool) -> tuple[Features, dict[str, Features]]:
        """(the features, the hidden columns that hold them and whatever else is stored with an item)."""
        column = self.columns[0]
        values = values_for(self.encoder, table, self.columns)
        method = "encode"
        if not items and hasattr(self.encoder, "encode_queries"):
            method = "encode_queries"
        encode = functools.partial(self._call, method)
        hidden = {}
        spans = self._optional("passages", values, self.state)
        if spans is None:
            features = encode(values)
        else:
            features, passages, bounds = costly.encode_by_passage(values, spans, encode)
            if items:
                hidden[costly.passages_column(column)] = passages
                hidden[costly.spans_column(column)] = bounds
        if items and (thumbnails := self._optional("thumbnails", values)) is not None:
            hidden[costly.thumbnail_column(column)] = objects(thumbnails)
        if items and self.encoder.accepts == "picture":
            hidden[costly.digest_column(column)] = costly.file_digests(values)
        hidden[costly.features_column(column)] = features
        return features, hidden

    def _optional(self, method: str, values: Array, *state: Mapping[str, Any]) -> Any:
        """The answer of a method that gives one for each row, or None if the encoder has none."""
        if not hasattr(self.encoder, method):
            return None
        with blaming(self.encoder):
            answers = getattr(self.encoder, method)(values, *state)
            count = len(values if answers is None else answers)
        if count != len(values):
            raise fault(self.encoder, f"returned {count} answers from {method}, for {len(values)} rows")
        return answers

    def _call(self, method: str, values: Array) -> Features:
        with blaming(self.encoder):
            features = getattr(self.encoder, method)(values, self.state)
            features = features.tocsr() if hasattr(features, "tocsr") else np.asarray(features)
            finite = np.isfinite(features.data if is_sparse(features) else features).all()
        if features.ndim != 2 or features.shape != (values.shape[0], self.width or features.shape[1]):
            wanted = f"({values.shape[0]}, {self.width or 'features'})"
            raise fault(self.encoder, f"returned shape {features.shape} where {wanted} was due")
        if not finite:
            raise fault(self.encoder, f"returned NaN or infinity for {listed(self.columns)}")
        if self.sparse and not is_sparse(features):
            from scipy import sparse

            return sparse.csr_array(features)
        return features


@dataclass(frozen=True, eq=False)
class Encoding:
    """Features side by side, the dense ones first. The whole is sparse if any part is."""

    parts: tuple[EncodedColumns, ...]

    def encode(self, table: Table) -> Features:
        encoded = [part.encode(table) for part in self.parts]
        if not self.sparse:
            return encoded[0] if len(encoded) == 1 else np.hstack(encoded)
        from scipy import sparse

        matrices = [sparse.csr_array(features) for features in encoded]
        return matrices[0] if len(matrices) == 1 else sparse.hstack(matrices, format="csr")

    def with_costly_features(self, table: Table, *, items: bool = False) -> Table:
        """The table with the output of costly encoders attached, unless it has it already."""
        hidden: dict[str, Features] = {}
        for part in self.costly_parts:
            hidden |= part.costly_columns(table, items=items)
        if not hidden:
            return table
        return replace(table, others={**table.others, **hidden})

    def reusing_costly_features(self, table: Table, rows: Array, encoded: Table) -> Table:
        """Items with their costly features, where `encoded` holds those of `rows` already."""
        if not self.costly_parts:
            return table
        others = np.setdiff1d(np.arange(len(table)), rows)
        tables = [encoded]
        if len(others):
            tables.append(self.with_costly_features(table.take(others), items=True))
        order = np.argsort(np.concatenate([rows, others]))
        names = [name for part in self.costly_parts for name in costly.costly_names(part.columns[0])]
        hidden = {
            name: concatenate([each.others[name] for each in tables])[order] for name in names if name in encoded.others
        }
        return replace(table, others={**table.others, **hidden})

    @functools.cached_property
    def costly_parts(self) -> tuple[EncodedColumns, ...]:
        return tuple(part for part in self.parts if part.costly)

    def spans(self) -> Iterator[tuple[EncodedColumns, slice]]:
        """Each part, with its place among the features."""
        start = 0
        for part in self.parts:
            yield part, slice(start, start + part.width)
            start += part.width

    @property
    def sparse(self) -> bool:
        return self.parts[-1].sparse

    @property
    def unit(self) -> bool:
        """Whether every part is text or an embedding, whose plain similarity is the cosine."""
        return all(part.unit for part in self.parts)

    @functools.cached_property
    def standardized(self) -> Array:
        """For each dense feature, whether it is in units of its own and has to be standardised."""
        parts = [part for part in self.parts if not part.sparse]
        wanted = np.array([part.standardize for part in parts], dtype=bool)
        return wanted.repeat([part.width for part in parts])

    @functools.cached_property
    def numbers(self) -> tuple[str, ...] | None:
        """The columns, when the features are just the user's own numbers."""
        only, *others = self.parts
        if others or name_of(only.encoder) != "number":
            return None
        return only.columns


@dataclass(frozen=True)
class Cells:
    """Columns as one string, or one set of tokens and words, for each row."""

    columns: tuple[str, ...]
    accepts: str
    numbers = None

    def encode(self, table: Table) -> Array:
        rows = zip(*(table.column(name) for name in self.columns), strict=True)
        if self.accepts == "text":
            return objects(" ".join(filter(None, cells)) for cells in rows)
        return objects(frozenset(token for cell in cells if cell for token in _tokens(cell)) for cells in rows)

    def with_costly_features(self, table: Table, *, items: bool = False) -> Table:
        return table

    def reusing_costly_features(self, table: Table, rows: Array, encoded: Table) -> Table:
        return table


def _tokens(cell: str | tuple[str, ...]) -> Iterable[str]:
    return _WORD.findall(cell.casefold()) if isinstance(cell, str) else cell


View: TypeAlias = Encoding | Cells
