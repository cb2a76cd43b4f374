"""The command line, with a file for each job in --help. Only the command that is run is imported.

A command reads its arguments, calls the library and prints. Heavy imports wait until then.
"""

import gc
import inspect
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

import simsearch
from simsearch.cli.output import complain, inert, reporting
from simsearch.errors import SimsearchError, StorageError
from simsearch.registry.blame import blaming
from simsearch.registry.builtin import COMMANDS_BY_JOB
from simsearch.registry.lookup import registry

# How a command ends early, and what `main` reports. Typer exports only a subclass of its usage error.
_EXPECTED_ERRORS = (typer.Exit, typer.Abort, *typer.BadParameter.__bases__, EOFError, OSError)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer silently keeps the last of a repeated option."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not any(getattr(option, way, False) for way in ("multiple", "is_flag", "count")):
                raise SimsearchError(f"{option.opts[0]} was given {count} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with blaming(registry().find("command", ctx.info_name), *_EXPECTED_ERRORS):
            return super().invoke(ctx)


class _Commands(Mapping[str, Any]):
    """The registry's commands by name, each imported when it is looked up."""

    def __getitem__(self, name: str) -> Any:
        if name not in registry().names("command") and not registry().failures:
            raise KeyError(name)
        offer = registry().find("command", name)  # whose error tells of any plugin that failed to load
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        with blaming(offer):
            alone.command(name, cls=_Command)(offer.load())
            return typer.main.get_command(alone)

    def __iter__(self) -> Iterator[str]:
        return iter(registry().names("command"))

    def __len__(self) -> int:
        return len(registry().names("command"))


class _GroupedByJob(TyperGroup):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.commands = _Commands()  # type: ignore[assignment]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        jobs = {job: [entry.name for entry in entries] for job, entries in COMMANDS_BY_JOB.items()}
        if added := set(self.commands).difference(*jobs.values()):
            jobs["From plugins"] = sorted(added)
        width = max(map(len, self.commands))
        for job, names in jobs.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), _summary(name)) for name in names])


def _summary(name: str) -> str:
    """The first line of a command's help."""
    try:
        function = registry().load("command", name)
    except SimsearchError as error:
        return f"ERROR: {inert(str(error))}"
    return (inspect.getdoc(function) or "").partition("\n")[0]


app = typer.Typer(
    cls=_GroupedByJob,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)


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
