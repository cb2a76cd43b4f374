"""The command line. A command reads its arguments, calls the library and prints. Heavy imports wait until then."""

import gc
import itertools
import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

import simsearch
from simsearch.cli import (
    add,
    audit,
    build,
    classify,
    compare,
    dedupe,
    demo,
    evaluate,
    export,
    feedback,
    fit,
    goodness,
    info,
    judgements,
    match,
    plugins,
    predict,
    query,
    remove,
    retrain,
    review,
    rollback,
    select,
    serve,
    suggest,
    update,
    withdraw,
)
from simsearch.cli.output import complain, reporting
from simsearch.errors import SimsearchError, StorageError

_COMMANDS_BY_JOB: dict[str, tuple[Callable[..., None], ...]] = {
    "Start": (demo.demo, build.build, info.info, evaluate.evaluate),
    "Find similar items": (query.query,),
    "Get answers from neighbours": (classify.classify, predict.predict, audit.audit),
    "Match and de-duplicate": (match.match, dedupe.dedupe, compare.compare),
    "Teach": (
        review.review,
        suggest.suggest,
        feedback.feedback,
        judgements.judgements,
        withdraw.withdraw,
        retrain.retrain,
        rollback.rollback,
    ),
    "Handle the items": (select.select, add.add, update.update, remove.remove),
    "Serve and extend": (serve.serve, export.export, plugins.plugins),
    "Predict with any similarity, without a collection": (fit.fit, goodness.goodness),
}
_NAME_WIDTH = max(len(command.__name__) for commands in _COMMANDS_BY_JOB.values() for command in commands)


class _GroupedByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, commands in _COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(each.__name__.ljust(_NAME_WIDTH), _first_line(each)) for each in commands])


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer keeps the last of a repeated option without a word."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise SimsearchError(f"{option.opts[0]} was given {count} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)


def _first_line(command: Callable[..., None]) -> str:
    return (command.__doc__ or "").partition("\n")[0]


app = typer.Typer(
    cls=_GroupedByJob,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)
for command in itertools.chain(*_COMMANDS_BY_JOB.values()):
    app.command(cls=_Command)(command)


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
            app(arguments, prog_name="simsearch", windows_expand_args=False)  # or a text with ? or * names files
    except SimsearchError as error:
        complain(f"error: {error}")
        sys.exit(1 if isinstance(error, StorageError) else 2)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (OSError, MemoryError) as error:
        complain(f"error: {error or 'out of memory'}")
        sys.exit(1)
