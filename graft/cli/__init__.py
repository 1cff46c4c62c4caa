"""The `graft` command. Each command parses, calls the API and prints; heavy imports wait until then."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import graft
from graft.cli import data, direction, golds, locate, patch, results, run
from graft.cli.flags import Function, with_settings
from graft.cli.streams import guarded_streams
from graft.errors import GraftError, Interrupted, log
from graft.util.text import printable

_YOUNG_OBJECTS = 100_000  # between two collections

# Every command, in the order that the help lists them. Its function's signature and docstring say the rest.
COMMANDS: dict[str, Function] = {
    "demo": results.demo,
    "run": run.run,
    "probe": run.probe,
    "direction": direction.direction,
    "locate": locate.locate,
    "patch": patch.patch,
    "status": results.status,
    "report": results.report,
    "show": results.show,
    "export": results.export,
    "compare": results.compare,
    "golds": golds.golds,
    "problems": data.problems,
    "twins": data.twins,
    "predict": data.predict,
    "grade": data.grade,
    "import": data.import_,
    "check": run.check,
}


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(record.getMessage())


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
        except GraftError as error:
            _say(f"Error: {error}")
            raise typer.Exit(2) from None
        except OSError as error:
            _say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
            raise typer.Exit(2) from None
        except KeyboardInterrupt as error:
            _say(str(error) if isinstance(error, Interrupted) else "Stopped. Run the same command to go on.")
            raise typer.Exit(130) from None

    return guarded


class _CommandWithSections(TyperCommand):
    """Its help lists the flags under their groups' titles, which typer does only with rich."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if record := param.get_help_record(ctx):
                title = getattr(param, "rich_help_panel", None) or f"{param.param_type_name.title()}s"
                groups.setdefault(title, []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


class _LazyCommands(Mapping[str, Any]):
    """Builds a command when it is looked up, since the settings behind its flags take a while to import."""

    def __getitem__(self, name: str) -> Any:
        function = with_settings(name, COMMANDS[name])
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(name, cls=_CommandWithSections, help=COMMANDS[name].__doc__)(_guarded(function))
        return typer.main.get_command(alone)

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _LazyGroup(TyperGroup):
    """Lists the commands without building any."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyCommands()  # type: ignore[assignment]  # nothing adds to it

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        summaries = [TyperCommand(name, help=function.__doc__) for name, function in COMMANDS.items()]
        TyperGroup(commands=summaries).format_commands(ctx, formatter)


app = typer.Typer(
    cls=_LazyGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(graft.__version__)
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Which problems that sampling misses can a model still solve, and which stay unsolved?"""
    if not any(isinstance(handler, _Notices) for handler in log.handlers):
        log.addHandler(_Notices())
    log.setLevel(logging.INFO)


def main() -> None:
    # torch and transformers make a million objects that live to the end, and looking for cycles in them takes seconds.
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    with guarded_streams():
        if not sys.stderr.isatty():
            os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        app(prog_name="graft")
