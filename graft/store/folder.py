"""A run's header and problems: the two files that are replaced whole."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from graft.errors import GraftError
from graft.records import Problem
from graft.store.header import FORMAT, Header
from graft.store.journal import parse_line
from graft.store.sources import describe
from graft.util.atomic import SCRATCH, remove_abandoned, replacing, scratch_folder

DISAGREEMENTS = "disagreements.jsonl"
STEPS = "steps"  # a history's chains and visits
RECORDS = ("prompts", "chains", "grades", "probes", "repeats", STEPS)
PAGE, DRAWN_LIST, RECEIPT = "report.html", ".drawn.json", ".finished.json"
WAS_SEQUENTIAL = ".was-sequential"  # an empty file: some samples may be missing because others were right
_STAGED = ".graft-staged"  # a whole new run or all of an addition, on its way into the folder
# Each name in a run folder that belongs to the run.
OWN = (
    *("run.json", "problems.jsonl", DISAGREEMENTS, *RECORDS, "locate", "predictor", "direction", "patch", "trace"),
    *(PAGE, "report_files", "figures", DRAWN_LIST, RECEIPT, WAS_SEQUENTIAL, ".lock"),
)
# How the names begin that a writer makes before run.json. NFS and filelock make the last two, for a moment.
_STARTING = (".writer-", SCRATCH, ".nfs", ".filelock-")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    def check_usable(self) -> None:
        """Refuses anything but a run, a new or empty folder, or one in which a run is only starting."""
        try:
            entries = sorted(self.path.iterdir())
        except FileNotFoundError:
            return
        except NotADirectoryError:
            raise GraftError(f"{self.path} is a file, or under one. Give --out a new folder, or a run.") from None
        except OSError as error:
            raise GraftError(f"Cannot read {self.path}: {error.strerror}. Use another --out.") from error
        # Asked after the listing, and in this order, since another writer may be making the run meanwhile.
        if (self.path / _STAGED).exists() or self.exists:
            return
        if any(any((self.path / name).glob("**/*.jsonl")) for name in RECORDS):
            raise GraftError(
                f"{self.path / 'run.json'} is missing, and nothing else says which model and settings made the chains "
                "there. Restore it from a copy, or use another --out."
            )
        if others := [entry.name for entry in entries if not _is_from_a_start(entry)]:
            more = f" and {len(others) - 1:,} more" if len(others) > 1 else ""
            raise GraftError(
                f"{self.path} is no run, and already holds {others[0]}{more}. Give an empty or new folder as --out."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held while the header is compared and replaced, so that two writers cannot disagree.

        Taking it clears up after any writer that was killed.
        """
        with ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.path / ".lock"))
                remove_abandoned(self.path)
                self._move_in()
            except OSError as error:
                raise GraftError(f"Cannot write in {self.path}: {error.strerror}. Use another --out.") from error
            yield

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yields a scratch folder whose files all move in if the block succeeds. Hold the lock.

        One rename commits them. If this process is killed after it, the next reader or writer ends the move.
        """
        self.check_usable()
        with scratch_folder(self.path) as scratch:
            yield scratch
            scratch.rename(self.path / _STAGED)
        self._move_in()

    def _move_in(self) -> None:
        if (staged := self.path / _STAGED).exists():
            # The header comes last, since it is what makes a folder a run.
            for part in sorted(staged.iterdir(), key=lambda part: part.name == "run.json"):
                _merge(part, self.path / part.name)
            staged.rmdir()

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Held for as long as this process adds chains, so that others can tell."""
        with self.locked():
            mark = FileLock(self.path / f".writer-{secrets.token_hex(4)}")
            mark.acquire()
        try:
            yield
        finally:
            mark.release()
            Path(mark.lock_file).unlink(missing_ok=True)

    def writers(self) -> int:
        """Ask under the lock. The marks of those that were killed are cleared."""
        alive = 0
        for mark in self.path.glob(".writer-*"):
            try:
                with FileLock(mark, blocking=False):
                    pass
                mark.unlink(missing_ok=True)
            except Timeout:
                alive += 1
        return alive

    def read_header(self) -> Header:
        file = self.path / "run.json"
        if (self.path / _STAGED).exists():
            with self.locked():  # which waits for the move, or ends it
                pass
        if not self.exists:
            raise GraftError(f"{self.path} is not a run folder: it has no run.json. Give the --out of a run.")
        with _reading(file):
            stored = json.loads(file.read_bytes())
            if (version := stored["format"]) not in range(1, FORMAT + 1):
                raise GraftError(f"{self.path} has format {version}, and this graft reads {FORMAT}. Upgrade graft.")
            try:
                return Header.from_json(stored)
            except GraftError as error:  # a setting is damaged, and the message must name the file
                raise ValueError(error) from None

    def write_header(self, header: Header) -> None:
        """Also notes what its sources hold at this moment. A history's logs were each noted when they were read."""
        logs = set(map(Path, header.imported.files)) if header.history and header.imported else set()
        sources = dict.fromkeys([*header.sources, *describe(path for path in header.source_paths if path not in logs)])
        with replacing(self.path / "run.json", follow_link=False) as scratch:
            scratch.write_text(json.dumps(replace(header, sources=tuple(sources)).to_json(), indent=2) + "\n")

    @property
    def has_problems(self) -> bool:
        return (self.path / "problems.jsonl").exists()

    def read_problems(self) -> list[Problem]:
        """The originals, then any twins."""
        file, header, problems, totals = self.path / "problems.jsonl", self.read_header(), [], set()
        mend = "" if header.imported else f" Or remove it, and `graft run --out {self.path}` reads the source again."
        with _reading(file, mend), file.open("rb") as lines:
            for record in map(parse_line, lines):
                totals.add(record.pop("total", None) if header.format == 1 else record.pop("total"))
                problems.append(_problem(record))
            if not problems or totals - {None, len(problems)}:
                raise ValueError(f"lines are missing or added: it has {len(problems)}")
        return problems

    def write_problems(self, problems: Sequence[Problem]) -> None:
        with replacing(self.path / "problems.jsonl", follow_link=False) as scratch, scratch.open("w") as file:
            file.writelines(_lines(problems))

    def holds(self, problems: Sequence[Problem]) -> bool:
        """Whether writing `problems` would change nothing."""
        with (self.path / "problems.jsonl").open(errors="replace") as file:
            return all(old == new for old, new in zip_longest(file, _lines(problems)))


