"""Recovered problems as rows to train on: chats for TRL, and prompts with a reward rule for verl."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from graft.errors import log
from graft.grading.notation.boxes import boxes
from graft.messages import chat_of
from graft.records import Arm, Chain, Grade, Problem
from graft.runs.contents import Contents

# What a prompt says to ask for a form of answer, and how a chain gives it. The first that a prompt has counts.
_BOX = "boxed"
_FORMS = {
    "####": re.compile(r"#### ?\S.*"),
    "<answer>": re.compile(r"[^\s>]\s{0,8}</answer>"),
    "Answer:": re.compile(r"(?i)answer\**:[ *]{0,8}\S.*"),
}
_SIGN_OFF = 200  # characters that may follow an answer which ends its chain
# verl picks a reward rule by `data_source`, and raises on a name that it does not know. These compare the last box.
_SCORES_A_BOX = ("DigitalLearningGmbH/MATH-lighteval", "lighteval/MATH", "HuggingFaceH4/MATH-500")
_SCORES_OTHER = {"####": r"openai/gsm8k", "Answer:": r"math_dapo|aime.*"}
_NUMBER = re.compile(r"(-?)(\d+|\d{1,3}(?:(?:,|\{,\})\d{3})+)(?:\.0+)?")


class _Recovered(NamedTuple):
    problem: Problem
    chat: list[dict[str, str]]
    chain: Chain  # the best of the right ones
    grade: Grade
    right_arms: list[str]


def identity(problem: Problem) -> dict[str, Any]:
    """The columns that open a row about a problem."""
    options = problem.options and list(problem.options)
    return {"problem_id": problem.id, "question": problem.question, "gold": problem.gold, "options": options}


def trl_rows(run: Contents) -> Iterator[dict[str, Any]]:
    for problem, chat, chain, grade, arms in _recovered(run):
        yield {
            **identity(problem),
            "messages": [*chat, {"role": "assistant", "content": chain.text}],
            "arm": chain.arm,
            "grafted": Arm.parse(chain.arm).kind == "graft",
            "answer": grade.answer,
            "right_arms": arms,
        }


def verl_rows(run: Contents) -> Iterator[dict[str, Any]]:
    unasked = 0
    for index, (problem, chat, chain, grade, arms) in enumerate(_recovered(run)):
        source = problem.columns if isinstance(problem.columns.get("reward_model"), dict) else {}
        extra = source.get("extra_info") if isinstance(source.get("extra_info"), dict) else None
        name, form = str(problem.columns.get("data_source") or run.data_name), _form_asked(chat)
        # A source's own rule stays where it reads the form that its prompt asks for.
        stays = name in _SCORES_A_BOX or (form in _SCORES_OTHER and re.fullmatch(_SCORES_OTHER[str(form)], name))
        rule = name if stays else _SCORES_A_BOX[0]
        unasked += rule in _SCORES_A_BOX and form != _BOX
        row = {"data_source": rule, "ability": "math", "reward_model": None, **source}
        yield row | {
            "data_source": rule,
            "reward_model": {"style": "rule", **source.get("reward_model", {}), "ground_truth": _truth(problem, grade)},
            "prompt": chat,
            "extra_info": {
                "index": index,
                "data_source": name,
                **(extra or {}),
                "problem_id": problem.id,
                "arm": chain.arm,
                "right_arms": arms,
            },
        }
    if unasked:
        log.warning("verl will reward only a \\boxed{} answer, and %d of these prompts do not ask for one.", unasked)
    if run.header.checker:
        log.warning("verl compares answers with the gold, not by this run's checker. Give it a custom reward function.")


def as_verl(problem: Problem) -> dict[str, Any]:
    """A problem from verl's log, as a row of its training set."""
    chat = [dict(message) for message in problem.messages or ()]
    return {
        "data_source": problem.columns.get("data_source") or _SCORES_A_BOX[0],
        "prompt": chat,
        "ability": "math",
        "reward_model": {"style": "rule", "ground_truth": problem.gold},
        "extra_info": {"problem_id": problem.id},
    }


def _truth(problem: Problem, grade: Grade) -> str:
    """verl compares text, so the gold is spelt as a box would hold it: 1000, not $1,000.0$."""
    gold = problem.gold.strip()
    if math := re.fullmatch(r"\${1,2}((?:[^$\\]|\\.)+)\${1,2}\.?|\\\(((?:[^\\]|\\[^()])+)\\\)\.?", gold):
        gold = (math[1] or math[2]).strip()
    # 100,200 may be two answers and 007 a code, so a spelling that the right chain shares is kept.
    if (number := _NUMBER.fullmatch(gold)) and "".join((grade.answer or "").split()) != gold:
        return number[1] + (re.sub(r"\D", "", number[2]).lstrip("0") or "0")
    return gold


def _form_asked(chat: list[dict[str, str]]) -> str | None:
    prompt = "\n".join(message["content"] for message in chat)
    return next((form for form in (_BOX, *_FORMS) if form in prompt), None)


def _answer_end(chain: Chain, grade: Grade, form: str | None) -> int | None:
    """Where the answer ends, if it is given in `form`. With none asked for, that is a box."""
    if form in _FORMS:
        start = chain.text.rfind("</think>") + 1
        return max((match.end() for match in _FORMS[str(form)].finditer(chain.text, start)), default=None)
    found = list(boxes(chain.text))
    if grade.source not in ("box", None) or not (found and (last := found[-1].content)):
        return None
    # The grader passes over a later box that answers a question which the model made up.
    graded = last == found[0].content or "".join((grade.answer or "").split()) in "".join(last.split())
    return found[-1].end if graded else None


def _flaws(chain: Chain, grade: Grade, form: str | None) -> tuple[bool, ...]:
    """Worst first. A grafted chain often opens with a junk token, and a forced first token can be odd too."""
    kind, end, cut = Arm.parse(chain.arm).kind, _answer_end(chain, grade, form), chain.stop == "length"
    tail = 0 if end is None else len(chain.text[end:].strip())
    empty_box = any(not box.content for box in boxes(chain.text))
    ending = end is None, end is None and empty_box, cut and tail > 2
    return (
        *ending,
        kind == "graft",
        cut,
        empty_box,
        tail > _SIGN_OFF,
        kind in ("branch", "fork"),
        grade.source == "last_sentence",
    )


def _recovered(run: Contents) -> Iterator[_Recovered]:
    for problem, verdict in zip(run.problems, run.verdicts, strict=True):
        if verdict == "recovered":
            template = "{question}" if problem.prompt else run.settings["prompt"] or "{question}"
            chat = chat_of(problem, template, run.settings["system"])
            tries = ((chain, grade) for chain, grade in run.chains_of(problem) if not Arm.parse(chain.arm).told)
            right = [(chain, grade) for chain, grade in tries if grade and grade.correct]
            form = _form_asked(chat)
            flaws = [_flaws(chain, grade, form) for chain, grade in right]
            yield _Recovered(problem, chat, *right[flaws.index(min(flaws))], [chain.arm for chain, _ in right])
