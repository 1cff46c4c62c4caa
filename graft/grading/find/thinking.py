"""Tell a model's thinking from its reply."""

import re

from graft.records import Problem, Stop

_TAG = r"(?:(?:\w{1,12}[:_])?think(?:ing)?|thoughts?)"
# Every branch begins with a literal, which keeps the search quick.
_OPENS = (
    rf"<(?:{_TAG}>|\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?|\|channel>(?:thought)?|unused94>"
    r"|\|(?:START_THINKING|begin_of_thought|inner_prefix)\|>)|\[THINK\]|◁think▷"
)
THINKING_START = re.compile(_OPENS)
THINKING_END = re.compile(
    rf"<(?:/{_TAG}>|\|channel\|>final(?: ?<\|constrain\|>\w{{0,12}})?<\|message\|>|channel\|>|unused95>"
    r"|\|(?:END_THINKING|end_of_thought|inner_suffix)\|>)|\[/THINK\]|◁/think▷|assistantfinal"
)
# Tags that a prompt asks for. The answer may come before them, or follow with no closing tag.
_ASIDE = re.compile(r"<(reasoning|scratchpad)>.*?(?:</\1>|(?=<answer>)|\Z)", re.DOTALL)
# gpt-oss, decoded without its special tokens, runs a channel's name into the text.
BARE_THINKING_START = re.compile(r"\s{0,4}(?:assistant)?analysis(?![\s:,.;])")
# A question may mention a tag, so one counts only at the prompt's end or at the start of the model's turn.
_PROMPTED = re.compile(rf"({_OPENS})\s*\Z|(?:[Aa]ssistant|ASSISTANT|model)[^\w<]{{0,8}}({_OPENS})")
_PROMPT_END = 400

_MUSING_START = re.compile(r"\s{0,4}(?:(?:Okay|OK|Ok|Alright|All right|Hmm+)[,.]|thought\n)")
_MUSING = re.compile(r"\b(?:Wait|[Bb]ut wait|Hmm+|Alternatively|[Ll]et me|I think|I need to)\b|^thought\n")
_SECOND_THOUGHT = re.compile(
    r"(?i)\b(?:wait(?=[,.!])|but wait|hmm+|hold on|(?:maybe|perhaps) I|not (?:among|one of) the"
    r"|I (?:mis(?:read|counted|calculated)|(?:must|may|might) have)|(?:that|this) seems (?:too|off|odd)"
    r"|let(?: me|'s) (?:just )?(?:try|re-?(?:do|check|think|consider|examine|calculate|compute|count)"
    r"|double.check|think again|check (?:\w+ )?again|start over))\b"
)


def _marked(text: str) -> bool:
    return "<" in text or "THINK]" in text or "◁" in text or "assistantfinal" in text


def without_thinking(response: str) -> str:
    """What follows the last think block, whose opening tag may have been in the prompt."""
    marked = _marked(response)
    start = max((match.end() for match in THINKING_END.finditer(response)), default=0) if marked else 0
    if not start and BARE_THINKING_START.match(response):
        return ""
    unclosed = THINKING_START.search(response, start) if marked else None
    reply = response[start : unclosed.start() if unclosed else None]
    return _ASIDE.sub("\n", reply) if marked else reply


def opened_by(prompt: str) -> str:
    """The marker with which a templated prompt leaves thinking open, or else an empty string."""
    tail = prompt[-_PROMPT_END:]
    if not _marked(tail):
        return ""
    last = max(_PROMPTED.finditer(tail), key=re.Match.start, default=None)
    return (last[1] or last[2]) if last and not THINKING_END.search(tail, last.start()) else ""


def opened_for(problem: Problem) -> str:
    """As `opened_by`, for the source's own prompt, or for a chat that ends in the start of the model's turn."""
    if problem.prompt is not None:
        return opened_by(problem.prompt)
    if problem.messages and problem.messages[-1]["role"] == "assistant":
        return opened_by(f"assistant\n{problem.messages[-1]['content']}")
    return ""


def with_opening(response: str, marker: str, stop: Stop | None) -> str:
    """Put the prompt's marker before a response that was cut off inside the block which that marker opened."""
    if not marker or stop == "eos" or THINKING_END.search(response) or THINKING_START.match(response.lstrip()):
        return response
    return marker + response


def still_thinking(response: str, after_answer: str) -> bool:
    """Whether an unfinished response with no markers reads as thinking, or had gone on to doubt its answer."""
    if _SECOND_THOUGHT.search(after_answer):
        return True
    return bool(_MUSING_START.match(response) and _MUSING.search(response))
