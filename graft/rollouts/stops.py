"""Where an imported reply ends, and whether one whose log does not say was cut off."""

import re
from functools import lru_cache

from graft.endings import Endings
from graft.grading.find.reply import first_turn
from graft.rollouts.responses import Rollout

_TAIL = 600  # characters in which a formula may have been left open
_FEWEST_WORDS = 20  # of a lone sentence, before its lack of a full stop shows anything
_PAIRS = (("{", "}"), ("\\[", "\\]"), ("\\(", "\\)"), ("\\begin{", "\\end{"))
# In lower case only, since "A" and "OR" can be answers.
_LEADING_WORD = re.compile(
    "the|an|of|to|and|or|but|is|are|was|were|be|by|with|for|from|in|on|at|as|that|which|if|because|since|than|then"
    "|so|we|let|our|its|their|into|equals|gives|gets?|need|have|has|will|can|must"
)
_LEADING_MARK = re.compile(r"(?:[,，、:：=(\[{\\×÷^]|\s[-+*/<>]|\\(?:times|cdot|div|frac|sqrt|left|text|boxed))\Z")
_LONGEST_MARK = len("\\boxed")
_SENTENCE_END = re.compile(r"[.!?:]\s|[。！？\n]")


@lru_cache(maxsize=256)
def _endings(stop: tuple[str, ...]) -> Endings:
    return Endings(loops=False, stop=stop or None)


def ended(rollout: Rollout, stop: tuple[str, ...]) -> Rollout:
    """The reply as graft would have ended it: at a `stop` text, or with none, where it starts another question."""
    if ending := _endings(stop).find(rollout.text):
        # Its token ids run on past the end, and only the source's tokenizer could cut them.
        return rollout._replace(text=rollout.text[: ending.length], stop=ending.stop, tokens=None)
    _, has_end_token = first_turn(rollout.text)
    return rollout._replace(stop="eos") if has_end_token else rollout


def breaks_off(text: str, has_answer: bool) -> bool:
    """Whether a reply stops in mid-thought, mid-formula or mid-sentence."""
    text = text.rstrip()
    if text.count("<think>") > text.count("</think>") or text.count("```") % 2:
        return True
    tail = text[-_TAIL:]
    words = tail.rsplit(maxsplit=2)
    leads_on = len(words) > 2 and (_LEADING_WORD.fullmatch(words[-1]) or _LEADING_MARK.search(tail[-_LONGEST_MARK:]))
    if leads_on or _ends_in_formula(tail):
        return True
    # Any other word or number may be the last of a reply that only lacks its full stop.
    if has_answer or not tail[-1:].isalnum():
        return False
    return len(tail.split()) >= _FEWEST_WORDS or bool(_SENTENCE_END.search(tail.lstrip()))


def _ends_in_formula(tail: str) -> bool:
    paragraph = tail.rpartition("\n\n")[2]
    if paragraph.endswith((".", "!", "?", "。", "$", "```", "\\]", "\\)")):
        return False
    paragraph = paragraph.replace("\\\\", "").replace("\\{", "").replace("\\}", "")
    if any(paragraph.count(opening) > paragraph.count(closing) for opening, closing in _PAIRS):
        return True
    # A lone dollar sign may be money, unless LaTeX follows it.
    formula = paragraph.replace("\\$", "").replace("$$", "$").split("$")
    return len(formula) % 2 == 0 and "\\" in formula[-1] and not formula[-1].endswith("}")
