"""What a learner is given: `protocols.Task`, over encoded rows."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from simsearch.encoders import Encoding, View
from simsearch.encoders.views import EncodedColumns
from simsearch.learners.preparation import dense_scaler, text_directions
from simsearch.learners.supervision import Supervision
from simsearch.numeric.arrays import Array, Features, is_sparse
from simsearch.protocols.learner import Effort, FeatureGroup
from simsearch.similarities.maps import Affine, Map, Rescale, apply, chain, standardizer


@dataclass(frozen=True, eq=False)
class Task:
    """Learners are typed against the protocol, so only training sees `view`, `known` and `prepared`."""

    inputs: Features
    view: View
    known: Supervision
    seed: int = 0
    effort: Effort = "normal"
    trial: bool = False
    scaling: str = "standard"
    stays_sparse: bool = False
    events: Features | None = None
    cache: dict[Any, Any] = field(default_factory=dict, init=False)

    def prepared(self, scaling: str, reads_sparse: bool) -> "Task":
        """The same rows, with features as one learner wants them."""
        stays_sparse = reads_sparse and is_sparse(self.inputs)
        if not self.can_be_scaled:
            scaling = "standard"
        if (scaling, stays_sparse) == (self.scaling, self.stays_sparse):
            return self
        other = replace(self, scaling=scaling, stays_sparse=stays_sparse)
        shared: Task = self.cache.setdefault((Task, scaling, stays_sparse), other)
        return shared

    @property
    def can_be_scaled(self) -> bool:
        """Whether one scaling differs from another here."""
        return not is_sparse(self.inputs) and any(group.kind == "number" for group in self.groups)

    @functools.cached_property
    def features(self) -> Features:
        if self.stays_sparse:
            return self.scale(self.inputs)
        features = apply(self.scale, self.inputs)
        features.flags.writeable = False  # candidates share it
        return features

    @functools.cached_property
    def labels(self) -> Array:
        labelled = self.known.labels.rows
        labels = np.full(len(self.known), -1)
        labels[labelled] = np.unique(self.known.labels.codes[labelled], return_inverse=True)[1]
        labels.flags.writeable = False
        return labels

    @property
    def quantities(self) -> Array | None:
        return self.known.quantities

    @functools.cached_property
    def supervision(self) -> Supervision:
        if self.known.labelled:
            return self.known
        return replace(self.known, features=lambda: self.prepared(self.scaling, False).features)

    @functools.cached_property
    def groups(self) -> Sequence[FeatureGroup]:
        if not isinstance(self.view, Encoding):
            return ()
        return tuple(_group(part, span) for part, span in self.view.spans())

    @functools.cached_property
    def standardize(self) -> Affine | Rescale:
        return standardizer(self.inputs, self._encoding.standardized)

    @functools.cached_property
    def scale(self) -> Map:
        if not is_sparse(self.inputs):
            return dense_scaler(self.inputs, self._encoding.standardized, self.scaling, self.seed)
        if self.stays_sparse:
            return self.standardize
        leading = len(self._encoding.standardized)
        return chain(self.standardize, text_directions(self.inputs, leading, self.seed))

    @property
    def _encoding(self) -> Encoding:
        assert isinstance(self.view, Encoding)
        return self.view


def _group(part: EncodedColumns, span: slice) -> FeatureGroup:
    kind: Literal["number", "cosine", "other"] = "other"
    sections: tuple[int, ...] = (part.width,)
    if part.standardize:
        kind = "number"
        sections = (1,) * part.width
    elif part.unit:
        kind = "cosine"
    if hasattr(part.encoder, "sections"):
        sections = tuple(part.encoder.sections(part.state))
    return FeatureGroup(part.columns, span, kind, part.sparse, sections)
