"""Read answers to open questions: numbers, expressions and short phrases."""

import re

from graft.grading.find import reply
from graft.grading.find.cues import Cue, cues
from graft.grading.find.extract import Found
from graft.grading.find.prose import ProseRules, leading_value, sentence_value
from graft.grading.find.question import NO_QUESTION, Question
from graft.grading.notation.boxes import Box
from graft.grading.notation.forms import canonical, restates
from graft.grading.notation.latex import LONGEST, normalise
from graft.grading.notation.units import measure, spell_unit

# Most stated answers are a bare number that ends its line, which needs no parsing.
_BARE_NUMBER = re.compile(r"(-?\d{1,30}(?:,\d{3}){0,9}(?:\.\d{1,30})?)\.?(?= ?(?:\n|\Z))")
_PHRASE = re.compile(
    r"[\s*$\"'`“‘]*(?:an? |the (?:word |string )?)?[*\"'`“‘]*([^\W\d_]+(?:[ -][^\W\d_]+)?)\.?[*$\"'`”’]*"
    r"(?:\s*$|,| because| since)"
)
# "The answer is correct" describes the answer and does not give it.
DESCRIPTION = re.compile(
    r"(?i)\b(?:not|(?:in)?correct|(?:in)?consistent|right|wrong|reasonable|valid|clear|simple|easy"
    r"|obvious|same|unique"
    r"|follows|following|below|above|here|this|that|it|is|unknown|unclear|integer|number|fraction"
    r"|plausible|final|verified|confirmed|checked)\b"
)
_WORD_LIST = re.compile(r"[A-Za-z]+(?:, [A-Za-z]+)+(?:,? (?:and|or) [A-Za-z]+)?|[A-Za-z]+, (?:and|or) [A-Za-z ]+")
_BRACKETED = re.compile(r"^<([^<>,]{1,80})>(?=[\s*]*$)")
_EXCLAIMED = re.compile(r"(\**\d{1,2})!(\**)")
_FACTORIALS = re.compile(r"(?i)[\dnk)]!|factorial|permut|arrang|order|\bways\b")
_CHOICE_LABEL = re.compile(r"^\\text(?:bf)?\{\([A-E]\) ?\}(?:\\[ ,]| ){0,4}(?=[-\d\\])")
_APPROXIMATE = re.compile(r"(?:about|approximately|roughly|around)\b")
_RESULT = re.compile(r"(?:\$|\\\))?,? ?(?:=|(?:which |that )?(?:is|equals)) ?")
_LABEL = re.compile(r"(?:\$|\\\))?((?: [A-Za-z]{2,20}){1,3})(?:[.\n]|\Z)")
_CLOSED = re.compile(r"(?:\\[)\]]|\S\$|\S\*\*)\.?$")


def _distinct(answer: str) -> str:
    """Drop an alternative that only says the same again, as in "1/2 or 0.5"."""
    first, _, second = answer.partition(" or ")
    if not second or len(answer) > LONGEST:
        return answer
    percentage = second[-1] == "%" and canonical(first) == canonical(rf"\frac{{{second[:-1]}}}{{100}}")
    units = {measure(normalise(part)).unit for part in (first, second)}
    converted = len(units - {None}) == 2  # "90 minutes, or 1.5 hours"
    return first if converted or percentage or restates(first, second) else answer


