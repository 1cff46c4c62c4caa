"""Recovered problems as rows to fine-tune on, each with the best of its right replies."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from graft.analyses.contents import Contents
from graft.arms.registry import parse_arm
from graft.errors import log
from graft.export.chats import ChatFormat, Message, prompt_chat
from graft.export.forms import Form, answer_end, expected_form
from graft.export.replies import FinishedReply, Unfit, finished_reply
from graft.grading.notation.boxes import boxes
from graft.records import Chain, Grade, Problem
from graft.report.words import count

_SIGN_OFF = 200  # characters that may follow an answer which ends its reply
_WHY_LEFT_OUT: dict[Unfit, str] = {
    "unfinished": "every right chain was cut off, or loops",
    "no_reply": "no right chain has its answer in a first reply of its own",
}


class Candidate(NamedTuple):
    """A right chain that holds a finished reply."""

    arm: str
    grade: Grade
    reply: FinishedReply


def identity(problem: Problem) -> dict[str, Any]:
    """The columns that open a row about a problem."""
    return {
        "problem_id": problem.id,
        "question": problem.question,
        "gold": problem.gold,
        "options": problem.options and list(problem.options),
        "other_golds": problem.other_golds and list(problem.other_golds),
    }


def recovered_problems(run: Contents) -> list[Problem]:
    return [problem for problem, verdict in zip(run.problems, run.verdicts, strict=True) if verdict == "recovered"]


def right_tries(run: Contents, problem: Problem) -> list[tuple[Chain, Grade]]:
    """The right chains of the arms that can recover a problem, which hints, turns and deep samples cannot."""
    entries = run.ledger.entries[problem.key]
    tried = (entries[arm.name] for arm in run.table.tries if arm.name in entries)
    graded = ((entry, run.ledger.grade(problem.key, entry)) for entry in tried)
    return [(run.ledger.chain(entry), grade) for entry, grade in graded if grade and grade.correct]


def trl_rows(run: Contents) -> Iterator[dict[str, Any]]:
    """TRL's conversational `prompt` and `completion`, of which it trains on the second alone."""
    rows = list(_rows(run))
    # Arrow fills a missing key with null, on which gpt-oss's template raises. So each reply has every key.
    keys = dict.fromkeys(key for row in rows for key in row["completion"][0])
    for row in rows:
        yield {**row, "completion": [_with_keys(message, keys) for message in row["completion"]]}


def chat_rows(run: Contents) -> Iterator[dict[str, Any]]:
    """TRL's rows with the whole chat as `messages` too, which is what other trainers read."""
    for row in trl_rows(run):
        keys = dict.fromkeys(row["completion"][0])
        yield {**row, "messages": [_with_keys(message, keys) for message in row["prompt"] + row["completion"]]}


def _with_keys(message: Message, keys: dict[str, None]) -> Message:
    return {key: message.get(key, "") for key in keys} if message["role"] == "assistant" else message


def _rows(run: Contents) -> Iterator[dict[str, Any]]:
    chat_format = ChatFormat.of(run)
    template_args = run.study.template_args
    problems = recovered_problems(run)
    left_out: Counter[Unfit] = Counter()
    for problem in problems:
        chat = prompt_chat(run, problem)
        right = right_tries(run, problem)
        best = _best(run, problem, chat, right)
        if isinstance(best, str):
            left_out[best] += 1
            continue
        yield {
            **identity(problem),
            "prompt": chat,
            "completion": [chat_format.message(best.reply, chat)],
            **({"chat_template_kwargs": template_args} if template_args else {}),
            "arm": best.arm,
            "grafted": parse_arm(best.arm).edit is not None,
            "answer": best.grade.answer,
            "right_arms": [chain.arm for chain, _ in right],
        }
    for reason, number in left_out.items():
        log.warning("Left out %d of %s: %s.", number, count(len(problems), "recovered problem"), _WHY_LEFT_OUT[reason])


def _best(run: Contents, problem: Problem, chat: list[Message], right: list[tuple[Chain, Grade]]) -> Candidate | Unfit:
    candidates = []
    reason: Unfit = "unfinished"
    for chain, grade in right:
        reply = finished_reply(problem, chain, grade, run.header.rules)
        if isinstance(reply, FinishedReply):
            candidates.append(Candidate(chain.arm, grade, reply))
        elif reply == "no_reply":
            reason = reply
    if not candidates:
        return reason
    form = expected_form(chat, (candidate.reply.text for candidate in candidates)) or "box"
    return min(candidates, key=lambda candidate: _flaws(candidate, form))


def _flaws(candidate: Candidate, form: Form) -> tuple[bool, ...]:
    """Worst first. A grafted chain often opens with a junk token, and a forced first token can be odd too."""
    text, source = candidate.reply.text, candidate.grade.source
    arm = parse_arm(candidate.arm)
    end = answer_end(text, form)
    # A box counts only if the grade came from it.
    lacks_form = end is None or (form == "box" and source not in ("box", None))
    has_empty_box = any(not box.content for box in boxes(text))
    runs_on = end is not None and len(text) - end > _SIGN_OFF
    return (
        lacks_form,
        lacks_form and has_empty_box,
        arm.edit is not None,
        has_empty_box,
        runs_on,
        arm.forces_token,
        source == "last_sentence",
    )
