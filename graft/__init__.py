"""Tell hard problems from recoverable ones. These names are the public API; every module is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graft.commands.check import check
    from graft.commands.compare import compare
    from graft.commands.demo import demo
    from graft.commands.import_run import import_run
    from graft.commands.locate import locate
    from graft.commands.predict import predict
    from graft.commands.probe import probe
    from graft.commands.run import run
    from graft.commands.status import status
    from graft.commands.twins import twins
    from graft.errors import GraftError
    from graft.grading import grade
    from graft.interop.grafting import grafted
    from graft.problems import load_problems
    from graft.runs import open_run
    from graft.study import Study
    from graft.vectors.definitions import vector

__version__ = "0.2.0"
__all__ = ["GraftError", "Study", "grade", "grafted", "load_problems", "open_run", "vector"]
__all__ += ["check", "compare", "demo", "import_run", "locate", "predict", "probe", "run", "status", "twins"]

# Imported on first use, so that reading a run never pays for torch. The others are in `commands`.
_HOMES = {
    "GraftError": "errors",
    "Study": "study",
    "grade": "grading",
    "grafted": "interop.grafting",
    "load_problems": "problems",
    "open_run": "runs",
    "vector": "vectors.definitions",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'graft' has no attribute {name!r}")
    return getattr(import_module(f"graft.{_HOMES.get(name, f'commands.{name}')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
