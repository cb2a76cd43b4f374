"""The bounds on one request's time and memory."""

from dataclasses import dataclass

from fastapi import HTTPException

from simsearch.errors import SimsearchError


@dataclass(frozen=True)
class Limits:
    max_body: int = 8 * 2**20
    max_batch: int = 1000
    max_k: int = 1000
    max_hits: int = 50_000
    max_reply: int = 64 * 2**20

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) is not int or value < 1:
                raise SimsearchError(f"{name} must be a whole number of at least 1, and cannot be {value!r}.")

    def __str__(self) -> str:
        return (
            f"At most {self.max_body:,} bytes in a body, {self.max_batch:,} entries in a batch, a k of {self.max_k:,}, "
            f"and {self.max_hits:,} hits or {self.max_reply:,} bytes in a reply."
        )

    def check(self, count: int, k: int | None = None) -> None:
        if count > self.max_batch:
            raise HTTPException(413, f"The batch has {count:,} entries; the limit is {self.max_batch:,}. Split it.")
        if k is None:
            return
        if k > self.max_k:
            raise HTTPException(400, f"k is {k:,}; the limit is {self.max_k:,}. Ask for fewer.")
        if count * k > self.max_hits:
            raise HTTPException(
                413, f"That makes {count * k:,} hits; the limit is {self.max_hits:,}. Split the batch, or lower k."
            )

    def check_reply(self, size: int) -> None:
        if size > self.max_reply:
            raise HTTPException(
                413,
                f"The reply would pass the limit of {self.max_reply:,} bytes. "
                'Ask for less at once, or search with "fields": false.',
            )
