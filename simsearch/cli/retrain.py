"""`simsearch retrain`."""

from typing import Annotated, Any

from typer import Option

import simsearch
from simsearch.cli.info import show_collection
from simsearch.cli.options import Folder, Json
from simsearch.cli.output import say
from simsearch.cli.stored import after_storing


def retrain(
    folder: Folder,
    force: Annotated[bool, Option("--force", help="Switch even if the new model is worse.")] = False,
    as_json: Json = False,
) -> None:
    """Learn again from labels and feedback; switch if no worse."""
    facts = simsearch.Collection.open(folder).retrain(force=force)
    with after_storing():
        if not as_json:
            say(f"{facts['reason']}\n{_outcome(facts)}\n")
        show_collection(facts, as_json)


def _outcome(facts: dict[str, Any]) -> str:
    if facts["switched"]:
        return f"Switched to model {facts['model']}; `rollback` goes back."
    if facts["can_force"]:
        return f"Kept model {facts['model']}; --force switches."
    return f"Kept model {facts['model']}."
