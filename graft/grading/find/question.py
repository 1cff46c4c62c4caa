"""What the grader takes from a question: its options, the calculation that it sets, and whether order counts."""

import re
from functools import cached_property, lru_cache

from graft.grading.find.echoes import Calculations
from graft.grading.find.options import printed_options
from graft.grading.notation.forms import is_digits
from graft.records import Problem

_SENTENCE_END = re.compile(r"(?<=[.?!])\s|\n(?=[A-Z])")
_REQUEST = re.compile(
    r"(?i)\?|\b(?:find|list|give|write|enter|sort|put|(?:re)?arrange|order (?:th\w+|from)|rank|state|determine|compute"
    r"|calculate|solve|express|answers?|name|report|output|return|print|provide|place|reverse|alphabeti[sz]e)\b"
    r"|\b(?:should|must|task)\b|^\W*(?:re)?order\b"
)
_EXTREME = r"(?:\w+est|least|most|first|last|best|worst|low|high|small|large|left|right|top|bottom)"
_ORDER = re.compile(
    r"(?i)\bin (?:[\w-]+ ){0,3}order\b(?! (?:to|for|that)\b)|\b(?:the|correct|right|what|which) order\b"
    r"|(?:^\W*|\b(?:and|then|please|you|to) )(?:rank|(?:re)?order|(?:re)?arrange|reverse|alphabeti[sz]e)\b"
    r"|\bsort\b(?! of)|\b(?:in|the|which|what) sequence\b|\bfirst(?:,| and) second\b"
    r"|\b(?:sorted|ranking|ordering|ascending|descending|alphabetically|chronologically|respectively)\b"
    rf"|\b{_EXTREME} (?:\w+ )?to (?:the )?{_EXTREME}\b|\b(?:{_EXTREME}|\w+er) (?:\w+ )?first\b"
    rf"|\b(?:starting|beginning) (?:with|from) the {_EXTREME}\b"
    r"|\bordered (?:pair|triple|list|tuple)\b|\b(?:first|next|last) \w+ (?:terms|digits|letters)\b"
)
_ANY_ORDER = re.compile(
    r"(?i)\b(?:any|either|no particular|regardless of(?: the)?) order\b"
    r"|\border (?:\w+ ){0,3}(?:does not|doesn't|is not|isn't) (?:matter|important)"
)


class Question:
    """Each part is read when it is first needed, since most answers are plain numbers that need none."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._calculations = Calculations(text)

    @cached_property
    def options(self) -> tuple[str, ...]:
        return printed_options(self.text)

    @cached_property
    def asks_for_order(self) -> bool:
        """Only a sentence that asks for something counts, so an order among the givens does not."""
        requests = filter(_REQUEST.search, _SENTENCE_END.split(self.text))
        return any(_ORDER.search(request) for request in requests) and not _ANY_ORDER.search(self.text)

    def is_echo(self, answer: str) -> bool:
        """Whether an answer leaves undone the calculation that was asked for."""
        return bool(self.text) and not is_digits(answer) and self._calculations.are_echoed_by(answer)

    def mentions(self, word: str) -> bool:
        return bool(re.search(rf"(?i)\b{re.escape(word)}\b", self.text))


NO_QUESTION = Question("")


def question_of(problem: Problem) -> str:
    """The question as the model read it. A source's own chat or prompt may add options or an instruction to it."""
    if problem.messages:
        turns = (message["content"] for message in reversed(problem.messages) if message["role"] == "user")
        return _as_asked(problem.question, next(turns, ""))
    return _as_asked(problem.question, problem.prompt) if problem.prompt else problem.question


@lru_cache(maxsize=1024)
def _as_asked(question: str, prompt: str) -> str:
    if not question:
        return prompt
    at = prompt.rfind(question)
    if at < 0:
        return question
    # Earlier paragraphs may be worked examples, with options and requests of their own.
    return prompt[max(0, prompt.rfind("\n\n", 0, at)) :]