class ValueFinder:
    """With `qualified`, a value keeps the words that say what it counts."""

    cues = staticmethod(cues)

    def __init__(self, question: Question = NO_QUESTION, qualified: bool = False, bracketed: bool = False) -> None:
        self.question = question
        self.reading = ProseRules(question.is_echo, qualified)
        self.bracketed = bracketed

    def describes(self, words: str, text: str, cue: Cue) -> bool:
        """Whether the words after "the answer is" only say something about it, as "rounded" does."""
        return bool(DESCRIPTION.search(words) or re.search(r"ed\b", words))

    def beside_box(self, text: str, box: Box) -> str | None:
        """A boxed number with the label after it, or the result after a box that only echoes the question."""
        if not box.content:
            return None
        if self.reading.qualified and _BARE_NUMBER.fullmatch(box.content) and (label := _LABEL.match(text, box.end)):
            return sentence_value(f"It is {box.content} {label[1]}", self.reading)
        if not self.question.is_echo(box.content):
            return None
        result = _RESULT.match(text, box.end)
        leading = result and leading_value(reply.first_sentence(text, result.end())[0].strip("$"), self.reading)
        return leading[0] if leading else None

    def boxed(self, contents: list[str]) -> str | None:
        if len(contents) == 2 and _distinct(" or ".join(contents)) == contents[0]:
            return contents[0]
        return _CHOICE_LABEL.sub("", ", ".join(contents)[: LONGEST + 1])

    def is_answer(self, boxed: str) -> bool:
        return True

    def field(self, value: str) -> str | None:
        if len(re.findall(r"(?<![\\{])\b[A-Za-z]{2,} ", value)) > 1 and (found := sentence_value(value, self.reading)):
            return found
        return spell_unit(value) or None

    def stated(self, text: str, cue: Cue, cut: bool) -> Found | None:
        bare = _BARE_NUMBER.match(text, cue.start)
        if bare and (cue.kind != "mark" or not text.startswith("\nB:", bare.end())):
            # At the cut, even "12." may have been on its way to 12.5.
            return Found(bare[1], "stated", bare.end() + (cut and bare.end() == len(text)))
        sentence, end = reply.first_sentence(text, cue.start)
        if "\\boxed" in sentence or sentence.endswith("?"):
            return None
        sentence = _BRACKETED.sub(r"\1", sentence)
        if exclaimed := _EXCLAIMED.fullmatch(sentence.rstrip()):
            # Working that leads to a factorial shows some sign of one.
            working = text[max(0, cue.start - 4 * reply.WINDOW) : cue.start]
            if re.search(r"\d", working) and not _FACTORIALS.search(working):
                sentence = exclaimed[1] + exclaimed[2]
        found = self._sentence(text, cue, sentence, end)
        if found and cut and end == len(text) and not _CLOSED.search(sentence):
            leading = leading_value(sentence, self.reading)
            complete = text[-1] == "\n" or (text[-1] == "." and not text[-2].isdigit())
            if not complete and not (leading and leading[1] > 3):
                return found._replace(end=end + 1, weak=False)
        return found

    def _sentence(self, text: str, cue: Cue, sentence: str, end: int) -> Found | None:
        last = reply.is_filler(text[end : end + reply.WINDOW])
        if leading := leading_value(sentence, self.reading):
            value, words = leading
            if self.question.is_echo(value):
                value = sentence_value(sentence, self.reading) or value
            if cue.kind == "mark" and (words > 2 or text[end : end + 1] == " " or text.startswith("B:", end)):
                return None  # a numbered heading, or a list of options
            if cue.kind != "phrase" and not last and (words > 3 or sentence.count("=") > value.count("=")):
                return None  # the first step of a solution
            # Ending at a "but" lets the caller see whether it takes the answer back.
            end = cue.start + sentence.index(", but ") + 1 if ", but " in sentence else end
            return Found(_distinct(value), "stated", end - 1, weak=bool(_APPROXIMATE.match(sentence)))
        if cue.kind == "mark" or (cue.kind == "label" and not last):
            return None
        words_given = sentence.strip(' *"')
        listed = _WORD_LIST.fullmatch(words_given) and not words_given.endswith("ly")
        if listed and not self.describes(words_given, text, cue):
            return Found(words_given, "stated", end - 1, weak=True)
        if (phrase := _PHRASE.match(sentence)) and not self.describes(phrase[1], text, cue):
            return Found(phrase[1], "stated", end - 1, weak=True)
        # A whole sentence follows "Final answer:" or "the answer is that".
        heads_sentence = sentence.lstrip("*")[:1].isupper() or sentence.startswith(("that ", "a total"))
        if heads_sentence and (inner := sentence_value(sentence, self.reading)):
            return Found(_distinct(inner), "stated", end - 1)
        return None

    def implied(self, text: str) -> str | None:
        sentence = reply.last_sentence(text)
        # "The answer is not 5" and "if the answer is 5" were passed over for good reason.
        if not sentence or re.search(r"(?i)\banswer (?:is|was|be) (?!\W*\d)|\b(?:if|whether) the answer", sentence):
            return None
        value = sentence_value(sentence, self.reading)
        return _distinct(value) if value else None
