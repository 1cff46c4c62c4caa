"""Sampling along one wrong chain, and grafting where its chance of a right answer falls."""

from collections.abc import Sequence
from dataclasses import replace

from graft.analyses.locating.numbers import Boundary, Located, Turn, Turning, largest_fall
from graft.arms.base import Arm
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.arms.sample import SampleArm
from graft.backends.local import prompter_for
from graft.edits import Place
from graft.errors import GraftError
from graft.grading.find.thinking import opened_by
from graft.models.prompts import Prompter
from graft.pipeline.dispatch import Dispatcher, dispatching
from graft.pipeline.job import Job
from graft.pipeline.plan import FixedPlan
from graft.pipeline.regrade import regrade
from graft.pipeline.resuming import check_header
from graft.records import Chain, Estimate, Problem, was_stopped
from graft.stats.proportions import wilson
from graft.store.folder import Folder
from graft.store.ledger import Prompted
from graft.util.sentences import sentence_starts, stretches

# Above any of the run's own samples, which may have been picked for being wrong.
_FIRST_SAMPLE = 1_000_000


class Locator:
    """Works in a folder of its own, with its own header, so that nothing of the run's changes."""

    def __init__(self, job: Job, problem: Problem, chain: Chain, recorded_prompt: Sequence[int] | None) -> None:
        if spans := [span for span in job.design.spans if isinstance(span, str)]:
            raise GraftError(f"Locating grafts one block at a time, and {spans[0]} is a span. List its blocks instead.")
        self.problem, self.chain = problem, chain
        self.prompter = prompter_for(job.study, job.checkpoint)
        self.prompt = self.prompter.encode(problem, recorded_prompt)
        self.tokens = _tokens(chain, self.prompter, self.prompt)
        if len(self.prompt) + len(self.tokens) > (job.checkpoint.context or float("inf")):
            raise GraftError(f"The chain {chain.arm} and its prompt do not fit the model's context. Check --model.")
        cap = job.study.max_new_tokens or 0
        study = job.study.replace(max_new_tokens=cap if len(self.tokens) <= cap else 2 * len(self.tokens))
        folder = Folder(job.folder.path / "locate" / f"{problem.key[:12]}-{chain.hash[:8]}")
        header = replace(job.header, study=study, notes=(), left_out={})
        stored = folder.read_header() if folder.exists else None
        if stored:
            try:
                check_header(folder.path, stored, header)
            except GraftError as error:
                raise GraftError(str(error).replace("use another --out", "remove that folder")) from None
        self.job = replace(job, folder=folder, header=header, problems=[problem], twins=[], based_on=stored)
        self.ledger = self.job.ledger()

    def locate(self, answer: str | None, samples: int, most: int, resume: str, show_progress: bool) -> Located:
        texts = stretches(self.tokens, self.prompter.decode, most)
        along = {step: self._samples(step, samples) for step in texts}
        with dispatching(self.job, resume, show_progress) as dispatcher:
            if not self.job.folder.exists:
                dispatcher.backend  # noqa: B018 (a model that fails to load must leave nothing to refuse a retry)
            self.job.committed()
            with self.ledger.writing():
                self.ledger.add([Prompted(self.problem.key, self.prompt)])
                regrade(self.ledger, [self.problem])
                self._fill(dispatcher, [arm for arms in along.values() for arm in arms])
                entries = self.ledger.entries[self.problem.key]
                boundaries = [
                    Boundary(step, texts[step], self._rate(arms), sum(was_stopped(entries[a.name].stop) for a in arms))
                    for step, arms in along.items()
                ]
                fall = largest_fall(boundaries, len(self.tokens))
                turning = self._turn(dispatcher, fall.start, samples) if fall and self.job.study.grafts else None
        if not any(boundary.success for boundary in boundaries):
            raise GraftError("No sample could be graded: the grader or checker timed out or failed on each of them.")
        sentences = len(sentence_starts("".join(texts.values())))
        about = self.problem.id, self.chain.arm, answer, self.problem.gold, len(self.tokens), sentences
        return Located(*about, boundaries, fall, turning, self._warnings(boundaries, samples))

    def _samples(self, step: int, count: int, fresh: bool = False) -> list[Arm]:
        """Even numbers draw the curve, and odd ones the control, so that either can grow."""
        opening = self.tokens[:step]
        return [SampleArm(_FIRST_SAMPLE + 2 * i + fresh, opening=opening) for i in range(count)]

    def _fill(self, dispatcher: Dispatcher, arms: Sequence[Arm]) -> None:
        dispatcher.fill(self.ledger, [self.problem], FixedPlan(self.job.design, {self.problem.key: arms}))
        if self.ledger.skipped:
            raise GraftError(f"The prompt of {self.problem.id} is too long for the model to go on from.")

    def _rate(self, arms: Sequence[Arm]) -> Estimate | None:
        entries = self.ledger.entries[self.problem.key]
        grades = (self.ledger.grade(self.problem.key, entries[arm.name]) for arm in arms)
        known = [grade.correct for grade in grades if grade and grade.correct is not None]
        return wilson(sum(known), len(known))

    def _turn(self, dispatcher: Dispatcher, step: int, samples: int) -> Turning:
        key, opening = self.problem.key, self.tokens[:step]
        plain, fresh = replace(GREEDY, opening=opening), self._samples(step, samples, fresh=True)
        grafts = [
            GraftArm(replace(arm.edit, place=Place("step", step)), opening=opening)
            for arm in self.job.design.graft_arms
        ]
        self._fill(dispatcher, [plain, *grafts, *fresh])
        results, turns = self.ledger.results(key), []
        for arm in grafts:
            grade = self.ledger.grade(key, self.ledger.entries[key][arm.name])
            turns.append(Turn(arm.edit.layer, arm.edit.graft, results[arm.name], grade.answer if grade else None))
        blocks = sorted({turn.layer for turn in turns if turn.correct}) if results[plain.name] is False else []
        return Turning(results[plain.name], self._rate(fresh), turns, blocks)

    def _warnings(self, boundaries: Sequence[Boundary], samples: int) -> list[str]:
        drawn, cap = samples * len(boundaries), self.job.study.max_new_tokens
        cut_off = sum(boundary.cut_off for boundary in boundaries)
        ungraded = drawn - sum(boundary.success.n for boundary in boundaries if boundary.success)
        warnings = {
            "The chain was cut off at the cap, so a fall may mean only that tokens ran short.": (
                self.chain.stop == "length"
            ),
            f"{cut_off:,} of {drawn:,} samples looped or were cut off at {cap:,} tokens, with the chain's own.": (
                cut_off > drawn / 10
            ),
            f"{ungraded:,} of {drawn:,} samples could not be graded, and are left out.": ungraded,
            "Samples and grafts go on from this chain's tokens, without its own graft.": "@" in self.chain.arm,
            "The chain's text was tokenised again, perhaps not as it was written.": self.tokens != self.chain.tokens,
        }
        return [warning for warning, due in warnings.items() if due]


def _tokens(chain: Chain, prompter: Prompter, prompt: tuple[int, ...]) -> tuple[int, ...]:
    """An imported chain may have none, or another tokenizer's."""
    if chain.tokens and chain.cap:
        return chain.tokens
    text = chain.text.removeprefix(opened_by(prompter.ending(prompt)))
    spelled = tuple(prompter.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])
    known = chain.tokens and 0 <= min(chain.tokens) <= max(chain.tokens) < len(prompter.tokenizer)
    if chain.tokens and known and prompter.decode(chain.tokens).split() == prompter.decode(spelled).split():
        return chain.tokens
    if not spelled:
        raise GraftError(f"The chain {chain.arm} is empty, so it has no place to find. Name another with --arm.")
    return spelled
