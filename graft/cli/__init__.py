"""The `graft` command. Each command parses, calls the API and prints; heavy imports wait until then."""

import logging
import os
import sys
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import graft
from graft.cli import data, locate, results, run
from graft.cli.flags import with_settings
from graft.cli.streams import guarded_streams
from graft.errors import GraftError, Interrupted, log
from graft.util.text import printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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


_FUNCTIONS = {
    function.__name__.rstrip("_"): function
    for function in (
        *(results.demo, run.run, run.probe, locate.locate),
        *(results.status, results.report, results.show, results.export, results.compare),
        *(data.problems, data.twins, data.predict, data.grade, data.import_, run.check),
    )
}
_SETTINGS_OF = {"locate": "probe"}  # it reaches a run's model in the same way


class _LateCommand(TyperCommand):
    """Gets its flags when it is used, since the settings behind them take a while to import."""

    @cached_property
    def _whole(self) -> Any:
        alone, name = typer.Typer(add_completion=False, rich_markup_mode=None), str(self.name)
        alone.command(name)(_guarded(with_settings(_SETTINGS_OF.get(name, name), _FUNCTIONS[name])))
        return typer.main.get_command(alone)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if record := param.get_help_record(ctx):
                title = getattr(param, "rich_help_panel", None) or f"{param.param_type_name.title()}s"
                groups.setdefault(title, []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)

    params = property(lambda self: self._whole.params, lambda *_: None)
    callback = property(lambda self: self._whole.callback, lambda *_: None)


for _name, _function in _FUNCTIONS.items():
    app.command(_name, cls=_LateCommand, help=_function.__doc__)(lambda: None)


def main() -> None:
    with guarded_streams():
        if not sys.stderr.isatty():
            os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        app(prog_name="graft")
