"""The tools. Each method's docstring and parameters are what the model reads."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field

from simsearch import Collection, SimsearchError
from simsearch_mcp.columns import UNREADABLE, columns_of
from simsearch_mcp.replies import MOST_CHARACTERS, SHORT_CELL, listing, shortened, within

Row = dict[str, Any]
Reply = dict[str, Any]
Query = Annotated[str | None, Field(max_length=100_000, description="A text.")]
QueryRow = Annotated[Row | None, Field(description="In place of a text: values for the compared columns.")]
ItemId = Annotated[str | int | None, Field(description="In place of a text: the id of a stored item.")]
Filter = Annotated[Row | None, Field(description="Look only among the items that pass this filter.")]
Ids = Annotated[list[str | int], Field(min_length=1, max_length=100)]

_PASSAGE_CHARACTERS = 1500
_ROW_CHARACTERS = 1500
_LIKELIEST = 5
_PLACE = ("line", "page", "heading")
_FACTS = ("items", "task", "learner", "heldout", "retrain_due")  # not the settings, which may hold paths


class Judgement(BaseModel):
    id_a: str | int
    id_b: str | int
    similar: bool


@dataclass(frozen=True)
class Tools:
    collection: Collection

    def search(
        self,
        query: Query = None,
        row: QueryRow = None,
        id: ItemId = None,
        k: Annotated[int, Field(ge=1, le=50, description="How many hits.")] = 5,
        where: Filter = None,
        offset: Annotated[int, Field(ge=0, le=1000, description="Skip so many of the best hits.")] = 0,
    ) -> Reply:
        """Find the items most like a text (`query`), a `row` or a stored item (`id`), best first.

        A higher score is more alike. A long text is shown by its best passage; `get` reads the rest.
        """
        queries = _queries(query, row, id)
        if queries is None:
            hits = self.collection.similar_to([id], k, where=where, offset=offset)
        else:
            hits = self.collection.search(queries, k, where=where, offset=offset)
        facts = self._facts()
        found = [_hit(hit, facts) for hit in hits.to_dicts()[0]["hits"]]
        return listing("hits", found, "Use `offset` for the next.")

    def get(
        self,
        ids: Ids,
        columns: Annotated[list[str] | None, Field(description="Only these columns.")] = None,
        start: Annotated[int, Field(ge=0, description="The character from which to read on in a cut text.")] = 0,
    ) -> Reply:
        """Read stored items by id. The fewer are asked for, the more of each long text is shown."""
        facts = self._facts()
        room = max(MOST_CHARACTERS // len(ids), _ROW_CHARACTERS)
        items = []
        for id, row in zip(ids, self.collection.get(ids), strict=True):
            if absent := set(columns or ()) - row.keys():
                raise SimsearchError(f"There is no column named {min(absent)!r}. `info` lists them.")
            cells = {name: row[name] for name in columns} if columns else _readable(row, facts)
            long_cells = sum(shortened(cell) is not cell for cell in cells.values())
            each = max(room // (long_cells + 1), SHORT_CELL)
            cut = {name: shortened(cell, each, start) for name, cell in cells.items()}
            items.append({"id": str(id), "fields": within(cut, room)})
        return listing("items", items, "Ask again for the others.")

    def classify(self, query: Query = None, row: QueryRow = None, id: ItemId = None, where: Filter = None) -> Reply:
        """Label a text (`query`), a whole `row` or a stored item (`id`) by the vote of its nearest labelled items.

        `confidence` is the probability that the label is right. Where labels are numbers, it gives an estimate.
        """
        ask = self.collection.predict if self._facts()["task"] == "regress" else self.collection.classify
        (answer,) = ask(_queries(query, row, id), ids=None if id is None else [id], where=where).to_dicts()
        del answer["query"]
        answer["neighbors"] = answer["neighbors"][:_LIKELIEST]
        if "probabilities" in answer:
            likeliest = list(answer["probabilities"].items())[:_LIKELIEST]
            answer["probabilities"] = {label: _rounded(chance) for label, chance in likeliest}
        return {key: shortened(_rounded(value), _ROW_CHARACTERS) for key, value in answer.items()}

    def info(self) -> Reply:
        """How many items there are now, their columns, and how well the learned similarity did on held-out items."""
        facts = self._facts()
        return {key: facts[key] for key in _FACTS} | {"columns": columns_of(self.collection, facts)}

    def add(self, rows: Annotated[list[Row], Field(min_length=1, max_length=100)]) -> Reply:
        """Add rows, all or none. A row with a known id changes the columns that it gives of that item."""
        ids = self.collection.add(rows)
        return listing("ids", ids, "All were stored.") | {"added": ids.added, "replaced": ids.replaced}

    def remove(self, ids: Ids) -> Reply:
        """Remove items by id, all or none. This cannot be undone."""
        return {"removed": self.collection.remove(ids)}

    def feedback(self, pairs: Annotated[list[Judgement], Field(min_length=1, max_length=100)]) -> Reply:
        """Store which pairs of items are similar and which are not. The search learns from them at its next retrain."""
        self.collection.feedback([(pair.id_a, pair.id_b, 1 if pair.similar else -1) for pair in pairs])
        return {"stored": len(pairs)}

    def _facts(self) -> dict[str, Any]:
        return self.collection.info(thorough=False)


def _queries(query: str | None, row: Row | None, id: str | int | None) -> list[str | Row] | None:
    """None if it is an item that is asked about."""
    if sum(each is not None for each in (query, row, id)) != 1:
        raise SimsearchError("Give just one of `query`, `row` and `id`.")
    return [each for each in (query, row) if each is not None] or None


def _readable(row: Row, facts: dict[str, Any]) -> Row:
    """Less the id, empty cells and vectors."""
    types = facts["columns"] | facts["other_columns"]
    return {
        name: cell
        for name, cell in row.items()
        if cell is not None and name != facts["id_column"] and types.get(name) not in UNREADABLE
    }


def _hit(hit: dict[str, Any], facts: dict[str, Any]) -> Reply:
    shown = {"id": hit["id"], "score": _rounded(hit["score"])}
    cells = _readable(hit["fields"], facts)
    if hit["label"] is not None:
        shown["label"] = shortened(hit["label"])
        cells.pop(facts["label_column"], None)
    if passage := hit.get("passage"):
        shown["passage"] = shortened(passage, _PASSAGE_CHARACTERS)
        shown |= {key: shortened(hit[key]) for key in _PLACE if hit[key] is not None}
        cells = {name: cell for name, cell in cells.items() if not (isinstance(cell, str) and passage in cell)}
    if cells:
        shown["fields"] = within({name: shortened(cell) for name, cell in cells.items()}, _ROW_CHARACTERS)
    return shown


def _rounded(value: Any) -> Any:
    return float(f"{value:.5g}") if isinstance(value, float) else value
