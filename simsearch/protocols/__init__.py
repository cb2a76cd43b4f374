"""What plugins implement. This module is public.

A plugin, unless it is a command, is a frozen dataclass. Its fields of type bool, int, float, str or Literal (or None)
are its settings, reached by `--set`; `setting` gives one help and a range. Its docstring is its help. Everywhere, a
higher score means more alike. Arrays that a plugin is given may be read-only, and float32 or float64.
"""

from simsearch.progress import step
from simsearch.protocols.components import Encoder, Exporter, IndexKind, IndexStructure, Reader, Reranker
from simsearch.protocols.decoding import read_text
from simsearch.protocols.learner import FeatureGroup, GivenPairs, ItemVectors, Learner, Matrix, Supervision, Task
from simsearch.protocols.similarity import Adaptive, Indexable, Metric, Similarity, Space
from simsearch.registry.settings import setting

__all__ = [
    "Adaptive",
    "Encoder",
    "Exporter",
    "FeatureGroup",
    "GivenPairs",
    "IndexKind",
    "IndexStructure",
    "Indexable",
    "ItemVectors",
    "Learner",
    "Matrix",
    "Metric",
    "Reader",
    "Reranker",
    "Similarity",
    "Space",
    "Supervision",
    "Task",
    "read_text",
    "setting",
    "step",
]
