"""A problem with the start of its worked solution, and never its answer."""

import re
from collections.abc import Mapping
from dataclasses import replace
from string import ascii_uppercase

from graft.grading import canonical
from graft.problems.columns import SOLUTIONS, normal
from graft.records import Problem

_COLUMNS = (*SOLUTIONS, "rationale", "explanation", "cot", "cotcontent", "reasoning", "equation", "answer")
_ASIDES = re.compile(r"<<[^<>\n]{0,200}>>|\[asy\](?s:.{0,5000}?)\[/asy\]")
_ANNOUNCED = re.compile(r"(?i)####|\\boxed|\\fbox|<answer>|\b(?:answer|option|choice)\b")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?(?:/\d+)?|\.\d+|\\[dt]?frac\{?\d+\}?\{?\d+\}?")


def solution_of(problem: Problem) -> str | None:
    """verl keeps it in `extra_info`, and GSM8K in `answer`."""
    nested = [value for value in problem.columns.values() if isinstance(value, Mapping)]
    texts = {normal(str(n)): v for row in (*nested, problem.columns) for n, v in row.items() if isinstance(v, str)}
    worked = (texts[name] for name in _COLUMNS if len(texts.get(name, "").split()) > 2)
    return next((text for text in worked if text.strip() != problem.gold), None)


def hint_of(problem: Problem, share: float) -> str:
    """The first `share` of its words, less all from where the answer first shows."""
    solution = _ASIDES.sub("", solution_of(problem) or "").strip()
    ends = [word.end() for word in re.finditer(r"\S+", solution)]
    text = solution[: ends[kept - 1]] if (kept := round(share * len(ends))) else ""
    golds = [problem.gold, *(problem.other_golds or ())]
    found = [_ANNOUNCED.search(solution)]
    if problem.options:
        found.append(re.search(rf"\b{re.escape(problem.gold)}\b(?! [a-z])", solution))
        golds = [dict(zip(ascii_uppercase, problem.options, strict=False)).get(problem.gold, problem.gold)]
    for gold in golds:
        value = canonical(gold).lstrip("-")
        spelled = r"\s*".join(map(re.escape, "".join(gold.strip("$").split())[:200]))
        found.append(re.search(rf"(?i)(?<![\w.]){spelled}(?!\w|\.\d)", solution))
        found.append(next((m for m in _NUMBER.finditer(text) if canonical(m[0]) == value), None))
    return text[: min((match.start() for match in found if match), default=len(text))].rstrip()


def hinted(problem: Problem, share: float) -> Problem | None:
    """None if there is no such hint, or no place for it in the source's own prompt."""
    if not any(map(str.isalnum, hint := hint_of(problem, share))):
        return None
    question = f"{problem.question}\n\nA solution begins: {hint}"

    def within(text: str) -> str:
        before, found, after = text.rpartition(problem.question)
        return before + question + after if found else text

    prompt, messages = problem.prompt and within(problem.prompt), problem.messages
    if messages:
        messages = (*messages[:-1], {**messages[-1], "content": within(messages[-1]["content"])})
    if (prompt and prompt == problem.prompt) or (messages and messages == problem.messages):
        return None
    return replace(problem, question=question, prompt=prompt, messages=messages)
