"""A question as the rewrites read it: its sentences, and the prose that they may touch."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from graft.records import Problem
from graft.rewrites.spans import find_spans

HIDDEN = "\ue000"  # stands for each character that is not prose
WORD = re.compile(r"[^\W\d_]+")


def one_of(words: str) -> re.Pattern[str]:
    """Matches any of the space-separated patterns as a whole word, in any case. `_` stands for white space."""
    return re.compile(r"\b(?:" + "|".join(words.split()).replace("_", r"\s+") + r")\b", re.I)


_END = re.compile(r"[.?!]\)?(?=\s+[A-Z\d$(\ue000])|\?(?=\s)|(?<=\S)(?=[ \t\r]*\n[ \t\r]*\n)")
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:[A-Za-z]|Mrs?|Ms|Mx|Dr|Prof|St|Mt|Jr|Sr|No|Nos|Fig|Eq|Inc|Co|Corp|Ltd|Capt|Sgt|Lt|Gen|Rev|Ave|Rd"
    r"|Jan|Feb|Mar|Apr|Aug|Sept?|Oct|Nov|Dec|Rs|vs|etc|approx|no|lbs?|oz|ft|sq|cu|hrs?|mins?|sec|in|yds?|pp|\.)$"
)
_ASIDE = re.compile(r"\([^()]{1,400}\)")
_INSTRUCTION = re.compile(
    r"step[- ]by[- ]step|####|\\boxed\s*\{\s*[\w. ]{0,12}\}|\\boxed(?![\s]*\{)|</?(?:think|answer)>|\banswer\s*:"
    r"|\b(?:final|your) (?:answers?|response|reasoning|work|solution)\b|^(?:please )?(?:solve|answer) the following"
    r" (?:\w+ ){0,3}(?:problem|question)s?[.:]?$|^you are an? [\w ]{0,30}(?:assistant|expert|tutor)",
    re.I,
)
_ASKS = re.compile(
    r"\?|\b(?:how (?:many|much)|what|find|calculate|compute|determine|evaluate|simplify|solve|express|enter)\b", re.I
)
# Words that other languages in the Latin alphabet seldom use.
_ENGLISH = one_of("""the and how what which who why when many much each every if it he she his they their there are
    were does did have with from that this than then be by would can you its following find compute calculate evaluate
    simplify solve determine express convert expand factor let given suppose write value these times as_\\w+_as
    is_(?:an?|\\d+) has_\\w+ of_\\w+""")
_SELF_REFERENCE = one_of("""(?:this|these|that|above|previous|preceding|following|first|last)_(?:sentence|paragraph)s?
    (?:this|the)_(?:text|passage|prompt) (?:in|of)_(?:this|the)_(?:question|problem|story) mentioned
    words_(?:are|appear) (?:word|character)_count""")
_SPELLING = one_of("""letters? (?:mis)?spel\\w+ alphabet\\w* lexicograph\\w* vowels? consonants? syllables? anagrams?
    initials acronyms? rhym\\w+ typos? gramma\\w+ the_words? characters substrings? scrabble capitali[sz]\\w+
    uppercase lowercase cipher\\w* keystrokes?""")


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    prose: str  # with its spans hidden
    is_instruction: bool  # says how to answer, and is left alone

    @property
    def asks(self) -> bool:
        return bool(_ASKS.search(self.prose))


class Passage:
    """`prose` is the question with every span and instruction hidden, so the two share their offsets."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.text = problem.question
        self.spans = find_spans(self.text)
        masked = self.edited((start, end, _hidden(self.text[start:end])) for start, end, _ in self.spans)
        self.sentences = [
            Sentence(start, end, masked[start:end], bool(_INSTRUCTION.search(self.text[start:end])))
            for start, end in _sentence_bounds(masked)
        ]
        self.body = [sentence for sentence in self.sentences if not sentence.is_instruction]
        self.prose = _edited(
            masked, ((s.start, s.end, HIDDEN * len(s.prose)) for s in self.sentences if s.is_instruction)
        )

    def edited(self, edits: Iterable[tuple[int, int, str]]) -> str:
        """The question with each `(start, end, new text)` applied. Edits must not overlap."""
        return _edited(self.text, edits)

    @cached_property
    def answers(self) -> str:
        """The gold's accepted forms, or the options of which it is one."""
        return "\n".join(self.problem.options or [self.problem.gold, *(self.problem.other_golds or ())])

    @cached_property
    def context(self) -> str:
        """What the source's own prompt holds besides the question."""
        parts = [*(message.get("content", "") for message in self.problem.messages or ()), self.problem.prompt or ""]
        return "\n".join(part.replace(self.text, "\n") for part in parts)

    @cached_property
    def words(self) -> frozenset[str]:
        """Every word of the question, its answers and its context, in lower case."""
        return frozenset(WORD.findall(f"{self.text}\n{self.answers}\n{self.context}".lower()))

    @cached_property
    def is_english(self) -> bool:
        prose = self.prose if self.body else " ".join(sentence.prose for sentence in self.sentences)
        words = [word for word in WORD.findall(prose) if len(word) > 1]
        foreign = sum(len(word) for word in words if not word.isascii())
        return len(_ENGLISH.findall(prose)) > len(words) / 12 and foreign <= sum(map(len, words)) / 4

    @cached_property
    def is_about_itself(self) -> bool:
        """Whether the question may count or point at its own words."""
        return bool(_SELF_REFERENCE.search(self.prose))

    @cached_property
    def is_about_spelling(self) -> bool:
        return self.is_about_itself or bool(_SPELLING.search(self.text))


def _edited(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    pieces, at = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[at:start], new]
        at = end
    return "".join(pieces) + text[at:]


def _hidden(span: str) -> str:
    """A span's stand-in. It keeps a full stop set inside the delimiters, as in `$x.$`."""
    stop = re.search(r"(?<!\.)(?<!\\right)([.?])\s*(?:\$+|\\[\])])$", span[-16:])
    return HIDDEN * (len(span) - 1) + (stop[1] if stop else HIDDEN)


def _sentence_bounds(masked: str) -> list[tuple[int, int]]:
    """When in doubt, two sentences stay one: that only costs a rewrite a chance."""
    flat = _ASIDE.sub(lambda aside: f"({HIDDEN * (len(aside[0]) - 3)}{aside[0][-2:]}", masked)
    ends = [
        end.end()
        for end in _END.finditer(flat)
        if end[0] != "." or not _ABBREVIATION.search(flat, max(0, end.start() - 8), end.start())
    ]
    bounds = []
    for start, end in zip([0, *ends], [*ends, len(flat)], strict=True):
        piece = flat[start:end]
        if piece.strip():
            bounds.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return bounds
