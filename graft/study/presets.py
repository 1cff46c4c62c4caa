"""The protocol of Zhou et al. (arXiv:2606.19636): its fixed values, and those that follow from the data and model."""

import re
from collections.abc import Sequence
from typing import Any

from graft.errors import GraftError
from graft.records import Problem
from graft.study.study import Study

PAPER_SAMPLING = {"temperature": 0.7, "top_p": 0.9, "max_new_tokens": 2048, "end_loops": False}
PAPER_PROBLEMS = {"limit": 1000, "balance": "auto"}
# These wait for the problems or the checkpoint. Until then, they stay out of the study's `model_fields_set`.
DERIVED = ("prompt", "top_k", "repetition_penalty")
PROMPTS = {
    "number": "Work through the problem below one step at a time. Finish with a line that holds #### and then the "
    "answer, as a number.\n\n{question}",
    "box": "Work through the problem below one step at a time. Finish with the answer in \\boxed{}.\n\n{question}",
    "choice": "Work through the question below one step at a time. Finish with the letter of the right option "
    "between <answer> and </answer>.\n\n{question}",
}
_GENERATE_TOP_K = 50  # what transformers' `generate` applies where a checkpoint states none
_NUMBER = re.compile(r"[-+]?[\d,]*\.?\d+")


def with_prompt(study: Study, problems: Sequence[Problem]) -> Study:
    """`problems` are the whole set, so that the limit has no say."""
    return study.replace(prompt=PROMPTS[form_of(problems)])


def form_of(problems: Sequence[Problem]) -> str:
    """The form of answer to ask for: as on MMLU-Pro, GSM8K or MATH."""
    if all(problem.options for problem in problems):
        return "choice"
    numeric = sum(bool(_NUMBER.fullmatch(problem.gold)) for problem in problems)
    # A contest's answers may all be whole numbers, but it is written in LaTeX.
    typeset = sum(any("\\" in str(text) for text in (p.question, *p.columns.values())) for p in problems)
    return "number" if numeric >= 0.98 * len(problems) and typeset <= 0.1 * len(problems) else "box"


def with_sampling(study: Study, generation: Any) -> Study:
    """Under a preset, the top-k and repetition penalty that `generate` would take from this generation config."""
    top_k, penalty = (getattr(generation, name, None) for name in ("top_k", "repetition_penalty"))
    own = {"top_k": _GENERATE_TOP_K if top_k is None else max(top_k, 0), "repetition_penalty": penalty or 1.0}
    try:
        return study.replace(**{name: value for name, value in own.items() if name not in study.model_fields_set})
    except GraftError as error:
        raise GraftError(f"In the generation config of {study.model}: {error} Give it as a flag.") from None
