"""Ends a resume that has nothing to do, with no torch and no record parsed. Any doubt takes the long way."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graft import grading
from graft.analyses.base import ANALYSES, Summary
from graft.analyses.contents import Contents
from graft.errors import GraftError
from graft.pipeline.job import Job
from graft.pipeline.plan import Plan
from graft.pipeline.request import Request
from graft.pipeline.solve import warn_of_skipped
from graft.pipeline.work import is_unfinished
from graft.records import digest
from graft.store.header import Header
from graft.store.receipt import DRAWN, READ, Receipt, hashes, read_receipt, write_receipt
from graft.study import Role, Study
from graft.study.layers import resolve_layers
from graft.version import __version__


class UpToDateCheck:
    """A finished run keeps a receipt of what was asked and of its files. This reads and writes that receipt."""

    def __init__(self, request: Request, model_is_loaded: bool) -> None:
        self.request = request
        self.path = request.folder.path
        # Only torch can tell whether a loaded model, or a vector's code, is the same.
        needs_torch = model_is_loaded or request.study.vectors
        self.terms = None if needs_torch else _terms(request.study, self.path)

    def finished_run(self) -> Contents | None:
        """Returns the run, if it was finished under this very request and nothing has changed since."""
        request = self.request
        stored = request.stored
        if stored is None:
            return None
        receipt = read_receipt(self.path)
        if receipt is None or receipt.terms != self.terms:
            return None
        if not _same_settings(request.study, stored) or receipt.files != hashes(self.path, READ + DRAWN):
            return None
        checker = request.rules.stored_checker
        problems, twins, left_out = request.selection
        if checker != stored.checker or left_out != stored.left_out:
            return None
        if not request.folder.holds([*problems, *twins]) or not _same_commit(request.study, stored):
            return None
        contents = Contents(self.path)
        try:
            contents.summary = Summary.from_json(receipt.summary)
        except ValueError:
            return None
        warn_of_skipped(receipt.skipped)
        return contents

    @contextmanager
    def reporting(self, job: Job, plan: Plan | None) -> Iterator[Contents]:
        """Yields the run for its report to be written, then writes a receipt if the files show that `plan` is done."""
        if not (self.terms and plan and _is_known_without_torch(job)):
            yield Contents(self.path)
            return
        # Hashed before they are read, so that a later change is never vouched for.
        files = hashes(self.path, READ)
        contents = Contents(self.path)
        yield contents
        if files and _is_done(job, plan, contents):
            files |= hashes(self.path, DRAWN)
            receipt = Receipt(self.terms, files, contents.summary.to_json(), len(contents.ledger.skipped))
            write_receipt(self.path, receipt)


def _terms(study: Study, path: Path) -> str:
    """Returns a digest of what run.json does not say. The folder's name counts, since the report shows it."""
    unstored = study.model_dump(mode="json", include=set(Study.named(Role.UNSTORED)) - {"out"})
    # A clone's code can change while its version stays.
    code_changed_at = max(file.stat().st_mtime_ns for file in Path(__file__).parents[1].rglob("*.py"))
    model_files = _stamps(Path(study.model))
    code = __version__, code_changed_at, grading.VERSION, sorted(ANALYSES)
    return digest(*code, path.resolve().name, unstored, model_files)


def _stamps(model: Path) -> list[tuple[str, int, int, int, int]] | None:
    """Of a model folder's files. Any write moves a file's ctime, even one that keeps its mtime."""
    with suppress(OSError):
        files = {file.name: file.stat() for file in sorted(model.iterdir()) if file.is_file()}
        return [(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files.items()]
    return None


def _is_known_without_torch(job: Job) -> bool:
    """An adapter's base lies elsewhere, and a vector of the user's own may have been registered anew."""
    return not (job.header.fingerprints or job.header.vectors or hasattr(job.weights, "base"))


def _same_settings(study: Study, stored: Header) -> bool:
    if stored.model and (blocks := stored.model.blocks):
        try:
            layers = resolve_layers(study.layer, blocks)
        except GraftError:
            return False
        dtype = stored.study.dtype if study.dtype == "auto" else study.dtype
        study = study.replace(layer=layers, dtype=dtype)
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


def _is_done(job: Job, plan: Plan, run: Contents) -> bool:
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
