"""Prints what the graft on the path offers: python -m tests.surface. A release's output is kept as a fixture."""

import inspect
import json
import re

from typer.testing import CliRunner

import graft
from graft.cli import app
from graft.runs import Run


def parameters(function):
    return [
        f"{p.kind.name} {p.name}" + ("" if p.default is p.empty else f"={p.default!r}")
        for p in inspect.signature(function).parameters.values()
    ]


def helped(*command):
    return CliRunner().invoke(app, [*command, "--help"], prog_name="graft").stdout


def flags_of(command):
    """From its help: the usage line, and each flag with what it takes."""
    text = helped(command)
    flags = {"usage": text.splitlines()[0]}
    for names, value in re.findall(r"^  ((?:-h, )?--[\w-]+(?: / --[\w-]+)?)(?: (\S+))?", text, re.MULTILINE):
        kind = next((kind for kind in ("int", "float") if kind in value), "text" if value else "switch")
        flags |= dict.fromkeys(re.findall(r"--[\w-]+", names), kind)
    return flags


def surface():
    flags = {name: flags_of(name) for name in re.findall(r"^  (\w+) ", helped().split("Commands:")[1], re.MULTILINE)}
    members = {name: member for name, member in vars(Run).items() if not name.startswith("_")}
    functions = {name: getattr(graft, name) for name in graft.__all__ if name[0].islower()}
    functions |= {f"Run.{name}": getattr(member, "fget", member) for name, member in members.items()}
    return {
        "flags": flags,
        "settings": graft.Study().model_dump(mode="json"),
        "functions": {name: parameters(function) for name, function in functions.items()},
    }


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))
