"""A right chain as a finished reply: one turn, with no control tokens, and with its thinking set apart."""

import re
from typing import Literal, NamedTuple

from graft.endings import Endings
from graft.grading.find.reply import looks_finished, new_questions, tidied
from graft.grading.find.thinking import BARE_THINKING_START, THINKING_END, THINKING_START
from graft.grading.grader import awaited
from graft.grading.rules import Rules
from graft.records import Chain, Grade, Problem, was_stopped

# Why a chain that was graded right gives no reply to train on.
Unfit = Literal["unfinished", "no_reply"]

# Most vocabularies write their control tokens between bars. The rest are listed.
CONTROL_TOKEN = re.compile(
    r"<[|｜][\w▁:.-]{3,40}[|｜]?>|<\w{3,40}\|>|</s>|<(?:seed:)?(?:bos|eos|pad)>|<(?:start|end)_of_turn>"
    r"|<(?:extra_id|SPECIAL)_\d{1,4}>|\[/?INST\]|\[e~\["
)
_ROLE = re.compile(r"(?:assistant|model)(?=\n|<)")
_SPACE = re.compile(r"\s*")
_NEXT_CHANNEL = "<|end|><|start|>assistant"  # gpt-oss writes this between two channels of one turn
_MARKER = re.compile(f"(?P<opens>{THINKING_START.pattern})|(?P<closes>{THINKING_END.pattern})|{CONTROL_TOKEN.pattern}")


class FinishedReply(NamedTuple):
    """`text` follows any thinking. `opens` and `closes` are the chain's own markers, with the spaces inside them."""

    text: str
    thinking: str = ""
    opens: str = ""  # empty if the prompt opened the thinking
    closes: str = ""


def finished_reply(problem: Problem, chain: Chain, grade: Grade, rules: Rules) -> FinishedReply | Unfit:
    """The reply in a chain that was graded right, or else why there is none."""
    if was_stopped(chain.stop):
        return "unfinished"
    if chain.stop is None and (ending := Endings().find(chain.text)) and was_stopped(ending.stop):
        return "unfinished"

    whole = tidied(chain.text) if "<|" in chain.text else chain.text
    reply, rest = _first_turn(whole.replace(_NEXT_CHANNEL, ""))
    if not reply.text:
        return "no_reply"
    text = _before_next_question(reply.text, problem, grade, rules)

    # The grade was given to the whole chain, so it says nothing of a part.
    is_part = text != reply.text or bool(_MARKER.sub("", rest).strip())
    if is_part and not _grade_of(text, problem, rules).correct:
        return "no_reply"
    if chain.stop is None and not (is_part or rest or _seems_finished(text, grade)):
        return "unfinished"
    return reply._replace(text=text)


def _first_turn(text: str) -> tuple[FinishedReply, str]:
    """The model's own turn, and all that follows it."""
    bare = BARE_THINKING_START.match(text) if THINKING_END.search(text) else None
    start = bare.end() if bare else 0
    thoughts: list[str] = []
    opens = closes = ""
    unclosed: tuple[int, int] | None = None  # the span of the text before a think block that is still open
    end = len(text)
    while marker := _MARKER.search(text, start):
        before = text[start : marker.start()]
        if marker["closes"]:
            thoughts.append(text[unclosed[0] : marker.start()] if unclosed else before)
            closes = _trailing_space(before) + marker[0] + _leading_space(text, marker.end())
            unclosed = None
        elif marker["opens"]:
            opens = opens or marker[0] + _leading_space(text, marker.end())
            unclosed = unclosed or (start, marker.start())
        elif before.strip() or unclosed:
            end = marker.start()
            break
        else:
            # With no text before them, control tokens open the turn, and do not end it.
            marker = _ROLE.match(text, marker.end()) or marker
        start = marker.end()
    if unclosed:
        start, end = unclosed
    thinking = "\n\n".join(filter(None, (_MARKER.sub("", thought).strip() for thought in thoughts)))
    return FinishedReply(text[start:end].strip(), thinking, opens, closes), text[end:]


def _leading_space(text: str, start: int) -> str:
    space = _SPACE.match(text, start)
    return space[0] if space else ""


def _trailing_space(text: str) -> str:
    return text[len(text.rstrip()) :]


def _before_next_question(text: str, problem: Problem, grade: Grade, rules: Rules) -> str:
    """The reply without any question that the model went on to invent."""
    if ending := Endings(loops=False).find(text):
        text = text[: ending.length].rstrip()
    for place, headed in new_questions(text):
        before = _grade_of(text[:place], problem, rules)
        # A number in the working may equal the gold by chance, so a mere last sentence is seldom enough.
        if before.correct and (before.source != "last_sentence" or (headed and grade.source == "last_sentence")):
            return text[:place].rstrip()
    return text


def _grade_of(text: str, problem: Problem, rules: Rules) -> Grade:
    """An export never runs a checker, so under one the grade is unknown."""
    return Grade("error") if rules.checker_id else awaited(rules.begin(problem, text, "eos"))


def _seems_finished(text: str, grade: Grade) -> bool:
    """For a log that gives no reason for stopping: the text ends as a sentence does, or with its answer."""
    last_word = text[-200:].split()[-1]
    ends_in_answer = bool(grade.answer) and str(grade.answer).replace(",", "") in last_word.replace(",", "")
    return looks_finished(text) or ends_in_answer or text.endswith("</answer>")
