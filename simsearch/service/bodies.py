"""What requests and replies hold. These models check the one, and describe both in OpenAPI.

Collection reads a bare string as a file's path, so rows, queries and pairs are only ever accepted as lists.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema, model_validator

from simsearch.errors import SimsearchError

# Collection checks rows and ids, and has better words for what is wrong with them.
Row = Annotated[Any, WithJsonSchema({"type": ["object", "string", "array"], "description": "A row, text or vector."})]
Id = str | int


@dataclass(frozen=True)
class Limits:
    max_body: int = 8 * 2**20
    max_batch: int = 1000
    max_k: int = 1000
    max_hits: int = 50_000

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) is not int or value < 1:
                raise SimsearchError(f"{name} must be a whole number of at least 1, and cannot be {value!r}.")

    def check(self, count: int, k: int | None = None) -> None:
        if count > self.max_batch:
            raise HTTPException(413, f"The batch has {count:,} entries; the limit is {self.max_batch:,}. Split it.")
        if k is not None and k > self.max_k:
            raise HTTPException(400, f"k is {k:,}; the limit is {self.max_k:,}. Ask for fewer.")
        if k is not None and count * k > self.max_hits:
            raise HTTPException(
                413, f"That makes {count * k:,} hits; the limit is {self.max_hits:,}. Split the batch, or lower k."
            )


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Question(Body):
    queries: list[Row] | None = None
    ids: list[Id] | None = Field(None, description="Items to ask about, in place of queries. Each is left out.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.queries is None) == (self.ids is None):
            raise ValueError("Give either queries or ids")
        if self.queries and isinstance(self.queries[0], int | float):  # it would count as many queries, and be one
            raise ValueError("A query is a row, text or vector, not a number. Put a vector in a list of its own")
        return self

    @property
    def count(self) -> int:
        return len(self.queries or self.ids or ())


class Search(Question):
    k: int = Field(10, ge=1)
    where: dict[str, Any] | list[str] | None = Field(None, examples=[{"region": "north", "price": {"<": 20}}])
    exact: bool = Field(False, description="Compare with every item.")
    fields: bool = Field(True, description="Include each hit's stored row.")
    explain: bool = Field(False, description="Include what each column adds to each hit's score.")


class Classify(Question):
    k: int | None = Field(None, ge=1, description="How many neighbours vote; training chose the default.")
    abstain: float | None = Field(None, ge=0, lt=1, description="The share of known queries that may be unknown.")


class Items(Body):
    items: list[Row] = Field(description="A row may hold its id and label, under the collection's column names.")
    ids: list[Id] | None = None
    labels: list[Any] | None = None


class Feedback(Body):
    pairs: list[dict[str, Id | bool]] = Field(examples=[[{"id_a": "3", "id_b": "7", "label": 1}]])
    query: Row = Field(None, description="A row, text or vector that stands in for id_a in every pair.")

    @model_validator(mode="after")
    def _one_first(self) -> Self:
        keys = {"id_b", "label"} | ({"id_a"} if self.query is None else set())
        for number, pair in enumerate(self.pairs):
            if pair.keys() | {"label"} != keys:
                raise ValueError(f"Pair {number} must have id_b, perhaps label, and id_a unless there is a query")
        return self


class Retrain(Body):
    force: bool = Field(False, description="Switch even if the new model is worse on held-out rows.")


class Hit(BaseModel):
    id: str
    score: float = Field(description="Higher is more alike.")
    label: Any
    fields: dict[str, Any] = {}
    explanation: dict[str, float] = {}


class Hits(BaseModel):
    hits: list[Hit]


class Found(BaseModel):
    results: list[Hits]


class Verdict(BaseModel):
    label: Any = Field(description="Null means unknown.")
    confidence: float
    neighbors: list[str]


class Classified(BaseModel):
    results: list[Verdict]


class Refusal(BaseModel):
    message: str


_Body = TypeVar("_Body", bound=Body)


def described(model: type[Body]) -> dict[str, Any]:
    """The OpenAPI of a body that its route reads with `read`."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": model.model_json_schema()}}}}


async def read(request: Request, model: type[_Body], most: int) -> _Body:
    """FastAPI's own reading has no limit, and costs as much as a search."""
    declared, received = request.headers.get("content-length", ""), bytearray()
    too_long = declared.isdecimal() and int(declared) > most
    try:
        while not too_long:
            message = await request.receive()
            if message["type"] == "http.disconnect":
                raise HTTPException(400, "The body was cut short.")
            received += message.get("body", b"")
            too_long = len(received) > most
            if not too_long and not message.get("more_body"):
                return model.model_validate_json(received or b"{}")
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place, cause = ".".join(map(str, fault["loc"][:1])), fault["msg"].removeprefix("Value error, ")
        raise HTTPException(
            400, f"{place[:80] or 'The body'}: {cause}. Send a JSON object; its keys: {', '.join(model.model_fields)}."
        ) from None
    raise HTTPException(413, f"The body is over the limit of {most:,} bytes. Send it in parts.")
