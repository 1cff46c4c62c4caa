"""Twins that a model writes: what to ask it, and which replies to refuse. Nothing here proves one right."""

import re
from collections import Counter

from graft.grading.find.thinking import without_thinking
from graft.rewrites.spans import protected

_RULES = (
    "Keep every number and formula exactly as it is written, and keep the answer the same. "
    "Do not solve it. Reply with the new problem and nothing else."
)
REQUESTS = {
    "rephrase": f"Rewrite this problem in different words. {_RULES}\n\nProblem: {{question}}",
    "domain": f"Move this problem to a new setting, with other people and things. {_RULES}\n\nProblem: {{question}}",
}
_PREAMBLE = re.compile(r"(?i)\A(?:[^\n.?]{0,80}\b(?:problem|version|rewrit\w+|rephras\w+)\b[^\n.?]{0,30}:[*\s]*)+")
_SOLVED = re.compile(r"(?i)\\boxed|####|\b(?:answer|solution)\W{0,2}(?::|is\b)")


def cleaned(reply: str) -> str:
    text = _PREAMBLE.sub("", without_thinking(reply).strip()).strip()
    return text[1:-1].strip() if text[:1] + text[-1:] in ('""', "“”") else text


def fault(question: str, text: str) -> str | None:
    """Why `text` cannot stand as a twin of `question`."""
    if text.split() in ([], question.split()):
        return "it is empty or unchanged"
    if Counter(protected(text)) != Counter(protected(question)):
        return "a number or formula changed"
    if len(_SOLVED.findall(text)) > len(_SOLVED.findall(question)) or "<think>" in text:
        return "it gives an answer"
    if "?" in question and "?" not in text:
        return "it asks nothing"
    return None
