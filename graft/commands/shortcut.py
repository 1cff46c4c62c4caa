"""Ends a resume that has nothing to do, with no torch and no record parsed. Any doubt takes the long way."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import graft
from graft import grading
from graft.edits import resolve_layer
from graft.errors import GraftError
from graft.pipeline.plan import Plan
from graft.pipeline.request import Request
from graft.pipeline.solve import warn_of_skipped
from graft.pipeline.work import is_unfinished
from graft.records import digest
from graft.runs import Run
from graft.runs.contents import Contents
from graft.stats.summary import Summary
from graft.store.header import Header
from graft.store.receipt import DRAWN, READ, Receipt, hashes, read_receipt, write_receipt
from graft.study import Role, Study

if TYPE_CHECKING:
    from graft.pipeline.job import Job


class Shortcut:
    def __init__(self, request: Request, loaded: bool) -> None:
        self.request, self.path = request, request.folder.path
        # Only torch can tell whether a loaded model, or a vector's code, is the same.
        self.terms = None if loaded or request.study.vectors else _terms(request.study, self.path)

    def take(self) -> Run | None:
        """The run, if it was finished under this very request and nothing has changed since."""
        request, stored = self.request, self.request.stored
        if not (stored and (receipt := read_receipt(self.path)) and receipt.terms == self.terms):
            return None
        if not _same_settings(request.study, stored) or receipt.files != hashes(self.path, READ + DRAWN):
            return None
        checker, (problems, twins, left_out) = request.rules.stored_checker, request.selection
        if (checker, left_out) != (stored.checker, stored.left_out) or not request.folder.holds([*problems, *twins]):
            return None
        if not _same_commit(request.study, stored):
            return None
        run = Run(self.path)
        try:
            run._contents.summary = Summary.from_json(receipt.summary)
        except ValueError:
            return None
        warn_of_skipped(receipt.skipped)
        return run

    def report(self, job: "Job", plan: Plan | None) -> Run:
        """Write the report, and a receipt if the files show that `plan` is done."""
        possible = self.terms and plan and _is_known_without_torch(job)
        # Hashed before they are read, so that a later change is never vouched for.
        files = hashes(self.path, READ) if possible else {}
        run = Run(self.path)
        run.report()
        contents = run._contents
        if files and self.terms and plan and _is_done(job, plan, contents):
            files |= hashes(self.path, DRAWN)
            summary, skipped = contents.summary.to_json(), len(contents.ledger.skipped)
            write_receipt(self.path, Receipt(self.terms, files, summary, skipped))
        return run


def _terms(study: Study, path: Path) -> str:
    """What run.json does not say. The report names the folder."""
    unstored = study.model_dump(mode="json", include=set(Study.named(Role.UNSTORED)) - {"out"})
    code = max(
        file.stat().st_mtime_ns for file in Path(graft.__file__).parent.rglob("*.py")
    )  # a clone keeps its version
    return digest(graft.__version__, code, grading.VERSION, path.resolve().name, unstored, _stamps(Path(study.model)))


def _stamps(model: Path) -> list[tuple[str, int, int, int, int]] | None:
    """Of a model folder's files. Any write moves a file's ctime, even one that keeps its mtime."""
    with suppress(OSError):
        files = {file.name: file.stat() for file in sorted(model.iterdir()) if file.is_file()}
        return [(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files.items()]
    return None


def _is_known_without_torch(job: "Job") -> bool:
    """An adapter's base lies elsewhere, and a vector of the user's own may have been registered anew."""
    return not (job.header.fingerprints or job.header.vectors or hasattr(job.weights, "base"))


def _same_settings(study: Study, stored: Header) -> bool:
    if stored.model and (blocks := stored.model.blocks):
        try:
            layers = dict.fromkeys(resolve_layer(layer, blocks) for layer in study.layer or [None])
        except GraftError:
            return False
        dtype = stored.study.dtype if study.dtype == "auto" else study.dtype
        study = study.replace(layer=list(layers), dtype=dtype)
    return study.stored() == stored.settings_json()


def _same_commit(study: Study, stored: Header) -> bool:
    """A name on the hub may have moved on."""
    if study.endpoint or Path(study.model).is_dir():
        return True
    from huggingface_hub import hf_hub_download

    try:
        config = Path(hf_hub_download(study.model, "config.json", revision=study.revision))
    except Exception:  # the long way explains it
        return False
    return bool(stored.model and config.parent.name == stored.model.identity)


def _is_done(job: "Job", plan: Plan, run: Contents) -> bool:
    """Judged afresh, since the disk or another writer may have changed the files during a long run."""
    ledger, stored, asked = run.ledger, run.header, job.header
    same_sources = (stored.model, stored.checker, stored.left_out) == (asked.model, asked.checker, asked.left_out)
    if not same_sources or stored.settings_json() != asked.settings_json() or stored.rationed or run.damaged:
        return False
    if list(ledger.problems.values()) != [*job.problems, *job.twins]:
        return False
    graded = (problem.key for problem in job.work) if job.study.shard else ledger.problems
    if any(ledger.needs_grade(key, entry) for key in graded for entry in ledger.entries[key].values()):
        return False
    return not any(is_unfinished(ledger, plan, problem) for problem in job.work)
