"""Tell hard problems from recoverable ones. These names are the public API; every module is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graft.version import __version__ as __version__

if TYPE_CHECKING:  # type checkers and editors cannot read the table below
    from graft.commands.check import check as check
    from graft.commands.compare import compare as compare
    from graft.commands.demo import demo as demo
    from graft.commands.direction import direction as direction
    from graft.commands.golds import golds as golds
    from graft.commands.import_run import import_run as import_run
    from graft.commands.locate import locate as locate
    from graft.commands.open_run import open_run as open_run
    from graft.commands.patch import patch as patch
    from graft.commands.predict import predict as predict
    from graft.commands.probe import probe as probe
    from graft.commands.run import run as run
    from graft.commands.status import status as status
    from graft.commands.twins import twins as twins
    from graft.errors import GraftError as GraftError
    from graft.grading import grade as grade
    from graft.interop.grafting import grafted as grafted
    from graft.problems import load_problems as load_problems
    from graft.study import Study as Study
    from graft.vectors.definitions import vector as vector

# Each public name, and its module. That is imported on first use, so that reading a run never pays for torch.
_MODULES = {
    "GraftError": "graft.errors",
    "Study": "graft.study",
    "check": "graft.commands.check",
    "compare": "graft.commands.compare",
    "demo": "graft.commands.demo",
    "direction": "graft.commands.direction",
    "golds": "graft.commands.golds",
    "grade": "graft.grading",
    "grafted": "graft.interop.grafting",
    "import_run": "graft.commands.import_run",
    "load_problems": "graft.problems",
    "locate": "graft.commands.locate",
    "open_run": "graft.commands.open_run",
    "patch": "graft.commands.patch",
    "predict": "graft.commands.predict",
    "probe": "graft.commands.probe",
    "run": "graft.commands.run",
    "status": "graft.commands.status",
    "twins": "graft.commands.twins",
    "vector": "graft.vectors.definitions",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'graft' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
