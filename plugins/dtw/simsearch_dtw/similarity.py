"""Dynamic time warping, computed by dtaidistance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dtaidistance import dtw  # type: ignore[import-untyped]
from numpy.typing import NDArray

from simsearch.protocols import setting


@dataclass(frozen=True)
class TimeWarping:
    """Minus the distance between two series once time is stretched to align them. The columns are the time steps.

    It is not positive semi-definite. The alignment stays within a band about the diagonal (Sakoe and Chiba, 1978).
    """

    accepts = "vector"
    distance = True
    window: float = setting(0.2, "how far a step may move, as a share of the length; 0 is Euclidean", least=0, most=1)
    normalize: bool = setting(True, "give each series the mean 0 and the deviation 1, so that only its shape counts")

    def pairwise(self, queries: NDArray[Any], items: NDArray[Any]) -> NDArray[Any]:
        series = np.vstack([queries, items]).astype(np.float64, order="C")
        if self.normalize:
            series -= series.mean(axis=1, keepdims=True)
            varies = np.ptp(series, axis=1, keepdims=True) > 0
            series = np.divide(series, series.std(axis=1, keepdims=True), out=np.zeros_like(series), where=varies)
        distances = dtw.distance_matrix(
            series,
            block=((0, len(queries)), (len(queries), len(series))),
            window=1 + round(self.window * series.shape[1]),  # the library counts the diagonal
            compact=True,
            use_c=True,
        )
        return np.reshape(0 - np.asarray(distances), (len(queries), len(items)))
