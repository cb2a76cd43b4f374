"""Switching to a new model, and back."""

from typing import Any

from simsearch.collection.info import info
from simsearch.errors import SimsearchError, StaleError
from simsearch.search.session import Session
from simsearch.storage import folding
from simsearch.storage.stores import Store


def retrain(store: Store, *, force: bool = False) -> dict[str, Any]:
    """Learn again from the labels and all feedback, and switch if that is no worse on held-out rows, or forced.

    Returns the collection's description, with `switched`, the `reason` in words, and the `comparison`.
    """
    from simsearch.building import retraining

    outcome = retraining.retrain(store, force)
    return info(Session(store.state(), store), thorough=False) | outcome


def rollback(store: Store, *, model: int | None = None) -> dict[str, Any]:
    """Go back to the previous model, keeping every item. A second rollback undoes the first.

    With `model`, a number from `info`, it is refused unless that model is still the live one.
    """
    with store.writing():
        state = store.state()
        if model is not None and model != state.trained.number:
            raise StaleError(
                f"Model {state.trained.number} is live now, not model {model}, so nothing was changed. "
                "Somebody else has switched meanwhile."
            )
        if state.previous is None:
            raise SimsearchError("There is no previous model to go back to: no retrain has switched yet.")
        store.switch(folding.switch_model(state, state.previous, store.write_part))
    return info(Session(store.state(), store), thorough=False)
