"""What a search asks for, beside its queries."""

from typing import NamedTuple

from simsearch.filters.conditions import Conditions


class Request(NamedTuple):
    k: int
    conditions: Conditions = ()
    exact: bool = False
    budget: int | None = None
    """For finding near copies of text quickly: the most postings that a query may read in a shard."""
    model_only: bool = True
    """Whether every query goes to the ranker as a whole row. Votes and thresholds are calibrated on those scores."""
    text_only: bool = False
    """Compare only the text columns, by their plain cosines, whatever else a query gives."""
