"""A base model that was shown examples answers, and then invents the next example."""

import re

from graft.grading.find.thinking import without_thinking

_HEADING = (
    r"[ #*\[]{0,8}(?:Q|[Qq]uestion|QUESTION|Problem|PROBLEM|Exercise|Instruction|INST|User|USER|Human)"
    r"(?: ?#?\d{1,3})?\*{0,2}[:\]]"
)
# A story with a number in it and then what it asks, which no doubt about the answer opens.
_STORY = (
    r"(?<=\n\n)(?!Wait|But|Hmm|Now|So|Let|However|Check|Actually|Is|To)[A-Z][^\n?\d]{0,200}\d[^\n?]{0,400}[.,] "
    r"(?:[Hh]ow (?:many|much|long|old|far)|[Ww]hat|[Ww]hich) (?!if|about)[^\n?]{3,200}\?"
)
_QUESTION = re.compile(rf"(?<=\n)(?:(?P<heading>{_HEADING})|{_STORY})")
_LONGEST_QUESTION = 850
_STATED = re.compile(r"\\boxed ?[{\d]|^#### *[-$(]*(?:\d[\d.,/]*|[A-J])\W*$|(?i:answer(?: is\b|\**:)\W*\w)|</answer>")
_CONCLUDED = re.compile(r"(?:^|\. )\W{0,4}(?:So|Therefore|Thus|Hence)\b[^\n]*\d")
_LONE_VALUE = re.compile(r"\W{0,4}(?:A: ?)?[-$(]*(?:\d[\d.,/]*|[A-J]|[Yy]es|[Nn]o|True|False)\W{0,4}")
_LAST_WORDS = 400


def next_question(text: str, known: int, begun: str) -> range | None:
    """The first question that follows an answer, with the blank lines before it. None lies in `text[:known]`."""
    if not any(mark in text[known:] for mark in ":]?"):
        return None
    for match in _QUESTION.finditer(text, max(known - _LONGEST_QUESTION, 0)):
        if match.end() <= known:
            continue
        window = max(match.start() - _LAST_WORDS, 0)
        before = text[window : match.start()].rstrip()
        end = window + len(before)
        answered = _ends_in_answer(before if window else begun + before, bool(match["heading"]))
        if answered and without_thinking(begun + text[:end]).strip():
            return range(end, match.end())
    return None


def _ends_in_answer(text: str, headed: bool) -> bool:
    """Before a question with no heading, only a stated answer is enough."""
    lines = [line.strip() for line in text.split("\n") if any(map(str.isalnum, line))]
    if not lines:
        return False
    if _STATED.search(lines[-1]):
        return True
    return headed and bool(_CONCLUDED.search(lines[-1]) or _LONE_VALUE.fullmatch(text))
