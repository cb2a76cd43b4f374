"""`simsearch rollback`."""

import simsearch
from simsearch.cli.info import show_collection
from simsearch.cli.options import Folder, Json
from simsearch.cli.output import say
from simsearch.cli.stored import after_storing


def rollback(folder: Folder, as_json: Json = False) -> None:
    """Go back to the previous model, keeping every item."""
    facts = simsearch.Collection.open(folder).rollback()
    with after_storing():
        if not as_json:
            say(f"Model {facts['model']} is live again; another rollback returns to model {facts['previous_model']}.\n")
        show_collection(facts, as_json)
