"""Chooses the chains of one problem that `graft show` prints and that `Run.show` displays."""

from collections.abc import Iterable, Mapping

from graft.analyses.contents import Contents
from graft.analyses.history.visits import problem_visits
from graft.errors import GraftError, suggest
from graft.records import Chain, Grade, Problem
from graft.report.chain_view import ChainView, GradedChain


def chains_at(run: Contents, problem: Problem, step: int | None) -> dict[str, GradedChain]:
    """Returns a problem's chains by arm. In a history they are those of `step`, or else of its last visit."""
    if step is None:
        return {chain.arm: (chain, grade) for chain, grade in run.chains_of(problem)}
    if not run.history:
        raise GraftError(f"--step picks a step of a history, and {run.path} was not imported with --steps.")
    steps = [visit.step for visit in problem_visits(run, problem)]
    if step not in steps:
        nearest = min(steps, key=lambda other: abs(other - step))
        raise GraftError(f"Problem {problem.id} has no visit at step {step}. The nearest is at step {nearest}.")
    return {chain.arm: (chain, grade) for chain, grade in run.history.chains(problem.key, step)}


def of_arms(problem: Problem, chains: Mapping[str, GradedChain], arms: str | Iterable[str] | None) -> list[GradedChain]:
    """Returns the chains of `arms` in that order, or all of them. Text is a list with commas."""
    if arms is None:
        return list(chains.values())
    names = [name.strip() for name in arms.split(",")] if isinstance(arms, str) else list(arms)
    if unknown := [name for name in names if name not in chains]:
        raise GraftError(f"Problem {problem.id} has no chain {unknown[0]!r}. {suggest(unknown[0], chains)}")
    return [chains[name] for name in dict.fromkeys(names)]


def chain_view(
    run: Contents, problem_id: str, arms: str | Iterable[str] | None, step: int | None, replies: Mapping[str, str]
) -> ChainView:
    problem, verdict = run.find(problem_id)
    chains = chains_at(run, problem, step)
    stored = of_arms(problem, chains, arms)
    own = [(Chain(problem.key, str(name), text), _grade(run, problem, text)) for name, text in replies.items()]
    if arms is None:
        opened = _first_of_each_outcome(stored)
        folded = [graded for graded in stored if graded not in opened]
    else:
        opened, folded = stored, []
    if step is not None:
        verdict = f"its chains at step {step}"  # the verdict is of the last visit
    if own:
        verdict += " in the run"  # whatever the user's replies get
    greedy = chains["greedy"][0] if "greedy" in chains else None
    return ChainView(problem, verdict, opened, own, folded, greedy)


def _first_of_each_outcome(chains: list[GradedChain]) -> list[GradedChain]:
    """Returns one chain that is not right and one that is, where there are such. Greedy's goes before any other."""
    by_rightness: dict[bool, GradedChain] = {}
    for chain, grade in sorted(chains, key=lambda graded: graded[0].arm != "greedy"):
        by_rightness.setdefault(bool(grade and grade.correct), (chain, grade))
    return list(by_rightness.values())


def _grade(run: Contents, problem: Problem, reply: str) -> Grade | None:
    """Grades a reply by the run's rules. A run's folder cannot supply its checker, so that leaves it ungraded."""
    from graft.grading import grade

    if not isinstance(reply, str):
        raise GraftError(f"A reply must be text, and not a {type(reply).__name__}. Decode its tokens first.")
    if run.header.checker or not problem.gold:
        return None
    golds = [problem.gold, *(problem.other_golds or ())]
    return grade(reply, golds, problem.options, question=problem.question, strict=run.study.strict)
