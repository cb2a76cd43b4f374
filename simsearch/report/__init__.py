"""Reports, each one self-contained page. The libraries that draw them are the extra `report`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simsearch import progress
from simsearch.errors import SimsearchError, require
from simsearch.files import replacing

if TYPE_CHECKING:
    from simsearch.training.evidence import LabelEvaluation


def check_target(path: Path) -> None:
    """Refuse, before any long work, a report that could not be written or would replace something else."""
    require("matplotlib", "report")
    require("jinja2", "report")
    if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
        raise SimsearchError(f"{path} exists and is not an .html file, so no report replaces it. Choose another name.")
    if not path.parent.is_dir():
        raise SimsearchError(f"{path} cannot be written: there is no folder {path.parent}. Make it first.")


def write_evaluation(
    found: "LabelEvaluation | Mapping[str, Any]",
    info: dict[str, Any],
    path: Path,
    *,
    collection: str | None = None,
    source: str | None = None,
) -> None:
    """`found` is the evaluation on labels or the figures on pairs, and `info` describes the collection.

    `collection` and `source` name its folder and the file that it was evaluated on, where there are such.
    """
    check_target(path)
    from simsearch.report import evaluation

    names = {"collection": collection, "source": source}
    with progress.step("Drawing the report"):
        _write("evaluation.html", evaluation.contents(found, info) | names, path)


def write_goodness(reports: list[dict[str, Any]], path: Path) -> None:
    check_target(path)
    from simsearch.report import goodness

    _write("goodness.html", goodness.contents(reports), path)


def _write(template: str, contents: dict[str, Any], path: Path) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = _figure
    environment.filters |= {"grouped": "{:,}".format, "share": "{:.1%}".format, "number": "{:.4g}".format}
    page = environment.get_template(template).render(contents)
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _figure(value: float, sign: str = "") -> str:
    """Three decimals, which a large quantity can do without."""
    return format(value, f"{sign},.0f" if abs(value) >= 1000 else f"{sign}.3f")
