"""The two texts that a patching map compares, and the map of them. Importing this module loads torch."""

import math
from functools import partial
from typing import NamedTuple

from graft.analyses.contents import Contents
from graft.analyses.patching.numbers import LEAST_LEAD, Over, Patched
from graft.arms.greedy import GREEDY
from graft.backends.local import load_model, prompter_for
from graft.errors import GraftError
from graft.models.prompts import Prompter
from graft.models.skeleton import skeleton
from graft.models.spelling import spell
from graft.models.tokens import Prompt
from graft.pipeline.job import Job
from graft.probes.alignment import shared_opening
from graft.probes.patching import head_taps, patch_map
from graft.records import Problem
from graft.util.progress import counted

CUE = "The final answer is \\boxed{"


class Cued(NamedTuple):
    cue: Prompt  # with whatever must come between a prompt and the cue
    answer: Prompt


def cued(prompter: Prompter, prompt: Prompt, gold: str) -> Cued:
    """The cue and the gold are tokenised as one text. A token that holds some of each counts as the gold's."""
    thinking = prompter.thinking(0)
    closing = thinking.closing if thinking.is_open(prompt[-8:]) else ()
    starts_reply = prompter.tokenizer.chat_template and not prompter.prefill
    cue = CUE if starts_reply or closing else f"\n\n{CUE}"
    alone, whole = (prompter.tokenizer.encode(text, add_special_tokens=False) for text in (cue, cue + gold))
    length = min(shared_opening(alone, whole), len(whole) - 1)
    return Cued((*closing, *whole[:length]), tuple(whole[length:]))


def patch(job: Job, run: Contents, problem: Problem, donor: Problem, over: Over, progress: bool) -> Patched:
    checkpoint = job.checkpoint
    prompter = prompter_for(job.study, checkpoint)
    prompt = prompter.encode(problem, run.ledger.prompt_tokens(problem.key))
    donor_prompt = prompter.encode(donor, run.ledger.prompt_tokens(donor.key))
    cue, answer = cued(prompter, prompt, problem.gold)
    text = (*prompt, *cue)
    donor_text = (*donor_prompt, *cued(prompter, donor_prompt, problem.gold).cue)
    longest = max(len(text), len(donor_text)) + len(answer)
    if checkpoint.context and longest > checkpoint.context:
        raise GraftError(
            f"With the cue and the gold, a prompt has {longest:,} tokens, and the model's context holds "
            f"{checkpoint.context:,}. Patch shorter problems."
        )
    if over == "head":  # a model with none is refused before its weights load
        head_taps(getattr(checkpoint, "plain", None) or skeleton(checkpoint.config, checkpoint.trust_remote_code))

    track = partial(counted, doing="Patching", show=progress)
    found = patch_map(load_model(job.study, checkpoint), text, donor_text, answer, over, track)
    lead = found.donor - found.recipient
    scaled = lead >= LEAST_LEAD
    effects = found.changes / lead if scaled else found.changes
    token_ids, donor_ids = [*text, *answer[:-1]], [*donor_text, *answer[:-1]]
    return Patched(
        problem=problem.id,
        donor=donor.id,
        problem_solved=_is_solved(run, problem),
        donor_solved=_is_solved(run, donor),
        over=over,
        gold=problem.gold,
        cue=CUE,
        answer_ids=list(answer),
        log_prob=found.recipient,
        donor_log_prob=found.donor,
        scaled=scaled,
        tokens=spell(checkpoint.tokenizer, token_ids),
        token_ids=token_ids,
        prompt_length=len(prompt),
        donor_tokens=spell(checkpoint.tokenizer, donor_ids),
        donor_token_ids=donor_ids,
        donor_positions=found.aligned,
        effects=[[None if math.isnan(value) else round(value, 6) for value in row] for row in effects.tolist()],
    )


def _is_solved(run: Contents, problem: Problem) -> bool:
    results = run.ledger.results(problem.key)
    return any(results.get(arm.name) for arm in (GREEDY, *run.table.samples))
