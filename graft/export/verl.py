"""Problems as rows of verl's training set, each under the reward rule that reads the answer which its prompt asks for.

verl picks its rule by a row's `data_source`, and raises on a name that it does not know.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain as chained
from typing import Any

from graft.analyses.contents import Contents
from graft.errors import log
from graft.export.chats import Message, prompt_chat
from graft.export.forms import Form, expected_form
from graft.export.recovered import recovered_problems, right_tries
from graft.records import Problem
from graft.report.words import count

# For each form, the name that is given to other sources, and all the names whose rule reads that form.
_RULES: dict[Form, tuple[str, re.Pattern[str]]] = {
    "box": (
        "DigitalLearningGmbH/MATH-lighteval",
        re.compile(r"DigitalLearningGmbH/MATH-lighteval|lighteval/MATH|HuggingFaceH4/MATH-500"),
    ),
    "####": ("openai/gsm8k", re.compile(r"openai/gsm8k")),
    "Answer:": ("math_dapo", re.compile(r"math_dapo|math_dapo_reasoning|aime.*")),
}
# No rule has this name, so verl stops unless it is given a reward function, and never scores by another rule.
_CUSTOM = "custom"
_ASK_FOR_A_BOX = "\n\nGive the final answer in \\boxed{}."

_IN_MATH_MODE = re.compile(r"\${1,2}((?:[^$\\]|\\.)+)\${1,2}\.?|\\\(((?:[^\\]|\\[^()])+)\\\)\.?")
_WHOLE_NUMBER = re.compile(r"(-?)(\d+|\d{1,3}(?:(?:,|\{,\})\d{3})+)(?:\.0+)?")
_DECIMAL = re.compile(r"-?[\d.]+")  # all that the rule for "####" can read


def verl_rows(run: Contents) -> Iterator[dict[str, Any]]:
    """The recovered problems."""
    return training_rows(run, recovered_problems(run))


def training_rows(run: Contents, problems: Sequence[Problem]) -> Iterator[dict[str, Any]]:
    """One row for each problem that verl can score. The others are counted."""
    written = 0
    for problem in problems:
        if row := _row(run, problem, written):
            written += 1
            yield row
    if written < len(problems):
        log.warning(
            "Left out %d of %s: no reward rule of verl's reads the answer that their prompts ask for.",
            len(problems) - written,
            count(len(problems), "problem"),
        )
    if written and run.header.own_checker:
        log.info("Give verl the checker %s as its custom_reward_function.", run.header.own_checker.name)


def _row(run: Contents, problem: Problem, index: int) -> dict[str, Any] | None:
    chat = prompt_chat(run, problem)
    right = right_tries(run, problem)
    source = problem.columns if isinstance(problem.columns.get("reward_model"), dict) else {}
    reward_model = {"style": "rule", "ground_truth": problem.gold, **source.get("reward_model", {})}
    name = problem.columns.get("data_source")
    # A name that verl itself has trained under stands for a rule, also where graft does not know that rule.
    is_verls = bool(source) or is_verl_dump(run)
    own_rule = str(name) if name and is_verls else None

    if run.header.checker:
        rule = own_rule or _CUSTOM
    else:
        replies = chained((chain.text for chain, _ in right), (chain.text for chain, _ in run.chains_of(problem)))
        form = expected_form(chat, replies)
        if form is None:
            chat = _asking_for_a_box(chat)
        form = form or "box"
        truth = _ground_truth(problem, [grade.answer for _, grade in right if grade.answer], form)
        if built_in := _built_in_rule(form, str(name), truth):
            rule = built_in
            reward_model["ground_truth"] = truth
        elif own_rule and not any(names.fullmatch(own_rule) for _, names in _RULES.values()):
            rule = own_rule
        else:
            return None

    extra_info = source.get("extra_info")
    return {
        "data_source": rule,
        "ability": "math",
        "reward_model": reward_model,
        **{column: value for column, value in source.items() if column not in ("data_source", "reward_model")},
        "prompt": chat,
        "extra_info": {
            "index": index,
            "data_source": str(name or run.data_name),
            **(extra_info if isinstance(extra_info, dict) else {}),
            "problem_id": problem.id,
            "right_arms": [chain.arm for chain, _ in right],
            **({"golds": [problem.gold, *problem.other_golds]} if problem.other_golds else {}),
        },
    }


def is_verl_dump(run: Contents) -> bool:
    return bool(run.header.imported and run.header.imported.layout == "verl dump")


def _built_in_rule(form: Form, name: str, truth: str) -> str | None:
    """The source's own name stays where its rule reads `form`."""
    if form not in _RULES or (form == "####" and not _DECIMAL.fullmatch(truth)):
        return None
    usual, names = _RULES[form]
    return name if names.fullmatch(name) else usual


def _asking_for_a_box(chat: list[Message]) -> list[Message]:
    """Each rule reads one form alone, so a prompt that leads to none would never earn a reward."""
    *earlier, last = chat
    return [*earlier, {**last, "content": last["content"] + _ASK_FOR_A_BOX}]


def _ground_truth(problem: Problem, right_answers: Sequence[str], form: Form) -> str:
    """verl compares text with one gold, so that gold is spelt as a reply would spell it: 1000, not $1,000.0$."""
    spellings = ["".join(answer.split()) for answer in right_answers]
    golds = [_out_of_math_mode(gold) for gold in (problem.gold, *(problem.other_golds or ()))]
    # 100,200 may be two answers and 007 a code, so a spelling that a right reply shares is kept.
    shared = next((gold for gold in golds if "".join(gold.split()) in spellings), None)
    if shared and form != "####":
        return shared
    # A whole number that was graded right is the gold without its unit or layout. The rule for "####" drops commas.
    for text in filter(None, (shared, golds[0], *spellings)):
        if number := _WHOLE_NUMBER.fullmatch(text):
            digits = re.sub(r"\D", "", number[2])
            return number[1] + (digits if text == shared else digits.lstrip("0") or "0")
    gold = shared or golds[0]
    if form == "####":
        decimals = (text.replace(",", "") for text in (gold, *spellings) if not re.search(r",(?!\d{3})", text))
        return next(filter(_DECIMAL.fullmatch, decimals), gold)
    return gold


def _out_of_math_mode(gold: str) -> str:
    math = _IN_MATH_MODE.fullmatch(gold.strip())
    return (math[1] or math[2]).strip() if math else gold.strip()
