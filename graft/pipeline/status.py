"""What a run has done and has left, read without a model and without disturbing its writers."""

from collections import Counter
from contextlib import suppress

from graft.analyses.contents import Contents
from graft.analyses.repeating import resume_flags
from graft.errors import GraftError
from graft.pipeline.forecast import WorkForecast, forecast
from graft.pipeline.plan import settled_plan
from graft.pipeline.work import work_of
from graft.report.commands import grade_command, resume_command
from graft.stats.result import Result
from graft.store.folder import Folder


class ProblemProgress(Result):
    """Twins count too."""

    total: int
    done: int
    left: int
    skipped: int  # too long for the model


class ChainProgress(Result):
    done: int
    left: int  # certain to run
    expected: int  # with those that their outcomes are likely to call for
    failed: int  # the grader timed out, or the checker raised
    ungraded: int
    damaged: int  # records


class TokenProgress(Result):
    generated: int  # by graft
    expected: int  # still to come


class Status(Result):
    finished: bool
    writers: int  # processes that are adding chains now
    problems: ProblemProgress
    chains: ChainProgress
    tokens: TokenProgress
    command: str | None  # that finishes the run


def status_of(run: Contents) -> Status:
    header, ledger, folder, writers = run.header, run.ledger, Folder(run.path), 0
    if any(run.path.glob(".writer-*")):
        with suppress(GraftError, OSError), folder.locked():
            writers = folder.writers()
    work = work_of(header.study, run.problems, run.twins)
    has_samples = header.imported and header.imported.k
    if header.only_imported and has_samples:  # it asks for those, and no more
        left = WorkForecast(problems=0, due=0, chains=0, tokens=0)
    else:
        left = forecast(ledger, settled_plan(header, ledger), work)
    entries = [(key, entry) for key in ledger.problems for entry in ledger.current(key).values()]
    outcomes = Counter(grade.outcome if (grade := ledger.grade(*item)) else None for item in entries)
    skipped = sum(problem.key in ledger.skipped for problem in work)
    faults = outcomes["timeout"] + outcomes["error"], outcomes[None], sum(ledger.damaged.values())
    finished = not left.due and not outcomes[None]
    finishing = resume_command if left.due else grade_command
    return Status(
        finished=finished,
        writers=writers,
        problems=ProblemProgress(len(work), len(work) - left.problems - skipped, left.problems, skipped),
        chains=ChainProgress(len(entries), left.due, left.chains, *faults),
        tokens=TokenProgress(sum(entry.length or 0 for _, entry in entries if entry.cap), left.tokens),
        command=None if finished else finishing(str(run.path), resume_flags(header)),
    )
