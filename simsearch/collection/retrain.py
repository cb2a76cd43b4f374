"""Switching to a new model, and back."""

from typing import TYPE_CHECKING, Any

from simsearch.errors import SimsearchError, StaleError
from simsearch.storage import folding

if TYPE_CHECKING:
    from simsearch.collection.api import Collection


def retrain(self: "Collection", *, force: bool = False) -> dict[str, Any]:
    """Learn again from the labels and all feedback, and switch if that is no worse on held-out rows, or forced.

    Returns the collection's description, with `switched`, the `reason` in words, and the `comparison`.
    """
    from simsearch.collection import retraining

    outcome = retraining.retrain(self._store, force)
    return self.info(thorough=False) | outcome


def rollback(self: "Collection", *, model: int | None = None) -> dict[str, Any]:
    """Go back to the previous model, keeping every item. A second rollback undoes the first.

    With `model`, a number from `info`, it is refused unless that model is still the live one.
    """
    with self._store.writing():
        state = self._state()
        if model is not None and model != state.trained.number:
            raise StaleError(
                f"Model {state.trained.number} is live now, not model {model}, so nothing was changed. "
                "Somebody else has switched meanwhile."
            )
        if state.previous is None:
            raise SimsearchError("There is no previous model to go back to: no retrain has switched yet.")
        self._store.switch(folding.switch_model(state, state.previous, self._store.write_part))
    return self.info(thorough=False)
