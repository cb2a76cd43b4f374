"""Reading and changing the items."""

from collections.abc import Sequence
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel, Field
from starlette.convertors import PathConvertor, register_url_convertor

from simsearch.collection.results import Result
from simsearch.service import replies
from simsearch.service.bodies import FEW_HITS, Body, Id, Limits, Results, Row, Where
from simsearch.service.replies import Lines
from simsearch.service.routing import Routes


class _AnyId(PathConvertor):
    regex = r"[\s\S]+"  # `path` drops a final newline, and so would name another item


register_url_convertor("simsearch_id", _AnyId())
_ITEM = "/items/{id:simsearch_id}"


class Items(Body):
    items: list[Row] = Field(description="A row may hold its id and label, under the collection's column names.")
    ids: list[Id] | None = None
    labels: list[Any] | None = None

    @property
    def logged_ids(self) -> Sequence[Id]:
        return self.ids or ()

    def check(self, limits: Limits) -> None:
        limits.check(len(self.items))


class Filter(Body):
    where: Where = None


class Count(Filter):
    by: str | None = Field(None, description="A column, whose commonest values are counted.")


class Select(Filter):
    sort: str | list[str] | None = Field(None, description="A column; with a minus before it, the largest first.")
    limit: int | None = Field(None, ge=0, description="By default, the server's largest batch.")
    offset: int = Field(0, ge=0)

    @property
    def is_costly(self) -> bool:
        return self.limit is None or self.limit > FEW_HITS or self.sort is not None

    def check(self, limits: Limits) -> None:
        limits.check(self.limit or 0)


class Ids(Body):
    ids: list[Id]

    def check(self, limits: Limits) -> None:
        limits.check(len(self.ids))


class Remove(Filter):
    ids: list[Id] | None = None
    erase: bool = Field(False, description="Leave no trace in any file. It may train the model again.")

    @property
    def logged_ids(self) -> Sequence[Id]:
        return () if self.erase else self.ids or ()

    def check(self, limits: Limits) -> None:
        limits.check(len(self.ids or ()))


class Item(BaseModel):
    id: str
    label: Any
    fields: dict[str, Any] = {}


def add_to(routes: Routes) -> None:
    items = routes.items

    @routes.reads.get(_ITEM)
    def get_item(id: str) -> Response:
        """An item's stored row."""
        return replies.facts(items, lambda: {"id": id, "fields": items.get([id])[0]})

    @routes.writes.delete(_ITEM)
    async def delete_item(request: Request, id: str) -> Response:
        """Remove an item."""
        return await routes.written(request, lambda: remove_one(id), [id])

    def remove_one(id: str) -> dict[str, Any]:
        items.remove([id])
        return {"removed": 1, "items": len(items)}

    def put_items(body: Items) -> dict[str, Any]:
        """Insert rows, or update the items that have their ids, all or none."""
        ids = items.add(body.items, body.ids, label=body.labels)
        return {"added": ids.added, "replaced": ids.replaced, "items": len(items), "ids": list(ids)}

    def update_items(body: Items) -> dict[str, Any]:
        """Change only the columns that each row gives, all or none. Null empties a cell."""
        return {"updated": items.update(body.items, body.ids, label=body.labels), "items": len(items)}

    def remove(body: Remove) -> dict[str, Any]:
        """Remove the items with some ids, those that pass a filter, or those of the ids that pass it."""
        return {"removed": items.remove(body.ids, where=body.where, erase=body.erase), "items": len(items)}

    def select(body: Select) -> Result:
        """A page of the items that pass a filter, sorted or in the order that they were added."""
        limit = routes.limits.max_batch if body.limit is None else body.limit
        return items.select(body.where, limit, body.offset, sort=body.sort)

    def count(body: Count) -> Response:
        """How many items pass a filter. With `by`, the results are as many values as a batch may have, with counts."""
        if body.by is None:
            return replies.facts(items, lambda: {"count": items.count(body.where)})
        limits = routes.limits
        counts = replies.results(items, limits, lambda: items.count(body.where, by=body.by).page(0, limits.max_batch))
        return counts.response()

    def thumbnails(body: Ids) -> Lines:
        """For each id, the stored small copies of its pictures as data URLs, by column."""
        return items.thumbnails(body.ids)

    routes.read("/select", Select, select, reply=Results[Item])
    routes.post("/count", Count, routes.in_lane(count), described_by=count)
    routes.read("/thumbnails", Ids, thumbnails)
    routes.write("PUT", "/items", Items, put_items)
    routes.write("PATCH", "/items", Items, update_items)
    routes.write("POST", "/remove", Remove, remove)
