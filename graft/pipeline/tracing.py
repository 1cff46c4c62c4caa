"""A stored chain, replayed with its own prompt, edit and donors. Importing this module loads torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from torch import Tensor

from graft.analyses.contents import Contents
from graft.analyses.tracing.numbers import SamplerRule, Traced, TracedPass, telling_steps
from graft.analyses.tracing.words import section
from graft.arms.base import Arm
from graft.arms.needs import Task
from graft.arms.registry import parse_arm
from graft.backends.donors import donor_text, posed
from graft.backends.local import load_model, prompter_for
from graft.edits import Edit
from graft.engine.base import Decoding
from graft.errors import GraftError
from graft.grading.find.thinking import opened_by
from graft.models.spelling import spell, spell_alone
from graft.models.taps import Tap
from graft.models.tokens import Prompt
from graft.pipeline.donors import Candidates
from graft.pipeline.job import Job
from graft.pipeline.work import donor_texts
from graft.probes.states import StateReader
from graft.probes.tracing import Output, Replay
from graft.problems import seeded_order
from graft.records import Chain, Problem
from graft.vectors.definitions import lookup
from graft.vectors.surroundings import Donor, Surroundings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_DIGITS = 4  # after the point, of what the run folder keeps
_SAMPLING = {"temperature", "top_p"}


@dataclass(frozen=True, eq=False)
class Replayed:
    """What one pass made of a chain. The first axis is the step: the position from which that token was chosen."""

    states: Tensor  # [steps, blocks, width]: each block's output
    log_prob: Tensor  # [steps], in nats, before temperature and penalties
    entropy: Tensor
    likeliest: Tensor  # [steps]: the token that greedy decoding takes there
    lens_tokens: Tensor  # [steps, blocks, 5], from the likeliest
    lens_probs: Tensor
    lens_log_prob: Tensor  # [steps, blocks], of the chain's own token


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """A stored chain, replayed with and without its edit. If it has none, `edited` is `clean`."""

    prompt_ids: Prompt
    token_ids: Prompt
    edited: Replayed
    clean: Replayed
    kept: Traced  # what the run folder keeps of it

    def __repr__(self) -> str:
        return f"<graft trace of {self.kept.arm} on {self.kept.problem}>"

    def __str__(self) -> str:
        return section(self.kept).reading

    @property
    def tokens(self) -> list[str]:
        return self.kept.tokens

    @property
    def marked(self) -> list[int]:
        """The steps whose tokens the unmodified sampler could not have drawn."""
        return self.kept.marked

    def table(self) -> "pd.DataFrame":
        """Return a row for each token."""
        import pandas as pd

        steps = range(len(self.tokens))
        marked = set(self.marked)
        columns: dict[str, Any] = {"step": steps, "token": self.tokens, "token_id": self.token_ids}
        columns["marked"] = [step in marked for step in steps]
        for prefix, replayed in (("", self.edited), ("clean_", self.clean)):
            columns[f"{prefix}log_prob"] = replayed.log_prob.numpy()
            columns[f"{prefix}entropy"] = replayed.entropy.numpy()
            columns[f"{prefix}likeliest_id"] = replayed.likeliest.numpy()
        return pd.DataFrame(columns)

    def figure(self) -> "Figure":
        """Return the report's figure, under your matplotlib settings."""
        figure = section(self.kept).figure(deferring=True)
        assert figure
        return figure


class _Text(NamedTuple):
    arm: Arm
    prompt: Prompt
    reply: Prompt


class _Side(NamedTuple):
    replay: Replay
    output: Output


