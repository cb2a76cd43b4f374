"""How a request's body is read, and the limits on its time and memory. Each group of routes has its own models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Self, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema, model_validator

from simsearch.errors import SimsearchError
from simsearch.tables import Schema

# Collection checks rows and ids, and has better words for what is wrong with them.
Row = Annotated[Any, WithJsonSchema({"type": ["object", "string", "array"], "description": "A row, text or vector."})]
Id = str | int
Where = Annotated[
    dict[str, Any] | list[str | dict[str, Any]] | None, Field(examples=[{"region": "north", "price": {"<": 20}}])
]

# A request with more than any of these is costly.
_FEW_QUERIES = 8
FEW_HITS = 200
_FEW_CHARACTERS = 4000

_LONGEST_KEY_SHOWN = 80
_Body = TypeVar("_Body", bound="Body")
_Line = TypeVar("_Line")


@dataclass(frozen=True)
class Limits:
    max_body: int = 8 * 2**20
    max_batch: int = 1000
    max_k: int = 1000
    max_hits: int = 50_000
    max_reply: int = 64 * 2**20
    max_query: int = 100_000
    max_queue: int = 32

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) is not int or value < 1:
                raise SimsearchError(f"{name} must be a whole number of at least 1, and cannot be {value!r}.")

    def __str__(self) -> str:
        return (
            f"At most {self.max_body:,} bytes in a body, {self.max_batch:,} entries in a batch, a k of {self.max_k:,}, "
            f"{self.max_query:,} characters in a query, {self.max_hits:,} hits or {self.max_reply:,} bytes in a reply, "
            f"and {self.max_queue:,} costly requests waiting."
        )

    def check(self, count: int, k: int | None = None, offset: int = 0) -> None:
        if count > self.max_batch:
            raise HTTPException(413, f"The batch has {count:,} entries; the limit is {self.max_batch:,}. Split it.")
        if k is None:
            return
        if k > self.max_k:
            raise HTTPException(400, f"k is {k:,}; the limit is {self.max_k:,}. Ask for fewer.")
        if k + offset > self.max_k:
            raise HTTPException(400, f"k and offset come to {k + offset:,}; the limit is {self.max_k:,}. Ask for less.")
        if (hits := count * (k + offset)) > self.max_hits:
            raise HTTPException(
                413, f"That makes {hits:,} hits; the limit is {self.max_hits:,}. Split the batch, or lower k."
            )

    def check_texts(self, queries: Sequence[Any], schema: Schema) -> None:
        """Pictures come as text too, and cost the same at any length."""
        pictures = schema.features_of("picture")
        for query in queries:
            if isinstance(query, dict):
                query = [cell for name, cell in query.items() if name not in pictures]
            elif pictures and not schema.features_of("text"):
                continue
            if (size := _characters(query)) > self.max_query:
                raise HTTPException(
                    413, f"A query has {size:,} characters; the limit is {self.max_query:,}. Send a shorter part of it."
                )

    def check_reply(self, size: int) -> None:
        if size > self.max_reply:
            raise HTTPException(
                413,
                f"The reply would pass the limit of {self.max_reply:,} bytes. "
                'Ask for less at once, or search with "fields": false.',
            )


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    def check(self, limits: Limits) -> None:
        """Refuse what is past the server's limits."""

    @property
    def query_rows(self) -> Sequence[Any]:
        return ()

    @property
    def characters(self) -> int:
        return sum(map(_characters, self.query_rows))

    @property
    def is_costly(self) -> bool:
        """Whether it may take much longer than one short search."""
        return self.characters > _FEW_CHARACTERS

    @property
    def logged_ids(self) -> Sequence[Id]:
        return ()


def _characters(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        is_vector = set(map(type, value)) <= {int, float}  # which spares a call for each number
        return 0 if is_vector else sum(map(_characters, value))
    return len(value) if isinstance(value, str) else 0


class Question(Body):
    """Queries, or items that stand in for them."""

    queries: list[Row] | None = None
    ids: list[Id] | None = Field(None, description="Items to ask about, in place of queries. Each is left out.")
    k: int | None = Field(None, ge=1, description="How many neighbours count; training chose the default.")
    where: Where = None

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

    @property
    def query_rows(self) -> Sequence[Any]:
        return self.queries or ()

    @property
    def is_costly(self) -> bool:
        return self.count > _FEW_QUERIES or self.count * (self.k or 1) > FEW_HITS or super().is_costly

    def check(self, limits: Limits) -> None:
        limits.check(self.count, self.k)


class Results(BaseModel, Generic[_Line]):
    """The lines that the same command prints with --json."""

    results: list[_Line]
    model: int = Field(description="The number of the model that answered.")
    warnings: list[str] = Field(description="What the command would have warned of, for this request.")


class Refusal(BaseModel):
    message: str


async def read(request: Request, model: type[_Body], limits: Limits) -> _Body:
    """FastAPI's own reading has no limit, and costs as much as a search."""
    received = await _receive(request, limits.max_body)
    try:
        body = model.model_validate_json(received or b"{}")
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = str(fault["loc"][0])[:_LONGEST_KEY_SHOWN] if fault["loc"] else "The body"
        cause = fault["msg"].removeprefix("Value error, ")
        keys = ", ".join(model.model_fields)
        raise HTTPException(400, f"{place}: {cause}. Send a JSON object; its keys: {keys}.") from None
    body.check(limits)
    return body


async def _receive(request: Request, most: int) -> bytearray:
    declared = request.headers.get("content-length", "")
    size = int(declared) if declared.isdecimal() else 0
    received = bytearray()
    while size <= most:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The body was cut short.")
        received += message.get("body", b"")
        size = len(received)
        if size <= most and not message.get("more_body"):
            return received
    raise HTTPException(413, f"The body is over the limit of {most:,} bytes. Send it in parts.")
