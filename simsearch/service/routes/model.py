"""What the collection is, and switching its model."""

import threading
from typing import Any

from fastapi import HTTPException, Request
from pydantic import Field

from simsearch.collection.serving import weights_and_examples
from simsearch.report.wording import model_in_words
from simsearch.service.bodies import Body
from simsearch.service.routing import Routes

# Not the settings or the text model, which may hold paths.
_FACTS = (
    *("items", "columns", "other_columns", "id_column", "label_column", "pairs"),
    *("learner", "index", "dimensions", "heldout", "can_roll_back"),
    *("task", "model", "previous_model", "retrain_due", "retrain_reasons"),
)


class Retrain(Body):
    force: bool = Field(False, description="Switch even if the new model is worse on held-out rows.")


class Rollback(Body, extra="ignore"):
    model: int | None = Field(None, description="Refuse, with 409, unless this model from /info is still live.")


def add_to(routes: Routes) -> None:
    items = routes.items
    retraining = threading.Lock()

    routes.open_paths.add("/health")

    @routes.reads.get("/health")
    def health(request: Request) -> dict[str, int]:
        """Status 200 while the collection can be read. A caller who may read is also told how many items it has."""
        count = len(items)
        return {} if routes.guard.read_refusal(request.scope) else {"items": count}

    @routes.reads.get("/info")
    def info() -> dict[str, Any]:
        """The columns and their weights, the model and its held-out figures, and this server's limits."""
        facts = items.info(thorough=False)
        server = {"summary": model_in_words(facts), "writable": routes.guard.writable, "limits": vars(routes.limits)}
        return {name: facts[name] for name in _FACTS} | weights_and_examples(items) | server

    def retrain(body: Retrain) -> dict[str, Any]:
        """Learn again, and switch if that is no worse on held-out rows. Searches and writes go on meanwhile."""
        if not retraining.acquire(blocking=False):
            raise HTTPException(409, "A retrain is under way. Try again when it has ended.")
        try:
            outcome = items.retrain(force=body.force)
        finally:
            retraining.release()
        return {
            name: outcome[name]
            for name in ("switched", "reason", "can_force", "comparison", "model", "learner", "heldout")
        }

    def rollback(body: Rollback) -> dict[str, Any]:
        """Go back to the previous model, keeping every item."""
        outcome = items.rollback(model=body.model)
        return {name: outcome[name] for name in ("model", "learner", "heldout")}

    routes.write("POST", "/retrain", Retrain, retrain, queued=False)
    routes.write("POST", "/rollback", Rollback, rollback)
