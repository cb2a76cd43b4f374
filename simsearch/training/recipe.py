"""Training a learner, and turning whatever it returns into a similarity that can be served."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loaded before training starts, so that serial_blas limits its threads too)

from simsearch.learners.by_columns import event_counts, placed_by_columns
from simsearch.learners.mixing import join_maps
from simsearch.learners.task import Task
from simsearch.model.own_vectors import OwnVectors
from simsearch.model.ranker import Ranker
from simsearch.numeric.algebra import bilinear_factors, psd_root
from simsearch.numeric.arrays import Array, Features
from simsearch.protocols import ItemVectors, Matrix, Similarity
from simsearch.protocols.learner import Effort
from simsearch.registry.blame import blaming, fault
from simsearch.registry.lookup import name_of
from simsearch.similarities.calls import checked
from simsearch.similarities.embedding import Embedding
from simsearch.similarities.maps import Affine, chain
from simsearch.similarities.served import Projection, servable, space_of
from simsearch.tables import Schema

_ROUNDING = 1e-4  # of the largest eigenvalue: a negative one smaller than this is forgiven
_WIDTH_OF_AVERAGES = 1.5  # times the widest member; members mostly agree, so the rest is redundant


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a similarity, but the rows."""

    learner: Any
    scaling: str = "standard"
    partners: tuple["Recipe", ...] = ()
    """Other distances to average this one with."""
    rank: int | None = None
    """The dimensions of that average."""
    effort: Effort = "normal"

    @property
    def members(self) -> tuple["Recipe", ...]:
        return (Recipe(self.learner, self.scaling), *self.partners)

    @property
    def name(self) -> str:
        return " + ".join(name_of(member.learner) for member in self.members)

    def with_settings(self, **settings: Any) -> "Recipe":
        return replace(self, learner=replace(self.learner, **settings))

    def train(self, task: Task) -> Similarity:
        if not task.trial and task.effort != self.effort:
            task = replace(task, effort=self.effort)
        return self.join([member._train_alone(task) for member in self.members], task.inputs)

    def train_on_events(self, task: Task, schema: Schema, row_keys: Array) -> Ranker:
        """`row_keys` are those of the rows' ids."""
        task = task.prepared(self.scaling, getattr(self.learner, "reads_sparse", False))
        with blaming(self.learner):
            learned = self.learner.fit(task)
        if not isinstance(learned, ItemVectors):
            raise fault(
                self.learner, f"returned {type(learned).__name__} from fit, where protocols.ItemVectors was due"
            )
        shape = (len(row_keys), *np.shape(learned.queries)[-1:])
        queries = checked(self.learner, learned.queries, shape).astype(np.float32, copy=False)
        items = checked(self.learner, learned.items, shape).astype(np.float32, copy=False)
        rows = np.flatnonzero(event_counts(task))
        rows = rows[np.argsort(row_keys[rows])]
        columns = learned.columns or placed_by_columns(task, queries, items)
        space = space_of(columns)
        if space.metric != "ip" or space.to_scores is None or space.embed_items(task.inputs[:1]).shape[1] < shape[1]:
            raise fault(self.learner, 'must give `columns` an exact space with the metric "ip", as wide as its vectors')
        return Ranker(schema, task.view, columns, own_vectors=OwnVectors(row_keys[rows], queries[rows], items[rows]))

    def join(self, trained: Sequence[Similarity], inputs: Features) -> Similarity:
        """The average of the members' squared distances, each scaled to the same mean."""
        if len(trained) == 1:
            return trained[0]
        maps = [each.query_map for each in trained if isinstance(each, Projection)]
        widest = max(map(inputs[:1]).shape[1] for map in maps)
        rank = self.rank or 8 * round(_WIDTH_OF_AVERAGES * max(widest, 8) / 8)
        return Projection(join_maps([(map, len(maps) ** -0.5) for map in maps], inputs, rank))

    def _train_alone(self, task: Task) -> Similarity:
        learner = self.learner
        embeds = hasattr(learner, "embed")
        task = task.prepared(self.scaling, embeds and getattr(learner, "reads_sparse", False))
        with blaming(learner):
            learned = learner.fit(task)
        if isinstance(learned, Matrix):
            return _from_matrix(learner, learned, task)
        if isinstance(learned, Mapping) and embeds:
            return _from_state(learner, dict(learned), task)
        if hasattr(learned, "space"):
            return learned  # type: ignore[no-any-return]
        if hasattr(learned, "pairwise"):
            return servable(learned, task.inputs, task.seed)
        due = "a dict of arrays for embed" if embeds else "a protocols.Matrix"
        problem = f"returned {type(learned).__name__} from fit, where {due} was due"
        if isinstance(learned, Mapping):
            problem += ". To return arrays, give it an embed method"
        raise fault(learner, problem)


def reads_events(learner: object) -> bool:
    """For a learner, or its class."""
    return bool(getattr(learner, "reads_events", False))


def can_average(similarity: Similarity) -> bool:
    return isinstance(similarity, Projection) and similarity.metric == "l2" and similarity.item_map is None


def _from_state(learner: object, state: dict[str, Any], task: Task) -> Projection:
    prepare = task.scale
    if hasattr(learner, "projection"):
        with blaming(learner):
            matrix = learner.projection(state)
        if matrix is not None:
            matrix = checked(learner, matrix, (task.features.shape[1], *np.shape(matrix)[-1:]))
            prepare = chain(prepare, Affine(matrix))
    embedding = Embedding(learner, state)
    width = embedding(prepare(task.inputs[:1])).shape[1]
    return Projection(chain(prepare, replace(embedding, width=width)))


def _from_matrix(learner: object, learned: Matrix, task: Task) -> Projection:
    """Factor A, and fuse the factors with the scaling."""
    width = task.features.shape[1]
    matrix = checked(learner, learned.A, (width, width)).astype(np.float64)
    if learned.form == "bilinear":
        left, right = bilinear_factors(matrix)
        return Projection(chain(task.scale, Affine(left)), "ip", chain(task.scale, Affine(right)))
    if learned.form != "mahalanobis":
        raise fault(learner, f'returned the form {learned.form!r}, which must be "mahalanobis" or "bilinear"')
    values = np.linalg.eigvalsh(matrix + matrix.T) / 2
    if values[0] < -_ROUNDING * abs(values[-1]):
        raise fault(learner, f'returned a matrix with the eigenvalue {values[0]:.3g}; "mahalanobis" needs none below 0')
    return Projection(chain(task.scale, Affine(psd_root(matrix).T)))
