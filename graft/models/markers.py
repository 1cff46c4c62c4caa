"""The tokens with which a model marks its thinking and its answer."""

from collections.abc import Collection
from typing import NamedTuple


class Markers(NamedTuple):
    """`tokens` are those that a vocabulary may hold. Thinking is open from `opens` to `closes`; `closing` ends it."""

    tokens: tuple[str, ...]
    opens: str
    closes: str
    closing: str
    answers: str  # once a reply holds this, its thinking is over

    def is_open(self, text: str) -> bool:
        return text.rfind(self.opens) > text.rfind(self.closes)


def _pair(opens: str, closes: str, after: str = "") -> Markers:
    return Markers((opens, closes), opens, closes, closes + after, closes)


THINK = _pair("<think>", "</think>", "\n\n")
HARMONY = Markers(  # gpt-oss
    ("<|channel|>", "<|message|>", "<|start|>", "<|end|>"),
    "<|channel|>analysis",
    "<|end|>",
    "<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel|>final",
)
KNOWN = (
    THINK,
    HARMONY,
    _pair("<|channel>", "<channel|>"),  # Gemma 4
    _pair("[THINK]", "[/THINK]"),
    _pair("<seed:think>", "</seed:think>"),
    _pair("◁think▷", "◁/think▷"),
    _pair("<thought>", "</thought>", "\n\n"),
    _pair("<|START_THINKING|>", "<|END_THINKING|>"),
    _pair("<|inner_prefix|>", "<|inner_suffix|>"),
)
_BOX = ("<|begin_of_box|>", "<|end_of_box|>")


def markers_of(added: Collection[str], template: str) -> Markers:
    """Those that the chat template writes, or else that the vocabulary holds. Any model may spell out `<think>`."""
    for source in (template, added):
        for markers in KNOWN:
            if all(token in source for token in markers.tokens):
                return markers
    return THINK


def kept_tokens(added: Collection[str]) -> set[str]:
    """The added tokens that the grader needs. Only whole sets count: `<|end|>` alone just ends Phi's turn."""
    sets = (*(markers.tokens for markers in KNOWN), _BOX)
    kept = {token for tokens in sets if all(token in added for token in tokens) for token in tokens}
    return kept | {token for token in added if "think" in token.lower()}
