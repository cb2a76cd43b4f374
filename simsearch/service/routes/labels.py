"""The labels that look wrong, and those that a person has confirmed."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from simsearch.collection.results import Result
from simsearch.collection.serving import label_decisions, remembered, sole_writer
from simsearch.errors import StaleError
from simsearch.service.bodies import Body, Id, Limits, Results, Where
from simsearch.service.replies import CHANGED_MEANWHILE, Facts, Lines
from simsearch.service.routes.items import Item
from simsearch.service.routing import Routes


class Audit(Body):
    n: int = Field(20, ge=1)
    where: Where = None

    def check(self, limits: Limits) -> None:
        limits.check(self.n)


class LabelIssue(BaseModel):
    id: str
    label: Any
    suggested: Any
    neighbors: list[str]


class Confirm(Body):
    ids: list[Id]
    labels: list[Any] | None = Field(None, description="Correct the labels to these first.")
    undo: bool = Field(False, description="Leave the labels unconfirmed.")
    was: list[tuple[Any, bool]] | None = Field(
        None, description="Refuse, with 409, unless each item still has this label, and is confirmed or not as given."
    )

    @model_validator(mode="after")
    def _one_for_each(self) -> Self:
        if self.was is not None and len(self.was) != len(self.ids):
            raise ValueError("Give one entry of was for each id")
        return self

    @property
    def logged_ids(self) -> Sequence[Id]:
        return self.ids

    def check(self, limits: Limits) -> None:
        limits.check(len(self.ids))


class Confirmed(Body):
    ids: list[Id] | None = Field(None, description="Only among these items.")
    fields: bool = Field(True, description="Include each item's stored row.")

    @property
    def is_costly(self) -> bool:
        return self.ids is None and self.fields

    def check(self, limits: Limits) -> None:
        limits.check(len(self.ids or ()))


def add_to(routes: Routes) -> None:
    items = routes.items

    def audit(body: Audit) -> Result:
        """The labels that are most probably wrong. It trains several models, so it may take minutes."""
        return remembered(items, "audit", repr(body), lambda: items.audit(body.n, where=body.where))

    def confirm(body: Confirm) -> Facts:
        """Store that some labels are right, all or none, so that an audit leaves them out."""
        with sole_writer(items):
            if body.was is not None and label_decisions(items, body.ids) != body.was:
                raise StaleError(CHANGED_MEANWHILE)
            count = items.confirm(body.ids, label=body.labels, undo=body.undo)
            return {"unconfirmed" if body.undo else "confirmed": count, "now": label_decisions(items, body.ids)}

    def confirmed(body: Confirmed) -> Lines:
        """The items whose labels are confirmed."""
        found = items.confirmed(body.ids)
        return found if body.fields else ({"id": line["id"], "label": line["label"]} for line in found)

    routes.read("/audit", Audit, audit, reply=Results[LabelIssue], lane=routes.lanes.scans)
    routes.write("POST", "/confirm", Confirm, confirm)
    routes.read("/confirmed", Confirmed, confirmed, reply=Results[Item])