def _merge(part: Path, target: Path) -> None:
    """Moves `part` to `target`. A folder that is there already keeps what it holds."""
    if part.is_dir() and target.is_dir() and not target.is_symlink():
        for child in sorted(part.iterdir()):
            _merge(child, target / child.name)
        part.rmdir()
    else:
        part.replace(target)


def _is_from_a_start(entry: Path) -> bool:
    """Whether a writer made `entry` before run.json. It may still be starting, or have been killed."""
    if entry.name == "problems.jsonl":
        try:
            with entry.open("rb") as file:
                first = json.loads(file.readline())
            return first.pop("total") > 0 and bool(_problem(first))
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return False
    return entry.name == ".lock" or entry.name.startswith((*_STARTING, ".import-"))


def _lines(problems: Sequence[Problem]) -> Iterator[str]:
    """Each has their number, so that the file alone shows whether it is whole."""
    encode = json.JSONEncoder(default=str).encode
    for problem in problems:
        stated = {name: value for name, value in vars(problem).items() if value is not None}
        yield encode({"key": problem.key, **stated, "total": len(problems)}) + "\n"


def _problem(record: dict[str, Any]) -> Problem:
    key = record.pop("key")
    for name in ("options", "messages", "other_golds"):
        if name in record:
            record[name] = tuple(record[name])
    _share_texts(record)
    if (problem := Problem(**record)).key != key:
        raise ValueError(f"the text of problem {problem.id} is not the one that its chains answer")
    return problem


def _share_texts(record: dict[str, Any]) -> None:
    """A problem's chat and its source's columns repeat its texts, and a large run has room for one copy of each."""
    texts = {text: text for text in record.values() if isinstance(text, str)}
    for fields in (*record.get("messages", ()), record.get("columns", {})):
        for name, value in fields.items():
            if isinstance(value, str):
                fields[name] = texts.get(value) or _shared_text(value)


@lru_cache(maxsize=1 << 12)
def _shared_text(text: str) -> str:
    """Roles, system prompts and labels recur from problem to problem."""
    return text


@contextmanager
def _reading(file: Path, mend: str = "") -> Iterator[None]:
    try:
        yield
    except GraftError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise GraftError(f"{file} is damaged or unreadable ({error!r}). Restore it from a copy.{mend}") from error
