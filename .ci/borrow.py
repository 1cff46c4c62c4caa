"""Links graft's dependencies from this environment into a folder, but for transformers: python borrow.py FOLDER.

Only what a plain install would bring is linked, so a dependency that is not declared is still missing.
"""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def main(folder: Path) -> None:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    waiting = list(project["dependencies"])
    seen = {"transformers"}
    folder.mkdir()
    while waiting:
        requirement = Requirement(waiting.pop())
        name = canonicalize_name(requirement.name)
        applies = requirement.marker is None or requirement.marker.evaluate({"extra": ""})
        if name in seen or not applies:
            continue
        seen.add(name)
        distribution = metadata.distribution(name)
        waiting += distribution.requires or []
        for entry in {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}:
            if not (folder / entry).exists():  # packages may share a namespace
                (folder / entry).symlink_to(str(distribution.locate_file(entry)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
