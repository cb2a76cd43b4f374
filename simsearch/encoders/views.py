"""A view turns a table into one batch of features: encoded vectors, texts or sets."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from simsearch.arrays import Array, Features, is_sparse, objects
from simsearch.errors import SimsearchError, listed, unknown
from simsearch.protocols import Encoder, Similarity
from simsearch.registry import CORE, blaming, fault, name_of, registry
from simsearch.serialization import storable
from simsearch.tables.table import Schema, Table

_KEPT = "\0"  # begins the name of a table column that holds an encoder's output; no user's column can


@storable("encoded-columns")
@dataclass(frozen=True, eq=False)
class EncodedColumns:
    """Columns, their encoder, and what it remembers."""

    columns: tuple[str, ...]
    encoder: Encoder
    state: Mapping[str, Any]
    width: int = 0
    sparse: bool = False

    @property
    def kept_name(self) -> str | None:
        """An encoder marked `keep` is slow and learns nothing from the rows, so its output is stored beside them."""
        return _KEPT + self.columns[0] if getattr(self.encoder, "keep", False) else None

    def encode(self, table: Table) -> Features:
        if self.kept_name and self.kept_name in table.others:
            return table.others[self.kept_name]
        with blaming(self.encoder):
            features = self.encoder.encode(_values(table, self.columns, self.encoder), self.state)
            features = features.tocsr() if hasattr(features, "tocsr") else np.asarray(features)
            finite = np.isfinite(features.data if is_sparse(features) else features).all()
        if features.ndim != 2 or features.shape != (len(table), self.width or features.shape[1]):
            wanted = f"({len(table)}, {self.width or 'features'})"
            raise fault(self.encoder, f"returned shape {features.shape} where {wanted} was due")
        if not finite:
            raise fault(self.encoder, f"returned NaN or infinity for {listed(self.columns)}")
        return features


def _values(table: Table, columns: tuple[str, ...], encoder: Encoder) -> Array:
    return table.matrix(columns) if encoder.accepts == "number" else table.column(columns[0])


@storable("encoding")
@dataclass(frozen=True, eq=False)
class Encoding:
    """Features side by side, the dense ones first. The whole is sparse if any part is."""

    parts: tuple[EncodedColumns, ...]

    def encode(self, table: Table) -> Features:
        encoded = [part.encode(table) for part in self.parts]
        if not self.sparse:
            return encoded[0] if len(encoded) == 1 else np.hstack(encoded)
        from scipy import sparse

        return sparse.hstack([sparse.csr_array(features) for features in encoded], format="csr")

    def keep(self, table: Table) -> Table:
        """The table with the output of slow encoders attached, so that it is computed once."""
        if not self._kept:
            return table
        return replace(
            table, others={**table.others, **{name: part.encode(table) for name, part in self._kept.items()}}
        )

    @functools.cached_property
    def _kept(self) -> dict[str, EncodedColumns]:
        return {part.kept_name: part for part in self.parts if part.kept_name}

    def spans(self) -> Iterator[tuple[EncodedColumns, slice]]:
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
        return all(getattr(part.encoder, "unit", False) for part in self.parts)

    @functools.cached_property
    def standardized(self) -> Array:
        """For each dense feature, whether it is in units of its own and has to be standardised."""
        parts = [part for part in self.parts if not part.sparse]
        wanted = np.array([getattr(part.encoder, "standardize", False) for part in parts], dtype=bool)
        return wanted.repeat([part.width for part in parts])

    @functools.cached_property
    def numbers(self) -> tuple[str, ...] | None:
        """The columns, when the features are just the user's own numbers."""
        only, *others = self.parts
        return only.columns if not others and name_of(only.encoder) == "number" else None


@storable("cells")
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

    def keep(self, table: Table) -> Table:
        return table


def _tokens(cell: str | tuple[str, ...]) -> Any:
    # Vowel signs of Indic and South-East Asian scripts are parts of words, though \w leaves them out.
    return (
        re.findall(r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u109f]+", cell.casefold()) if isinstance(cell, str) else cell
    )


View: TypeAlias = Encoding | Cells


def kept_with(column: str) -> str:
    """The name under which a table holds the kept encoding of a column."""
    return _KEPT + column


def choose_encoders(schema: Schema, chosen: Mapping[str, Encoder]) -> dict[tuple[str, ...], Encoder]:
    """An encoder for every feature: the one in `chosen`, whose keys are "column" or "a,b", else its type's own."""
    encoders: dict[tuple[str, ...], Encoder] = {}
    left = dict.fromkeys(schema.features)
    for key, encoder in chosen.items():
        columns = (key,) if key in left else tuple(name.strip() for name in key.split(","))
        for name in columns:
            if name not in left:
                raise unknown("feature column left to encode named", name, left)
            if schema.types[name] != encoder.accepts:
                raise SimsearchError(
                    f"The encoder {name_of(encoder)!r} reads {encoder.accepts} columns, but {name!r} is read as "
                    f"{schema.types[name]}. Choose another column, or give --type {name}={encoder.accepts}."
                )
            del left[name]
        groups = [columns] if encoder.accepts == "number" else [(name,) for name in columns]
        encoders |= dict.fromkeys(groups, encoder)
    numbers = tuple(name for name in left if schema.types[name] == "number")
    groups = [numbers] * bool(numbers) + [(name,) for name in left if schema.types[name] != "number"]
    return {group: registry().load("encoder", schema.types[group[0]], CORE)() for group in groups} | encoders


def fit_encoding(
    table: Table, schema: Schema, chosen: Mapping[str, Encoder] | None = None, earlier: View | None = None
) -> Encoding:
    """Fit the encoders to a table. Those whose output is kept are taken over from an `earlier` view."""
    kept = {part.columns: part for part in getattr(earlier, "parts", ()) if part.kept_name}
    parts = []
    for columns, encoder in choose_encoders(schema, chosen or {}).items():
        if columns in kept:
            parts.append(kept[columns])
            continue
        with blaming(encoder):
            part = EncodedColumns(columns, encoder, dict(encoder.fit(_values(table, columns, encoder))))
        trial = part.encode(table.take(slice(1)))
        parts.append(replace(part, width=trial.shape[1], sparse=is_sparse(trial)))
    return Encoding(tuple(sorted(parts, key=lambda part: part.sparse)))


def fit_view(
    table: Table,
    schema: Schema,
    similarity: Similarity | None,
    chosen: Mapping[str, Encoder] | None = None,
    earlier: View | None = None,
) -> View:
    """The view that gives a similarity what it accepts. Vectors are in the user's own units."""
    accepts, name = getattr(similarity, "accepts", None) if similarity else "vector", name_of(similarity)
    found = listed(f"{column} ({schema.types[column]})" for column in schema.features)
    if accepts == "vector":
        encoding = fit_encoding(table, schema, chosen, earlier)
        if similarity and encoding.sparse and not getattr(similarity, "sparse", False):
            raise SimsearchError(
                f"The similarity {name!r} compares numbers or vectors, but the features are {found}. "
                "Pick columns with --columns, or a similarity for text such as cosine, jaccard or edit."
            )
        return encoding
    if accepts not in ("text", "set"):
        raise fault(similarity, f'has accepts = {accepts!r}, which must be "vector", "text" or "set"')
    types = ("text", "category", "tokens") if accepts == "set" else ("text", "category")
    if any(schema.types[column] not in types for column in schema.features):
        raise SimsearchError(
            f"The similarity {name!r} compares {' or '.join(types)} columns, but the features are {found}. "
            "Pick columns with --columns, change a type with --type COLUMN=text, or choose another similarity."
        )
    return Cells(schema.features, accepts)
