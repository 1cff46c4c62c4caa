"""A problem's text in one spelling, and without the instruction or chat that a prompt wraps it in."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from graft.grading.find.options import printed_options
from graft.grading.notation.numerals import with_digits
from graft.problems.spellings import as_words
from graft.problems.vocabulary import ASKING, FILLER, INSTRUCTING, MEANINGS, QUANTITIES, SPELLINGS, TO_THE_SOLVER
from graft.records import Problem

_USER_TURN = re.compile(r"(?i)<\|im_start\|>user|<[|｜]user[|｜]>|user<\|end_header_id\|>|<start_of_turn>user|\[INST\]")
_MARKUP = re.compile(r"<[|｜][^<>]{1,40}>(?:assistant|system)?|</?(?:\w+_of_turn|think|answer|s)>(?:model)?|\[/INST\]")
_EXAMPLE = re.compile(r"(?is)\n\W{0,5}(?:a|answer|solution):.{1,2000}?\n\W{0,5}(?:q|question|problem):")
_LABEL = re.compile(r"(?m)^(?:Q|A|User|Human|Assistant):(?!\S)|^(?:Problem|Question|Exercise) #?\d+[.:](?!\S)")
_SENTENCE_END = re.compile(r"(?<=[.?!:])\s+|(?<=[.?!][\"$])\s+|\n\s*|(?<=[。？！])")
_SPACES = re.compile(r"[^\S\n]{2,}|[^\S\n ]")
_WORK_OUT = re.compile(r"\b(?:work|figure) out\b(?= (?:the|what|how|its|their)\b)")
_SUPERSCRIPT = re.compile("[⁻⁰¹²³⁴-⁹]+")
_VULGAR = re.compile("[¼-¾⅐-⅞]")
_TYPESETTING = re.compile(
    r"\\(?:left|right|[bB]igg?|displaystyle|q?quad|text\w{0,2}|math(?:rm|bf|it)|mbox|emph)\b"
    r"|\\[ ;:()\[\]]|\\?\$|\*\*(?=\D)"
)
_DIGIT_GROUP = re.compile(r"(?<=\d)(?:\{,\}|,\\!\s?|\\,)(?=\d{3})")
_NUMBER = r"(?<![\d,])[1-9]\d{0,2}(?:,\d{3})+(?![\d]|,\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+"
_LONE_BRACES = re.compile(r"\{\s*([\w.]*)\s*\}")
_FRACTION = re.compile(r"\\[dtc]?frac\s*(?:\{\s*([\w.]+)\s*\}|(\w))\s*(?:\{\s*([\w.]+)\s*\}|(\w))")
_ASIDE = re.compile(r"\(([a-z]{2,}[a-z ,.']* [a-z ,.']+|[a-z]{4,})\)")
_HYPHEN = re.compile(r"(?<=\w)-(?=[a-z]{3})")
_QUOTED = re.compile(r"""(?<!\w)(["'`])([a-z][a-z ]{0,200})\1(?!\w)""")
_APOSTROPHE = re.compile(r"(?<=[a-z])'(?:s|re|ll|ve|d)\b|(?<=[a-z]s)'")
# Chinese and Japanese have no spaces, so each of their characters is a word.
_TOKEN = re.compile(
    rf"{_NUMBER}|\\[a-z]+|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+|(?<=[\d)])!|(?<=\b[a-z])!|(?<=\d) ?:(?= ?\d)"
    r"""|[^\w\s.,;:?!"`#\\。、]|_(?<!__)(?!_)"""
)
_MOST_WRAPPING = 8  # sentences on each side of a problem
_SHORT = 8  # words, below which a text with no number may not be a whole problem


class Wording(NamedTuple):
    """Each sentence is its tokens, joined by spaces."""

    sentences: tuple[str, ...]
    options: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join(self.sentences)


def wording_of(problem: Problem) -> Wording:
    question, options = _apart_from_options(_last_question(problem.question), problem.options)
    sentences = _sentences(question)
    if problem.messages and not options and not _stands_alone(" ".join(sentences)):
        # The problem was set in an earlier turn.
        earlier = [message["content"] for message in problem.messages[:-1] if message["role"] != "assistant"]
        earlier_sentences = _sentences("\n".join(earlier))
        if any(map(has_quantity, earlier_sentences)) or len(earlier) > 1:
            sentences = earlier_sentences + sentences
    own = [sentence for sentence in sentences if not _is_instruction(sentence)]
    return Wording(tuple(own or sentences), tuple(map(normalised, options)))


def normalised(text: str) -> str:
    """The text's tokens, joined by spaces. Case, punctuation and typesetting go; numbers and operators stay."""
    if not text.isascii():
        text = _SUPERSCRIPT.sub(r"^{\g<0>}", _VULGAR.sub(r" \g<0>", text))
        text = as_words(unicodedata.normalize("NFKC", text))
    text = _WORK_OUT.sub("find", _DIGIT_GROUP.sub(",", " ".join(text.split())).casefold())
    text = _TYPESETTING.sub(" ", text)
    text = _FRACTION.sub(lambda part: f" {part[1] or part[2]}/{part[3] or part[4]} ", text)
    text = _LONE_BRACES.sub(r" \1 ", text)
    text = _APOSTROPHE.sub("", text.replace("n't", " not"))
    # What is quoted is a problem's data, as its numbers are.
    text = _QUOTED.sub(lambda quoted: f" @ {' @ '.join(quoted[2].split())} ", _ASIDE.sub(r" \1 ", text))
    text = with_digits(_HYPHEN.sub(" ", with_digits(text))) if "-" in text else with_digits(text)
    return " ".join(map(_spelt, _TOKEN.findall(text)))


@lru_cache(maxsize=1 << 14)
def _spelt(token: str) -> str:
    if not token[-1].isdigit():
        return SPELLINGS.get(token, token.strip())
    number = token.replace(",", "")
    return f"0{number}".removeprefix("0" * (number[0] != ".")).rstrip("0").rstrip(".") if "." in number else number


@lru_cache(maxsize=1 << 14)
def is_quantity(token: str) -> bool:
    """Whether a token is a number, an operator or a word for one."""
    return not token.isalpha() or token in QUANTITIES


def has_quantity(sentence: str) -> bool:
    return any(map(is_quantity, sentence.split()))


def unwrapped(wording: Wording) -> Iterator[str]:
    """Each text that is left when sentences which add nothing to a problem are taken from the two ends."""
    sentences = wording.sentences
    before = _wrapping(sentences[:-1])
    after = _wrapping(sentences[:0:-1])
    for start in range(before + 1):
        for end in range(max(len(sentences) - after, start + 1), len(sentences) + 1):
            if end - start < len(sentences):
                text = " ".join(sentences[start:end])
                if wording.options or _stands_alone(text):
                    yield text


def _wrapping(sentences: Sequence[str]) -> int:
    """Counts the first sentences that speak to the solver, or that neither give a fact nor ask for one."""
    for at, sentence in enumerate(sentences[:_MOST_WRAPPING]):
        words = sentence.split()
        if not TO_THE_SOLVER.search(sentence) and (
            words[0] in ASKING or any(is_quantity(word) or word in MEANINGS for word in words)
        ):
            return at
    return min(len(sentences), _MOST_WRAPPING)


def _stands_alone(text: str) -> bool:
    return text.count(" ") >= _SHORT or has_quantity(text)


def _sentences(text: str) -> list[str]:
    return list(filter(None, map(_normalised_sentence, _SENTENCE_END.split(text))))


_normalised_sentence = lru_cache(maxsize=1024)(normalised)  # an instruction comes again in every prompt


def _last_question(prompt: str) -> str:
    """What follows a template's last user turn, and any worked examples."""
    turn = _USER_TURN.split(prompt)[-1]
    question = _EXAMPLE.split(turn)[-1]
    return _LABEL.sub("\n", _MARKUP.sub("\n", _SPACES.sub(" ", question)))


def _apart_from_options(question: str, options: Sequence[str] | None) -> tuple[str, Sequence[str]]:
    """A prompt prints the options that a problem set keeps in a column."""
    printed = printed_options(question)
    # Beside options of its own, a question's (a) and (b) are its parts.
    if printed and (not options or normalised(printed[0]) == normalised(options[0])):
        first = question.rfind(printed[0], 0, max(question.rfind(printed[1]), 0))
        starts = [label.start() for label in re.finditer(r"[(\[]?\b[Aa] ?[).:\]]", question[: max(first, 0)])]
        last = question.rfind(printed[-1])
        if starts and last > first:
            return f"{question[: starts[-1]]}\n{question[last + len(printed[-1]) :]}", options or printed
    return question, options or ()


@lru_cache(maxsize=1024)
def _is_instruction(sentence: str) -> bool:
    """Whether a sentence only says how to work, or where to put the answer."""
    words = sentence.split()
    instructing = sum(word in INSTRUCTING for word in words)
    if not instructing:
        return False
    others = [word for word in words if word not in INSTRUCTING and word not in FILLER]
    if any(is_quantity(word) or word in MEANINGS or len(word) == 1 for word in others):
        return False
    return 3 * len(others) <= instructing
