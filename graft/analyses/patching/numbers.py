"""A patching map as a run folder keeps it."""

from dataclasses import field
from typing import Literal

from graft.analyses.data import RunData
from graft.records import Problem, digest
from graft.stats.result import Result
from graft.store.measures import read_measures

FOLDER = "patch"
LEAST_LEAD = 0.5  # in nats; dividing by a smaller lead would make a trifle look like a cause
_SHOWN = 6
Over = Literal["position", "head"]


class Patched(Result):
    problem: str  # the recipient's id
    donor: str
    problem_solved: bool  # by greedy or by a sample
    donor_solved: bool
    over: Over
    gold: str  # the recipient's
    cue: str
    answer_ids: list[int]  # the gold's tokens, which are scored
    log_prob: float  # of those, in the unpatched recipient
    donor_log_prob: float  # of the same tokens, after the donor's prompt and the cue
    scaled: bool  # whether an effect is a share of the donor's lead; if not, it is in nats
    tokens: list[str]  # the recipient's prompt, the cue, and the gold but for its last token
    token_ids: list[int]
    prompt_length: int
    donor_tokens: list[str]
    donor_token_ids: list[int]
    donor_positions: list[int | None]  # for each of `tokens`
    effects: list[list[float | None]]  # [block][position or head]; None where there is no state to copy

    def __post_init__(self) -> None:
        widths = {len(row) for row in self.effects}
        fits = self.over == "head" or widths == {len(self.tokens)}
        within = all(at is None or 0 <= at < len(self.donor_tokens) for at in self.donor_positions)
        if len(widths) != 1 or not fits or not within or len(self.donor_positions) != len(self.tokens):
            raise ValueError("its lists do not fit each other")

    @property
    def lead(self) -> float:
        return self.donor_log_prob - self.log_prob


class PatchingResults(Result):
    patches: list[Patched] = field(default_factory=list)  # the latest few, from the latest


def file_name(problem: Problem, donor: Problem, over: Over) -> str:
    return f"{over}-{digest(problem.key, problem.gold, donor.key)[:12]}"


def compute(run: RunData) -> PatchingResults:
    def name_of(patched: Patched) -> str | None:
        by_id = {problem.id: problem for problem in run.ledger.problems.values()}
        if patched.problem not in by_id or patched.donor not in by_id:
            return None
        return file_name(by_id[patched.problem], by_id[patched.donor], patched.over)

    return PatchingResults(read_measures(run.path, FOLDER, Patched, name_of, _SHOWN))
