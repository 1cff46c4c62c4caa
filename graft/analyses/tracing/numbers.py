"""A trace as a run folder keeps it: a few numbers for each token, the lens at a few steps, and no states."""

from collections.abc import Sequence, Sized
from dataclasses import field

from graft.analyses.data import RunData
from graft.records import Chain, digest
from graft.stats.result import Result
from graft.store.measures import read_measures

FOLDER = "trace"
_SHOWN = 6
_LENS_STEPS = 12


class TracedPass(Result):
    """One replay of a chain. The lens covers `Traced.lens_steps`."""

    log_prob: list[float]  # of each token, in nats
    entropy: list[float]
    lens: list[list[str]]  # [step][block]: the likeliest token
    lens_log_prob: list[list[float]]  # [step][block]: of the chain's own token


class SamplerRule(Result):
    temperature: float
    top_p: float
    top_k: int | None
    repetition_penalty: float
    presence_penalty: float
    assumed: bool  # an import did not say how its chains were drawn


class Traced(Result):
    problem: str  # its id
    arm: str
    sampler: SamplerRule
    retokenised: bool  # the chain was stored as text alone
    tokens: list[str]
    marked: list[int]  # the steps whose tokens the unmodified sampler could not have drawn
    lens_steps: list[int]
    clean: TracedPass
    edited: TracedPass | None  # None if the arm has no edit

    def __post_init__(self) -> None:
        fits = [all(0 <= step < len(self.tokens) for step in (*self.marked, *self.lens_steps)), bool(self.lens_steps)]
        for replay in (self.clean, self.own):
            fits.append(len(replay.log_prob) == len(replay.entropy) == len(self.tokens))
            fits.append(len(replay.lens) == len(replay.lens_log_prob) == len(self.lens_steps))
        rows: list[Sized] = [*self.clean.lens, *self.clean.lens_log_prob, *self.own.lens, *self.own.lens_log_prob]
        if not all(fits) or len({len(row) for row in rows}) != 1 or not rows[0]:
            raise ValueError("its lists do not fit each other")

    @property
    def own(self) -> TracedPass:
        """The replay that is as the chain was decoded."""
        return self.edited or self.clean


class TracingResults(Result):
    traces: list[Traced] = field(default_factory=list)  # the latest few, from the latest


def telling_steps(marked: Sequence[int], clean_log_prob: Sequence[float]) -> list[int]:
    """Choose the first step, then the marked ones, and then those that the unedited model found least likely."""
    by_surprise = sorted(range(len(clean_log_prob)), key=lambda step: clean_log_prob[step])
    return sorted(list(dict.fromkeys([0, *marked, *by_surprise]))[:_LENS_STEPS])


def file_name(chain: Chain) -> str:
    return digest(chain.problem, chain.arm, chain.hash)[:12]


def compute(run: RunData) -> TracingResults:
    def name_of(traced: Traced) -> str | None:
        keys = {problem.id: problem.key for problem in run.ledger.problems.values()}
        entry = run.ledger.entries[keys[traced.problem]].get(traced.arm) if traced.problem in keys else None
        return file_name(run.ledger.chain(entry)) if entry else None

    return TracingResults(read_measures(run.path, FOLDER, Traced, name_of, _SHOWN))
