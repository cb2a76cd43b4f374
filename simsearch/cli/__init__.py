"""The command line. A command reads its arguments, calls the library and prints. Heavy imports wait until then."""

import gc
import os
import sys

import typer

import simsearch
from simsearch.cli import building, changing, demo, inspecting, models, plugins, searching, serving
from simsearch.cli.output import complain, reporting
from simsearch.errors import SimsearchError, StorageError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)

for command in (
    building.build,
    searching.query,
    searching.classify,
    searching.compare,
    inspecting.evaluate,
    inspecting.info,
    changing.add,
    changing.remove,
    changing.feedback,
    building.retrain,
    building.rollback,
    inspecting.export,
    models.fit,
    models.predict,
    models.goodness,
    serving.serve,
    plugins.plugins,
    demo.demo,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"simsearch {simsearch.__version__}")
        raise typer.Exit


@app.callback()
def _root(version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version.")) -> None:
    """Learn what "similar" means from labels or pairs, and search by it. Start with `simsearch demo`."""


def run() -> None:
    """The program. Its imports make many objects and no garbage, so the collector waits longer, and skips the exit."""
    gc.set_threshold(100_000)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 2 for the user's mistake, and 1 for anything else."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with reporting():
            app(arguments, prog_name="simsearch")
    except SimsearchError as error:
        complain(f"error: {error}")
        sys.exit(1 if isinstance(error, StorageError) else 2)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (OSError, MemoryError) as error:
        complain(f"error: {error or 'out of memory'}")
        sys.exit(1)
