"""What the collection is, and switching its model."""

from fastapi import HTTPException, Request, Response
from pydantic import Field

from simsearch.collection.serving import live_model, weights_and_examples
from simsearch.errors import collecting_warnings
from simsearch.report.wording import model_in_words
from simsearch.service import replies
from simsearch.service.bodies import Body
from simsearch.service.replies import Facts
from simsearch.service.routing import Routes

# Not the settings or the text model, which may hold paths.
_FACTS = (
    *("items", "columns", "other_columns", "id_column", "label_column", "pairs", "events"),
    *("learner", "index", "dimensions", "heldout", "can_roll_back"),
    *("task", "model", "previous_model", "retrain_due", "retrain_reasons"),
)
_OUTCOME = ("switched", "reason", "can_force", "comparison", "model", "learner", "heldout")


class Retrain(Body):
    force: bool = Field(False, description="Switch even if the new model is worse on held-out rows.")


class Rollback(Body, extra="ignore"):
    model: int | None = Field(None, description="Refuse, with 409, unless this model from /info is still live.")


def add_to(routes: Routes) -> None:
    items = routes.items
    retrains = routes.lanes.retrains
    last_retrain: Facts | None = None  # kept for whoever did not stay for the reply

    @routes.reads.get("/info")
    def info() -> Response:
        """The columns and their weights, the model and its held-out figures, and this server's limits."""
        return replies.facts(items, describe)

    def describe() -> Facts:
        is_retraining = bool(retrains.jobs)  # read first, so that all the rest is at least as new
        outcome = None if is_retraining else last_retrain
        facts = items.info(thorough=False)
        server = {
            "summary": model_in_words(facts),
            "retraining": is_retraining,
            "last_retrain": outcome if outcome and outcome["model"] == facts["model"] else None,
            "writable": routes.guard.writable,
            "limits": vars(routes.limits),
        }
        return {name: facts[name] for name in _FACTS} | weights_and_examples(items) | server

    def retrain(body: Retrain) -> Facts:
        """Learn again, and switch if that is no worse on held-out rows. Searches and writes go on meanwhile."""
        nonlocal last_retrain
        last_retrain = {"switched": False, "reason": "It could not be finished.", "model": live_model(items)}
        with collecting_warnings() as warnings:
            outcome = items.retrain(force=body.force)
        last_retrain = {name: outcome[name] for name in _OUTCOME} | {
            "warnings": replies.for_the_caller(warnings, items)
        }
        return last_retrain

    async def start_retrain(request: Request, body: Retrain) -> Response:
        if retrains.jobs:
            raise HTTPException(409, "A retrain is under way. Try again when it has ended.")
        return await routes.written(request, lambda: retrain(body), lane=retrains)

    def rollback(body: Rollback) -> Facts:
        """Go back to the previous model, keeping every item."""
        outcome = items.rollback(model=body.model)
        return {name: outcome[name] for name in ("model", "learner", "heldout")}

    routes.guarded("POST", "/retrain", Retrain, start_retrain, described_by=retrain)
    routes.write("POST", "/rollback", Rollback, rollback)
