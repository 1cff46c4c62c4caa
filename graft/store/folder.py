"""A run's header and problems: the two files that are replaced whole."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from graft.atomic import replacing
from graft.design import Design
from graft.errors import GraftError
from graft.grading.rules import Rules
from graft.records import ENDPOINT, Problem
from graft.study import Study

FORMAT = 1


@dataclass
class Header:
    """The content of run.json."""

    settings: dict[str, Any]
    model: dict[str, Any] = field(default_factory=dict)  # identity, blocks, end_tokens; empty until graft decodes
    environments: list[dict[str, Any]] = field(default_factory=list)  # each one that has decoded
    left_out: dict[str, int] = field(default_factory=dict)  # source rows, by reason
    imported: dict[str, Any] | None = None
    vectors: dict[str, list[float]] = field(default_factory=dict)  # signatures of the user's own, by name@layer
    checker: dict[str, str] | None = None  # name and id

    @property
    def rules(self) -> Rules:
        """Enough to read the grades."""
        return Rules(self.settings["strict"], self.checker["id"] if self.checker else None)

    @property
    def hosted(self) -> bool:
        return str(self.model.get("identity")).startswith(ENDPOINT)

    @property
    def design(self) -> Design:
        s = self.settings
        return Design(s["k"], tuple(s["layer"] or ()), tuple(s["grafts"]), tuple(s["controls"]), s["twin_samples"] or 0)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    def check_usable(self) -> None:
        """Refuse to scatter a run among someone's other files."""
        if self.path.exists() and not self.path.is_dir():
            raise GraftError(f"{self.path} is a file. Give --out a new folder, or a run folder.")
        # A writer that has just started, or was killed at its start, leaves the lock file.
        ours = self.exists or (self.path / ".lock").exists()
        if not ours and any((self.path / name).exists() for name in ("problems.jsonl", "report.html", "chains")):
            raise GraftError(f"{self.path} is no run, and holds files that one would overwrite. Use another --out.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held while the header is compared and replaced, so that two writers cannot disagree."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire()
        except OSError as error:
            raise GraftError(f"Cannot write in {self.path}: {error.strerror}. Use another --out.") from error
        with lock:
            yield

    def read_header(self) -> Header:
        file = self.path / "run.json"
        if not self.exists:
            raise GraftError(f"{self.path} is not a run folder: it has no run.json. Give the --out of a run.")
        with _reading(file):
            stored = json.loads(file.read_bytes())
            if (version := stored.pop("format")) != FORMAT:
                raise GraftError(f"{self.path} has format {version}, and this graft reads {FORMAT}. Upgrade graft.")
            header = Header(**stored)
            missing = {name: value for name, value in Study().stored().items() if name not in header.settings}
            header.settings |= missing  # they came after the run was written
            header.design.arms  # noqa: B018 (fails now, with the file's name, if a setting is damaged)
            return header

    def write_header(self, header: Header) -> None:
        with replacing(self.path / "run.json") as scratch:
            scratch.write_text(json.dumps({"format": FORMAT, **asdict(header)}, indent=2) + "\n")

    def read_problems(self) -> list[Problem]:
        """The originals, then any twins."""
        file = self.path / "problems.jsonl"
        with _reading(file), file.open("rb") as lines:
            return [_problem(json.loads(line)) for line in lines]

    def write_problems(self, problems: Iterable[Problem]) -> None:
        with replacing(self.path / "problems.jsonl") as scratch, scratch.open("w") as file:
            for problem in problems:
                record = {
                    "key": problem.key,
                    **{name: v for name, v in vars(problem).items() if v is not None},
                }
                file.write(json.dumps(record, default=str) + "\n")


def _problem(record: dict[str, Any]) -> Problem:
    del record["key"]  # written for other tools; the content decides it
    for name in ("options", "messages"):
        if name in record:
            record[name] = tuple(record[name])
    return Problem(**record)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except GraftError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise GraftError(f"{file} is damaged or unreadable ({error!r}). Restore it from a copy.") from error
