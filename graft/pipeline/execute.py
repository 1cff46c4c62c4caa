"""Runs a job's missing chains and probes into its folder."""

from dataclasses import replace

from graft.analyses.contents import Contents
from graft.analyses.noise.numbers import is_batch_invariant, noise_of
from graft.arms.greedy import GREEDY
from graft.errors import log
from graft.pipeline.budget import budget_passes, pilot_size
from graft.pipeline.dispatch import Dispatcher, dispatching
from graft.pipeline.donors import Candidates
from graft.pipeline.forecast import WorkForecast, forecast
from graft.pipeline.job import Job
from graft.pipeline.plan import FixedPlan, Plan, first_plan, settled_plan
from graft.pipeline.probing import probe_after_run
from graft.pipeline.progress import Spent
from graft.pipeline.regrade import regrade
from graft.pipeline.solve import warn_of_skipped
from graft.pipeline.work import is_unfinished
from graft.problems import seeded_order
from graft.records import ENDPOINT
from graft.report.commands import SEQUENTIAL
from graft.store.folder import WAS_SEQUENTIAL
from graft.store.header import ModelFacts
from graft.store.ledger import Ledger, Prompted


def execute(job: Job, show_progress: bool = True) -> Plan | None:
    """Returns the last round's plan, or None if the budget ended or the default probes failed, so that work remains."""
    resume = job.command("run", "--out")
    if job.study.sequential:
        resume += f" {SEQUENTIAL}"
    with dispatching(job, resume, show_progress) as dispatcher:
        stored_model = job.folder.read_header().model if job.folder.exists else None
        bound = stored_model is not None and stored_model.identity != ENDPOINT
        # Settings are stored only once their model has loaded, so a failure leaves nothing to refuse a retry.
        if not bound:
            dispatcher.backend  # noqa: B018
        with job.folder.joined():
            if job.based_on and job.based_on.study.sequential and not job.study.sequential:
                # Until this run has drawn what was spared, the analyses must still allow for it.
                (job.folder.path / WAS_SEQUENTIAL).touch()
            job = job.committed()
            ledger = job.ledger()
            try:
                plan = _fill(job, dispatcher, ledger, bound)
                run = Contents(job.folder.path, ledger)
                _measure_noise(job, dispatcher, run)
                return plan if probe_after_run(dispatcher, run) else None
            except Spent:
                log.warning("The budget is spent, and work is left. To go on: %s", job.resuming(resume))
                return None


def _fill(job: Job, dispatcher: Dispatcher, ledger: Ledger, bound: bool) -> Plan:
    study, order = job.study, job.work

    def foresee(under_way: int) -> WorkForecast:
        return forecast(ledger, settled_plan(job.header, ledger), order, under_way)

    try:
        with ledger.writing(), dispatcher.tracking(foresee):
            regrade(ledger, order if study.shard else ledger.problems.values())
            if dispatcher.meter.bounded and study.scope == "stratum" and foresee(0).due:
                plan = first_plan(job.header, ledger.problems.values())
                job = job.rationed(study.audit or job.header.rationed or pilot_size(ledger, plan, order))
                for problems, budgeted in budget_passes(ledger, plan, order, job.header.rationed):
                    dispatcher.fill(ledger, problems, budgeted)
            plan = _fill_rounds(job, dispatcher, ledger)
            if plan.design.donors:
                _fill_with_donors(job, dispatcher, ledger, plan)
            ledger.refresh()
            if job.header.rationed and not any(is_unfinished(ledger, plan, problem) for problem in job.whole):
                job.rationed(0)
    finally:
        if study.endpoint and not bound and not dispatcher.backend.answered:
            with job.folder.locked():  # so that a mistyped URL or model can be corrected
                job.folder.write_header(replace(job.folder.read_header(), model=ModelFacts(ENDPOINT)))
    warn_of_skipped(len(ledger.skipped))
    return plan


def _fill_rounds(job: Job, dispatcher: Dispatcher, ledger: Ledger) -> Plan:
    """An audit, and twins of solvable problems only, wait for a first round to find their problems."""
    first = first_plan(job.header, ledger.problems.values())
    dispatcher.fill(ledger, job.work, first)
    ledger.refresh()
    settled = settled_plan(job.header, ledger)
    if settled != first:
        dispatcher.fill(ledger, job.work, settled)
    return settled


def _fill_with_donors(job: Job, dispatcher: Dispatcher, ledger: Ledger, plan: Plan) -> None:
    """A donor may still lack its greedy chain: in another shard, an imported run, or a twin out of scope."""
    candidates = Candidates(seeded_order(job.problems, job.study.seed), job.twins)
    needy = [problem for problem in job.work if is_unfinished(ledger, plan, problem)]
    donors = {
        d.key: d for problem in needy for name in sorted(plan.design.donors) for d in candidates.of(problem, name)
    }
    dispatcher.fill(ledger, list(donors.values()), FixedPlan(job.design, dict.fromkeys(donors, (GREEDY,))))
    dispatcher.fill(ledger, needy, plan, candidates)


def _measure_noise(job: Job, dispatcher: Dispatcher, run: Contents) -> None:
    """Decode greedy again for some of the stratum, unless the batch is known to change nothing."""
    if is_batch_invariant(run.header) is not False:
        return
    own = {problem.key for problem in job.work}
    noise = noise_of(run)
    sample = [problem for problem in noise.sample if problem.key in own]
    repeats = noise.repeats
    with repeats.writing():
        new = [problem.key for problem in sample if not repeats.prompt_tokens(problem.key)]
        repeats.add([Prompted(key, tuple(run.ledger.prompt_tokens(key) or ())) for key in new])
        regrade(repeats, sample)
        dispatcher.fill(repeats, sample, FixedPlan(job.design, {problem.key: [GREEDY] for problem in sample}))
