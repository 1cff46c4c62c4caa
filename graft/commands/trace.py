"""`run.trace` and `graft show --lens`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graft.analyses.contents import Contents
from graft.analyses.tracing.numbers import FOLDER, Traced, file_name
from graft.analyses.tracing.words import section
from graft.arms.registry import parse_arm
from graft.errors import GraftError, suggest
from graft.pipeline.open_job import reopened, take_loaded_model
from graft.records import Chain, Problem
from graft.store.measures import write_figure, write_measure
from graft.study import Study

if TYPE_CHECKING:
    from graft.pipeline.tracing import Trace


def trace_chain(run: Contents, name: str, arm: str, settings: dict[str, Any], tokenizer: Any) -> "Trace":
    problem, _ = run.find(name)
    chains = {chain.arm: chain for chain, _ in run.chains_of(problem)}
    if not (chain := chains.get(parse_arm(arm.strip()).name)):
        raise GraftError(f"Problem {problem.id} has no chain {arm!r}. {suggest(arm, chains)}")
    loaded = take_loaded_model(settings, tokenizer)
    with reopened(run.path, Study.for_command("probe", settings), loaded) as job:
        from graft.pipeline.tracing import Tracer

        trace = Tracer(job, run, problem, [chain]).trace(chain)
    write_measure(run.path, FOLDER, file_name(chain), trace.kept)
    return trace


def drawn_traces(
    run: Contents, problem: Problem, chains: Sequence[Chain], settings: dict[str, Any]
) -> Iterator[tuple[Traced, Path]]:
    """Yield each chain's trace and the path of its figure, both of which the run folder keeps."""
    with reopened(run.path, Study.for_command("probe", settings)) as job:
        from graft.pipeline.tracing import Tracer
        from graft.report.style import encoded

        tracer = Tracer(job, run, problem, chains)
        for chain in chains:
            traced = tracer.summary(chain)
            write_measure(run.path, FOLDER, file_name(chain), traced)
            figure = section(traced).figure()
            assert figure
            yield traced, write_figure(run.path, FOLDER, file_name(chain), encoded(figure))
