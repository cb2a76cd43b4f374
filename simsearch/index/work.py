"""The cost model: the work that each step of a search takes, in rough nanoseconds for one query of a batch.

The constants were timed once, on a core with AVX2. Only their ratios matter, and no build times anything.
"""

from simsearch.protocols import IndexKind


def is_counted(kind: IndexKind) -> bool:
    return hasattr(kind, "work")


def of(kind: IndexKind, count: int, dimensions: int, scanned: float) -> float:
    """A kind's own count for a query that scans `scanned` of its vectors, or 0 if it offers none."""
    return float(kind.work(count, dimensions, scanned)) if hasattr(kind, "work") else 0.0


def products(count: float, dimensions: int) -> float:
    """Comparing a query with vectors through BLAS."""
    return count * (1 + 0.05 * dimensions)


def decoding(count: float, dimensions: int) -> float:
    """Scanning vectors that are stored in one or two bytes a dimension."""
    return count * (2 + 0.2 * dimensions)


def look_ups(count: float, dimensions: int) -> float:
    """Making a query's tables for 4-bit codes, and scanning the codes with them."""
    return dimensions * (50 + 0.04 * count)


def rescoring(count: float, dimensions: int) -> float:
    """Picking hits, and fetching their exact vectors from all over memory."""
    return count * (150 + 0.7 * dimensions)
