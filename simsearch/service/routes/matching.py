"""Is it the same thing? Verdicts on pairs, matches, clusters, and the pairs worth asking about."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from fastapi import Response
from pydantic import BaseModel, Field

from simsearch.collection.dedupe import Clusters
from simsearch.collection.results import Result
from simsearch.collection.serving import remembered, standing_feedback
from simsearch.service import replies
from simsearch.service.bodies import Body, Id, Limits, Results, Row
from simsearch.service.routing import Routes


class _Verdicts(Body):
    min_probability: float = Field(0.5, ge=0, le=1)
    explain: bool = Field(False, description="Include what each column adds to the log odds.")


class Compare(_Verdicts):
    pairs: list[dict[str, Id]] = Field(examples=[[{"id_a": "3", "id_b": "7"}]])
    queries: list[Row] | None = Field(None, description="Rows that id_a names, by their ids or else their positions.")

    @property
    def query_rows(self) -> Sequence[Any]:
        return self.queries or ()

    def check(self, limits: Limits) -> None:
        limits.check(max(len(self.pairs), len(self.queries or ())))


class Match(_Verdicts):
    queries: list[Row]
    one_to_one: bool = Field(False, description="Give no item to two rows.")
    map: dict[str, str] | None = Field(None, description="For a column of the queries, the items' name for it.")

    @property
    def query_rows(self) -> Sequence[Any]:
        return self.queries or ()

    def check(self, limits: Limits) -> None:
        limits.check(len(self.queries))


class Dedupe(_Verdicts):
    singles: bool = Field(True, description="Include the items that have no duplicate.")


class Download(Body):
    min_probability: float = Field(0.5, ge=0, le=1)
    merged: bool = Field(False, description="One complete row for each cluster, in place of one for each item.")


class Suggest(Body):
    n: int = Field(10, ge=1)
    queries: list[Row] | None = Field(None, description="Suggest pairs of one of these rows and an item.")

    @property
    def query_rows(self) -> Sequence[Any]:
        return self.queries or ()

    def check(self, limits: Limits) -> None:
        limits.check(max(self.n, len(self.queries or ())))


class Pair(BaseModel):
    id_a: str
    id_b: str
    probability: float


class Verdict(Pair):
    score: float
    similar: bool


class Matched(BaseModel):
    query: str
    id: str | None = Field(description="Null when nothing matches.")
    probability: float


class Member(BaseModel):
    id: str
    cluster: str = Field(description="The id of the cluster's most typical item.")
    probability: float


def add_to(routes: Routes) -> None:
    items = routes.items

    def options(body: _Verdicts) -> dict[str, Any]:
        return {"min_probability": body.min_probability, "explain": body.explain}

    def compare(body: Compare) -> Result:
        """A probability and a verdict for each pair."""
        return items.compare(body.pairs, queries=body.queries, **options(body))

    def match(body: Match) -> Result:
        """Each row's match among the items, or none."""
        return items.match(body.queries, one_to_one=body.one_to_one, map=body.map, **options(body))

    def clusters_of(min_probability: float, explain: bool) -> Clusters:
        asked = (min_probability, explain, standing_feedback(items))
        return remembered(
            items, "dedupe", asked, lambda: items.dedupe(min_probability=min_probability, explain=explain)
        )

    def dedupe(body: Dedupe) -> Result:
        """Each item's cluster of duplicates."""
        clusters = clusters_of(body.min_probability, body.explain)
        return clusters if body.singles else clusters.take(np.flatnonzero(clusters.sizes > 1).tolist())

    def dedupe_csv(body: Download) -> Response:
        """What `simsearch dedupe --csv` prints."""

        def work() -> Result:
            clusters = clusters_of(body.min_probability, explain=False)
            return clusters.merged() if body.merged else clusters

        return replies.csv(items, routes.limits, work)

    def suggest(body: Suggest) -> Result:
        """The pairs most worth asking a person about. Send the answers to /feedback."""
        return items.suggest(body.n, queries=body.queries)

    costly, scans = routes.lanes.costly, routes.lanes.scans  # the first verdict under a model fits its pair scorer
    routes.read("/compare", Compare, compare, reply=Results[Verdict], lane=costly)
    routes.read("/match", Match, match, reply=Results[Matched], lane=costly)
    routes.read("/dedupe", Dedupe, dedupe, reply=Results[Member], lane=scans)
    routes.post("/dedupe.csv", Download, routes.in_lane(dedupe_csv, scans), described_by=dedupe_csv)
    routes.read("/suggest", Suggest, suggest, reply=Results[Pair], lane=scans)
