"""Where a graded answer stands in its chain, so that a view can mark it."""

import re

from graft.grading.notation.boxes import boxes

Span = tuple[int, int]


def answer_span(text: str, answer: str | None, boxed: bool) -> Span | None:
    if boxed and (found := list(boxes(text))):
        return found[-1].start, found[-1].end
    if not answer:
        return None
    # The grader drops separators and marks, so let them stand between the answer's characters. An answer may hold
    # them too, so each character keeps its first match: trying the others takes exponential time.
    first, *rest = map(re.escape, answer.replace(" ", "")[:80] or " ")
    loose = first + "".join(rf"(?>[\s,*$\\]{{0,3}}?{character})" for character in rest)
    matches = list(re.finditer(rf"(?<![\w.]){loose}(?!\w)", text))
    return matches[-1].span() if matches else None
