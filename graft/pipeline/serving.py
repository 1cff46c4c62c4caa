"""What a job needs of the server of `--sample-endpoint`."""

from heapq import nlargest

from graft.models.prompts import Prompter
from graft.pipeline.job import Job
from graft.problems.hints import hinted
from graft.records import Problem

_MEASURED_PROMPTS = 200  # the longest in bytes; a request that does not fit still stops the run later
_TURN_MARKERS = 16  # the tokens that a chat template puts round a reply and its feedback


def needed_context(job: Job, prompter: Prompter) -> int:
    """The most tokens that one sample of the job may take with its prompt. The model's context bounds it."""
    study = job.study
    assert study.max_new_tokens
    posed = list(job.work)
    if study.hints:
        posed += filter(None, (hinted(problem, max(study.hints)) for problem in job.work))
    longest = max((len(prompter.encode(problem)) for problem in nlargest(_MEASURED_PROMPTS, posed, _size)), default=0)
    turn = study.max_new_tokens + len(prompter.tokenizer.encode(study.feedback)) + _TURN_MARKERS
    needed = longest + study.turns * turn + study.max_new_tokens
    return min(needed, job.checkpoint.context or needed)


def _size(problem: Problem) -> int:
    return len(str((problem.question, problem.options, problem.messages, problem.prompt)).encode())
