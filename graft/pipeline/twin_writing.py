"""Has a local or hosted model write twins."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

from graft.arms.design import Design
from graft.arms.sample import samples
from graft.backends import Backend, Round
from graft.backends.local import LocalBackend, load_model
from graft.grading.rules import Rules
from graft.models.checkpoints import open_checkpoint
from graft.pipeline.plan import FixedPlan
from graft.pipeline.solve import solve
from graft.records import Chain, Problem, was_stopped
from graft.rewrites import Dealt, as_twin
from graft.rewrites.written import REQUESTS, cleaned, fault
from graft.study import Study
from graft.util.progress import counted

_BLOCK = 64  # problems, so that twins are printed as they come


def write_twins(study: Study, problems: Sequence[Problem], counts: dict[str, int]) -> Iterator[Dealt]:
    """For each problem, what is left of `counts` attempts per rewrite after screening."""
    study = study.replace(stop=())  # the reply is a question, which must not end it
    if study.endpoint:
        from graft.backends.hosted import HostedBackend

        backend: Backend = HostedBackend(study, Rules())
    else:
        checkpoint = open_checkpoint(study.model, study.revision, study.trust_remote_code)
        backend = LocalBackend(study, checkpoint, load_model(study, checkpoint), Rules())
    with closing(backend):
        for start in counted(range(0, len(problems), _BLOCK), "Writing twins", True):
            block = problems[start : start + _BLOCK]
            requests = {(p.key, name): _request(p, name) for p in block for name in counts}
            arms = {r.key: samples(counts[name]) for (_, name), r in requests.items()}
            distinct = list({request.key: request for request in requests.values()}.values())
            updates = solve(backend, Round(FixedPlan(Design(study), arms)), distinct)
            chains = {(r.problem, r.arm): r for update in updates for r in update.records if isinstance(r, Chain)}
            for problem in block:
                keys = {name: requests[problem.key, name].key for name in counts}
                yield _screened(
                    problem, {name: [chains.get((key, a.name)) for a in arms[key]] for name, key in keys.items()}
                )


def _request(problem: Problem, rewrite: str) -> Problem:
    text = REQUESTS[rewrite].replace("{question}", problem.question)
    return Problem(problem.id, text, "0", messages=({"role": "user", "content": text},))  # its grades are ignored


def _screened(problem: Problem, replies: dict[str, list[Chain | None]]) -> Dealt:
    twins: dict[str, Problem] = {}
    declined = {}
    for name, chains in replies.items():
        faults: Counter[str] = Counter()
        for number, chain in enumerate(chains, 1):
            text = cleaned(chain.text) if chain else ""
            why = "no whole reply" if not chain or was_stopped(chain.stop) else fault(problem.question, text)
            if not why and (twin := as_twin(problem, text, name, number)):
                twins.setdefault(text, twin)
            else:
                faults[why or "question not found in its prompt"] += 1
        if faults and all(twin.rewrite != name for twin in twins.values()):
            declined[name] = faults.most_common(1)[0][0]
    return Dealt(list(twins.values()), declined)
