"""Which problems to probe, and running what they lack."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from statistics import fmean

from graft.analyses.contents import Contents
from graft.analyses.mechanism.numbers import Mechanism, mechanism_of
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.backends.donors import posed
from graft.errors import GraftError, log
from graft.pipeline.dispatch import Dispatcher
from graft.pipeline.job import Job
from graft.pipeline.plan import FixedPlan
from graft.pipeline.progress import Spent
from graft.pipeline.regrade import regrade
from graft.problems import seeded_order
from graft.records import Problem
from graft.store.ledger import Prompted
from graft.util.progress import counted
from graft.vectors.surroundings import Surroundings

STEPS = 32
_SHARE = 0.07  # of a run's work, for its default probes
_MOST, _FEWEST_CROSSED = 16, 5


@dataclass(frozen=True)
class ProbeSample:
    problems: list[Problem]
    arms: list[GraftArm]
    steps: int
    cross: bool


def probe(dispatcher: Dispatcher, limit: int | None, steps: int = STEPS, cross: bool = True) -> None:
    """`graft probe`: a seeded sample of the stratum, or all of it."""
    run = Contents(dispatcher.job.folder.path)
    if run.design.graft_arms and not run.design.probed_arms:
        raise GraftError(
            f"Probes follow grafts on a block's output at the last prompt token, in one block, and {run.path} has none."
        )
    ready = _ready(mechanism_of(run), dispatcher.job)
    if not ready and run.table.failed(run.design.samples).any():
        raise GraftError(f"{run.path} has no grafted chains to probe. First: graft run --out {run.path}")
    _fill(dispatcher, mechanism_of(run), ProbeSample(ready[:limit], run.design.probed_arms, steps, cross))


def probe_after_run(dispatcher: Dispatcher, run: Contents) -> bool:
    """False if the default probes failed."""
    job, study = dispatcher.job, dispatcher.job.study
    # By default, a driver that has loaded no model loads none for this.
    if study.probes == 0 or not study.grafts or study.shard or (dispatcher.remote and not study.probes):
        return True
    mechanism = mechanism_of(run)
    if ready := _ready(mechanism, job):
        if study.probes:
            _fill(dispatcher, mechanism, ProbeSample(ready[: study.probes], mechanism.design.probed_arms, STEPS, True))
            return True
        try:
            _fill(dispatcher, mechanism, _affordable(mechanism, ready, job))
        except (RuntimeError, MemoryError) as error:  # unasked for, they must not cost a finished run its report
            log.warning("The default probes failed, with %r. `graft probe` tries again.", error)
            return False
    return True


def _ready(mechanism: Mechanism, job: Job) -> list[Problem]:
    def is_ready(problem: Problem) -> bool:
        chains = mechanism.ledger.current(problem.key)
        greedy = chains.get(GREEDY.name)
        return bool(greedy and greedy.length and any(arm.name in chains for arm in mechanism.design.probed_arms))

    return seeded_order(list(filter(is_ready, mechanism.stratum)), job.study.seed)


def _affordable(mechanism: Mechanism, ready: Sequence[Problem], job: Job) -> ProbeSample:
    """Counted in tokens and not in seconds, so that the same run always gets the same sample."""
    ledger, design = mechanism.ledger, mechanism.design
    layer = design.probed_arms[0].edit.layer
    arms = [arm for arm in design.probed_arms if arm.edit.layer == layer]
    some = ready[:_MOST]
    decoded = [e.length or 0 for chains in ledger.entries.values() for e in chains.values() if e.cap] or [0]
    prompt = fmean(len(ledger.prompt_tokens(problem.key) or ()) for problem in some)
    # A token costs more in a lone pass than in the engine's batch: a little on a CPU, and far more on a GPU.
    budget = _SHARE * sum(decoded) / (2 if job.device == "cpu" else 30)
    measuring = prompt + (1 + len(arms)) * (min(STEPS, max(decoded)) + job.checkpoint.depth - layer)
    crossed = int(budget // (measuring + 2 * len(arms) * fmean(decoded)))
    if crossed >= _FEWEST_CROSSED:
        return ProbeSample(list(some[:crossed]), arms, STEPS, True)
    return ProbeSample(list(some[: max(int(budget // measuring), 1)]), arms, STEPS, False)


def _fill(dispatcher: Dispatcher, mechanism: Mechanism, sample: ProbeSample) -> None:
    due = []
    for problem in sample.problems:
        forced = (mechanism.tokens(problem, GREEDY) or ())[:-1][: sample.steps - 1]
        if arms := [arm for arm in sample.arms if mechanism.probes.steps(problem.key, arm.name) <= len(forced)]:
            due.append((problem, forced, arms))
    with closing(mechanism.probes):
        for problem, forced, arms in counted(due, "Probing", dispatcher.show_progress):
            if dispatcher.meter.is_spent():
                raise Spent
            prompt = dispatcher.prompter.encode(problem, mechanism.ledger.prompt_tokens(problem.key))
            if max(forced, default=0) >= dispatcher.model.get_input_embeddings().weight.shape[0]:
                raise GraftError(f"The greedy chain of {problem.id} has another tokenizer's ids. Check --model.")
            around = Surroundings(posed(problem, dispatcher.job.study.gold_column))
            mechanism.probes.add(dispatcher.prober.measure(problem.key, prompt, forced, arms, around=around))
    if sample.cross and sample.problems:
        _cross(dispatcher, mechanism, sample)


def _cross(dispatcher: Dispatcher, mechanism: Mechanism, sample: ProbeSample) -> None:
    ledger, wanted = mechanism.crossed, {}
    with ledger.writing():
        for problem in sample.problems:
            cells = (cell for arm, cells in mechanism.cells(problem).items() if arm in sample.arms for cell in cells)
            wanted[problem.key] = list(dict.fromkeys(cell for cell in cells if cell.first is not None))
            prompt = dispatcher.prompter.encode(problem, mechanism.ledger.prompt_tokens(problem.key))
            ledger.add([Prompted(problem.key, prompt)])
        regrade(ledger, mechanism.stratum)
        dispatcher.fill(ledger, sample.problems, FixedPlan(dispatcher.job.design, wanted))
