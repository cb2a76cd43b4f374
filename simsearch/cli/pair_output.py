"""What the commands that give verdicts on pairs share."""

from typing import Annotated

from typer import Option

from simsearch.cli.output import strongest

MinProbability = Annotated[
    float, Option(metavar="P", help="The threshold. Raise it for fewer wrong matches, or lower it to miss fewer.")
]
Explain = Annotated[bool, Option("--explain", help="Say which columns spoke for and against.")]

_MOST_REASONS = 3


def percent(probability: float) -> str:
    """Only a certainty is 0% or 100%."""
    if 0.99 < probability < 1:
        return ">99%"
    if 0 < probability < 0.01:
        return "<1%"
    return f"{probability:.0%}"


def reasons(explanations: list[dict[str, float]] | None) -> dict[str, list[object]]:
    """The columns "for" and "against" of a table, if there are explanations."""
    if explanations is None:
        return {}
    effects = [{name: effect for name, effect in each.items() if name != "(prior)"} for each in explanations]
    return {
        "for": [strongest(each, 1, _MOST_REASONS) for each in effects],
        "against": [strongest(each, -1, _MOST_REASONS) for each in effects],
    }
