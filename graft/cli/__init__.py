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
from typer.core import TyperGroup

import graft
from graft.cli import data, direction, golds, locate, patch, results, run
from graft.cli.flags import with_settings
from graft.cli.help import HELP, CommandWithSections, Function, description, summary
from graft.cli.streams import guarded_streams
from graft.errors import GraftError, Interrupted, log
from graft.util.text import printable

_YOUNG_OBJECTS = 100_000  # between two collections

# Every command stands under the job that it serves. Its function's signature, docstring and `with_help` say the rest.
JOBS: dict[str, dict[str, Function]] = {
    "Diagnose the problems that every sample misses": {
        "demo": results.demo,
        "run": run.run,
        "status": results.status,
        "report": results.report,
        "show": results.show,
        "compare": results.compare,
        "problems": data.problems,
        "twins": data.twins,
        "check": run.check,
    },
    "Explain them inside the model": {
        "direction": direction.direction,
        "probe": run.probe,
        "locate": locate.locate,
        "patch": patch.patch,
    },
    "Curate the rows to train on": {
        "import": data.import_,
        "grade": data.grade,
        "golds": golds.golds,
        "predict": data.predict,
        "export": results.export,
    },
}
COMMANDS = {name: function for commands in JOBS.values() for name, function in commands.items()}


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


class _LazyCommands(Mapping[str, Any]):
    """Builds a command when it is looked up, since the settings behind its flags take a while to import."""

    def __getitem__(self, name: str) -> Any:
        function = COMMANDS[name]
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        add = alone.command(name, cls=CommandWithSections, help=description(function))
        add(_guarded(with_settings(name, function)))
        command = typer.main.get_command(alone)
        assert isinstance(command, CommandWithSections)
        command.common = HELP[function].common
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _LazyGroup(TyperGroup):
    """Lists the commands by their jobs, without building any."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyCommands()  # type: ignore[assignment]  # nothing adds to it

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary(function)) for name, function in commands.items()])


app = typer.Typer(
    cls=_LazyGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Begin with `graft demo`, which needs no model. `graft COMMAND --help` explains a command and its flags.",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(graft.__version__)
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print graft's version.")] = False,
) -> None:
    """graft finds out which of the problems that sampling misses a model can still solve, and why."""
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
