"""The layout of a command's help: what it does, an example, its few common flags, and then the rest by group."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from typer.core import TyperCommand

Function = Callable[..., None]
_ARGUMENTS = "Arguments"
_COMMON = "Common options"
_OWN = "Options"
_OTHER = "Other options"


@dataclass(frozen=True)
class CommandHelp:
    """It holds what a command's signature and docstring do not say."""

    example: str
    common: Sequence[str]  # the flags to list first, as they are typed
    settings: Mapping[str, str]  # other help for the settings that mean something else in this command


HELP: dict[Function, CommandHelp] = {}


def with_help(example: str, common: str = "", **settings: str) -> Callable[[Function], Function]:
    """Gives a command its `CommandHelp`. The flags in `common` are separated by spaces."""

    def record(function: Function) -> Function:
        HELP[function] = CommandHelp(example, common.split(), settings)
        return function

    return record


def summary(function: Function) -> str:
    """Returns the first line of a command's docstring, which is what `graft --help` lists."""
    return (inspect.getdoc(function) or "").splitlines()[0]


def description(function: Function) -> str:
    """Returns a command's docstring and its example. The backspace tells typer not to wrap the example."""
    return f"{inspect.getdoc(function)}\n\n\b\nExample:\n  {HELP[function].example}"


class CommandWithSections(TyperCommand):
    """Its help lists the flags under their groups' titles, which typer does only with rich."""

    common: Sequence[str] = ()

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        by_flag = {parameter.opts[0]: parameter for parameter in parameters}
        common = [by_flag[flag] for flag in self.common]
        sections: dict[str, list[Any]] = {_ARGUMENTS: [], _COMMON: common}
        for parameter in parameters:
            if parameter not in common:
                sections.setdefault(self._title(parameter), []).append(parameter)
        for title, members in sections.items():
            if members:
                with formatter.section(title):
                    formatter.write_dl([_row(member, ctx) for member in members])

    def _title(self, parameter: Any) -> str:
        if parameter.param_type_name == "argument":
            return _ARGUMENTS
        if not self.common:  # such a command has so few flags that one list holds them
            return _OWN
        return parameter.rich_help_panel or _OTHER


def _row(parameter: Any, ctx: Any) -> tuple[str, str]:
    """Returns a parameter's name and help. An argument goes without the Python type that typer puts after it."""
    name, text = parameter.get_help_record(ctx)
    return parameter.metavar if parameter.param_type_name == "argument" else name, text