class Tracer:
    """Replays chains of one problem. It refuses any that cannot be replayed before the weights load."""

    def __init__(self, job: Job, run: Contents, problem: Problem, chains: Sequence[Chain]) -> None:
        self.job = job
        self.run = run
        self.problem = problem
        self.prompter = prompter_for(job.study, job.checkpoint)
        stored = {chain.arm: chain for chain, _ in run.chains_of(problem)}
        # A later turn was told that the earlier ones were wrong, however they are graded today.
        task = Task(problem, results=dict.fromkeys(stored, False), chains=stored)
        self.texts = {chain.arm: self._text(chain, task) for chain in chains}
        study = job.study
        self.decoding = Decoding(
            max_new_tokens=study.max_new_tokens or 1,
            temperature=study.temperature,
            top_p=study.top_p,
            top_k=study.top_k,
            presence_penalty=study.presence_penalty,
            repetition_penalty=study.repetition_penalty,
            thinking=self.prompter.thinking(study.thinking_budget) if study.thinking_budget else None,
        )

    def summary(self, chain: Chain) -> Traced:
        """Return what the run folder keeps, which needs the lens at a few steps alone."""
        return self._kept(chain, *self._sides(chain))

    def trace(self, chain: Chain) -> Trace:
        text = self.texts[chain.arm]
        clean, edited = self._sides(chain)
        without = _replayed(clean)
        with_edit = _replayed(edited) if edited else without
        return Trace(text.prompt, text.reply, with_edit, without, self._kept(chain, clean, edited))

    @cached_property
    def _reader(self) -> StateReader:
        job = self.job
        edits = [text.arm.edit for text in self.texts.values() if text.arm.edit]
        bos_token = job.checkpoint.tokenizer.bos_token_id
        return StateReader(load_model(job.study, job.checkpoint), edits, bos_token, job.study.seed)

    def _text(self, chain: Chain, task: Task) -> _Text:
        arm, checkpoint = parse_arm(chain.arm), self.job.checkpoint
        what = f"The chain {chain.arm} of problem {self.problem.id}"
        if arm.edit:
            lookup(arm.edit.base_vector)
        if arm.told and not arm.is_wanted(task):
            raise GraftError(f"{what} cannot be replayed: the run lacks the solution or the replies in its prompt.")
        told = arm.pose(task, self.job.study)
        recorded = self.run.ledger.prompt_tokens(self.problem.key) if told == self.problem else None
        prompt = self.prompter.encode(told, recorded)
        reply = chain.tokens or self._retokenised(chain.text, prompt)
        if not reply:
            raise GraftError(f"{what} is empty, so there is nothing to replay.")
        if not 0 <= min(reply) <= max(reply) < checkpoint.config.get_text_config().vocab_size:
            raise GraftError(f"{what} has another tokenizer's ids. Check --model.")
        if checkpoint.context and (length := len(prompt) + len(reply) - 1) > checkpoint.context:
            raise GraftError(f"{what} needs {length:,} positions, and the model's context has {checkpoint.context:,}.")
        return _Text(arm, prompt, reply)

    def _retokenised(self, text: str, prompt: Prompt) -> Prompt:
        """A stored text repeats the prompt's prefill, and may repeat the marker of a think block that it left open."""
        prefill = self.job.study.prefill or ""
        marker = opened_by(self.prompter.ending(prompt).rstrip().removesuffix(prefill.strip()))
        written = text.removeprefix(marker).removeprefix(prefill)
        return tuple(self.prompter.tokenizer.encode(written, add_special_tokens=False))

    def _sides(self, chain: Chain) -> tuple[_Side, _Side | None]:
        """Return the replay without the chain's edit, and the one with it."""
        arm, prompt, reply = self.texts[chain.arm]
        clean = Replay(self._reader, prompt, reply)
        without = _Side(clean, clean.output(self.decoding))
        if not arm.edit:
            return without, None
        edit = arm.edit.located(reply, self.prompter.decode)
        around = Surroundings(posed(self.problem, self.job.study.gold_column), self._donors(arm.edit))
        edited = Replay(self._reader, prompt, reply, edit, around)
        return without, _Side(edited, edited.output(self.decoding))

    def _donors(self, edit: Edit) -> dict[str, Donor]:
        run, donors = self.run, {}
        candidates = Candidates(seeded_order(run.problems, run.study.seed), run.twins)
        for name, donor in donor_texts(
            run.ledger, [edit.donor] if edit.donor else [], candidates, self.problem
        ).items():
            if found := donor_text(donor, [edit.place], self.prompter, self.job.checkpoint.context):
                text, length = found
                place = edit.place.located(text[length:], self.prompter.decode)
                donors[name] = Donor(length, self._reader.read(text, length, Tap.all_of(edit)), [place])
        return donors

    def _kept(self, chain: Chain, clean: _Side, edited: _Side | None) -> Traced:
        decoding, imported = self.decoding, self.run.header.imported
        marked = clean.output.undrawable.nonzero()[:, 0].tolist()
        steps = telling_steps(marked, clean.output.log_prob.tolist())
        sampler = SamplerRule(
            temperature=decoding.temperature,
            top_p=decoding.top_p,
            top_k=decoding.top_k,
            repetition_penalty=decoding.repetition_penalty,
            presence_penalty=decoding.presence_penalty,
            assumed=bool(imported and not chain.cap and _SAMPLING & set(imported.unknown_settings)),
        )
        return Traced(
            problem=self.problem.id,
            arm=chain.arm,
            sampler=sampler,
            retokenised=not chain.tokens,
            tokens=spell(self.prompter.tokenizer, clean.replay.reply, after=clean.replay.prompt),
            marked=marked,
            lens_steps=steps,
            clean=self._kept_pass(clean, steps),
            edited=self._kept_pass(edited, steps) if edited else None,
        )

    def _kept_pass(self, side: _Side, steps: Sequence[int]) -> TracedPass:
        lens = side.replay.lens(steps)
        return TracedPass(
            log_prob=_rounded(side.output.log_prob),
            entropy=_rounded(side.output.entropy),
            lens=[spell_alone(self.prompter.tokenizer, row) for row in lens.tokens[..., 0].tolist()],
            lens_log_prob=_rounded(lens.log_prob),
        )


def _replayed(side: _Side) -> Replayed:
    replay, output = side
    lens = replay.lens(range(len(replay.reply)))
    return Replayed(replay.states, output.log_prob, output.entropy, output.likeliest, *lens)


def _rounded(values: Tensor) -> Any:
    """JSON has no infinity, which a token that the model rules out would have."""
    return values.nan_to_num(neginf=-1e4).double().round(decimals=_DIGITS).tolist()
