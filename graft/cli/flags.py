"""A command's flags: its own parameters, and one for each setting that names it."""

import inspect
import json
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from typer import Argument, Option

from graft.cli.help import HELP, Function
from graft.errors import GraftError
from graft.util.text import from_flag

RunFolder = Annotated[Path, Argument(metavar="RUN", help="Read the run in this folder.")]
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="Read the problems from this file or hub data set. A short name such as gsm8k or builtin works too.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
MOVED_MODEL = "Load the run's model from this name or folder, if it has moved."
_METAVARS = {int: "N", float: "X", dict: "KEY=VALUE"}
# These reach a run's model in the same way.
_SAME_SETTINGS_AS = {"direction": "predict", "locate": "probe", "patch": "probe", "show": "probe"}
_WITH_NEWLINES = ("stop", "prefill")  # a shell has no plain way to type one


def with_settings(command: str, function: Function) -> Function:
    """Returns `function` with flags in place of its `**settings`, which gets the ones that were given."""
    from graft.study import Study

    own = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
    kinds = {}
    flags = []
    for name, setting in Study.declared().items():
        if setting.goes_with(_SAME_SETTINGS_AS.get(command, command)):
            kind = kinds[name] = _kind(Study.model_fields[name].annotation)
            repeated = setting.repeated or kind is dict
            usual = _help(name, setting.help, repeated, Study.default_in_words(name))
            text = HELP[function].settings.get(name, usual)
            option = Option(help=text, metavar=setting.metavar or _METAVARS.get(kind), rich_help_panel=setting.group)
            annotation: Any = Annotated[(list[str] if repeated else kind) | None, option]
            flags.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))

    def call(**arguments: Any) -> None:
        given = {name: value for name in kinds if (value := arguments.pop(name)) is not None}
        function(**arguments, **{name: _parsed(name, kinds[name], value) for name, value in given.items()})

    call.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    return call


def _help(name: str, meaning: str, repeated: bool, default: str) -> str:
    parts = [meaning]
    if name in _WITH_NEWLINES:
        parts.append(r"Type \n for a newline, and \\n for a backslash and an n.")
    if repeated:
        parts.append("The flag may be repeated.")
    if default:
        parts.append(f"[default: {default}]")
    return " ".join(parts)


def _kind(annotation: Any) -> Any:
    """What a flag parses. Lists and choices stay text, for the study to check."""
    while get_origin(annotation) in (Union, UnionType, Annotated):
        annotation = get_args(annotation)[0]
    kind = get_origin(annotation) or annotation
    return kind if kind in (bool, int, float, dict) else str


def _parsed(name: str, kind: Any, value: Any) -> Any:
    if kind is dict:
        return _pairs(value, name)
    if name in _WITH_NEWLINES:
        return from_flag(value) if isinstance(value, str) else [from_flag(item) for item in value]
    return value


def _pairs(items: list[str], name: str) -> dict[str, Any]:
    """KEY=VALUE items; a value is JSON if it reads as such."""
    parsed = {}
    for item in items:
        key, equals, value = item.partition("=")
        if not key or not equals:
            raise GraftError(f"--{name.replace('_', '-')} takes KEY=VALUE, not {item!r}.")
        try:
            parsed[key] = json.loads(value.lower() if value in ("True", "False") else value)
        except ValueError:
            parsed[key] = value
    return parsed
