"""Running a user's own Python file. Only a flag or a study file may name one."""

import sys
import tokenize
from pathlib import Path
from types import ModuleType

from graft.errors import GraftError
from graft.records import digest


def read_source(path: str) -> str:
    try:
        with tokenize.open(Path(path).expanduser()) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError) as error:
        raise GraftError(
            f"Cannot read the Python file {path}: {getattr(error, 'strerror', error)}. Check it."
        ) from error


def run_source(path: str, source: str) -> ModuleType:
    file = Path(path).expanduser().resolve()
    name = f"graft_user_{digest(str(file))}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    sys.path.append(str(file.parent))
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise GraftError(f"{path} failed to load, with {error!r}. Mend it.") from error
    finally:
        sys.path.remove(str(file.parent))
        del sys.modules[name]  # so that Ray sends its functions by value
    return module
