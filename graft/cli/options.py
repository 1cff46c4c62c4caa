"""Options that several commands share. None means "not given"."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from graft.errors import GraftError

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]
Revision = Annotated[str | None, Option(help="The model's branch, tag or commit on the hub.")]
TrustRemoteCode = Annotated[bool | None, Option("--trust-remote-code", help="Let the model run code of its own.")]
Device = Annotated[str | None, Option(help="auto, cpu, cuda, cuda:N or mps. [default: auto]")]
Dtype = Annotated[str | None, Option(help="auto, float32, bfloat16 or float16. [default: float32 on a CPU]")]
Kernels = Annotated[str | None, Option(help="auto, torch or triton. [default: triton on CUDA, if they pass a check]")]
DeviceMap = Annotated[str | None, Option(help="auto or balanced: spread a large model over several cards.")]
Layer = Annotated[str | None, Option(help="Graft block from 0, a fraction of depth, or a list. [default: 26]")]
Vectors = Annotated[list[str] | None, Option(metavar="FILE", help="Python that defines your vectors; may be repeated.")]
BatchSize = Annotated[int | None, Option(help="Chains decoded at once. [default: by device]")]
FragileAbove = Annotated[float | None, Option(help="The CCD above which a problem is fragile. [default: 0]")]
TwinCount = Annotated[int | None, Option(help="Twins per problem, besides the distractor. [default: 9]")]
Checker = Annotated[str | None, Option(metavar="FILE[:FUNCTION]", help="Grade with your own function.")]
Endpoint = Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server that has the model.")]
Concurrency = Annotated[int | None, Option(help="Requests to the endpoint at once. [default: 8]")]
Split = Annotated[str | None, Option(help="The data set's split. [default: test, or the only one]")]
Config = Annotated[str | None, Option(help="The hub data set's config.")]
QuestionColumn = Annotated[str | None, Option(help="The column that holds the question.")]
GoldColumn = Annotated[str | None, Option(help="The column that holds the gold answer.")]
IdColumn = Annotated[str | None, Option(help="The column that holds the problem's id.")]
OptionsColumn = Annotated[str | None, Option(help="The column that holds a list of options.")]
Limit = Annotated[int | None, Option(help="Take a seeded sample of this many problems.")]
Seed = Annotated[int | None, Option(help="Seeds every random choice. [default: 0]")]
Strict = Annotated[bool | None, Option("--strict/--no-strict", help="Accept only explicit answers.")]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def pairs(items: list[str] | None, flag: str) -> dict[str, Any] | None:
    """KEY=VALUE items; a value is JSON if it reads as such."""
    parsed = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        if not key or not equals:
            raise GraftError(f"{flag} takes KEY=VALUE, not {item!r}.")
        try:
            parsed[key] = json.loads(value.lower() if value in ("True", "False") else value)
        except ValueError:
            parsed[key] = value
    return parsed or None
