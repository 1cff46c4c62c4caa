"""Read answers that are text: a word, yes or no, a run of words, or a string of brackets."""

import re

from graft.grading.find import reply
from graft.grading.find.cues import Cue
from graft.grading.find.extract import Found
from graft.grading.find.values import DESCRIPTION, ValueFinder
from graft.grading.notation.boxes import Box
from graft.grading.notation.strings import brackets, is_prose
from graft.grading.notation.wording import verdict

_DRESS = re.compile(r"\\text\w{0,2}|[*${}\"]")
_WORDS = re.compile(r"[A-Za-z][A-Za-z'&.-]*(?:,? [A-Za-z][A-Za-z'&.-]*){2,}")
_LAST_WORD = re.compile(r"(?:^|(?:\b(?:is|get|gives|makes?|spells?)|:) (?:an? |the )?)['‘“`]?([^\W\d_]+)['’”`]?\.?$")
_SPELLED_OUT = re.compile(r"[^\W\d_](?: [^\W\d_])+")
_REASON = re.compile(r", (?:because|since) ")
_UNSURE = re.compile(r"(?i)\b(?:if|whether|not|no|n?or|neither|maybe|perhaps|might|may|could|guess|suppose|let)\b|n't")
_NO_CONTENT = re.compile(r"(?i)\b(?:not|follows|following|here|this|that|it|is)\b")
_BRACKET_BOX = re.compile(r"\\boxed\{((?:\\text\w{0,2}\{)?[()\[\]{}<>\\ ]{1,500})\}")
_THEREFORE = re.compile(r"(?i)^(?:so|thus|therefore|hence),? ")
_TURN = re.compile(r"(?i)\b(?:wait|actually|however|on (?:reflection|second thought)|correction|I was wrong)\b")


def _bare(sentence: str) -> str:
    return _DRESS.sub("", sentence).strip()


def _unfinished(text: str, end: int, cut: bool) -> bool:
    return cut and end == len(text) and text[-1] not in ".\n"


class WordFinder(ValueFinder):
    """For a gold of a word or two, which may be any word: "closed", "valid" or a string of letters."""

    def describes(self, words: str, text: str, cue: Cue) -> bool:
        """A word such as "correct" is a remark on an earlier answer, unless there is none or the question offers it."""
        if not DESCRIPTION.search(words) or self.question.mentions(words):
            return False
        return bool(_NO_CONTENT.search(words)) or cue != self.cues(text)[0]

    def stated(self, text: str, cue: Cue, cut: bool) -> Found | None:
        sentence, end = reply.first_sentence(text, cue.start)
        if _SPELLED_OUT.fullmatch(letters := _bare(sentence)):
            return Found(letters, "stated", end + 1 if _unfinished(text, end, cut) else end - 1)
        return super().stated(text, cue, cut)

    def implied(self, text: str) -> str | None:
        sentence = _bare(reply.last_sentence(text) or "")
        word = _LAST_WORD.search(sentence)
        if word and not _UNSURE.search(sentence) and not DESCRIPTION.search(word[1]):
            return word[1]
        return super().implied(text)


class VerdictFinder(ValueFinder):
    """For questions that are answered yes or no, where the answer often opens the reply."""

    def stated(self, text: str, cue: Cue, cut: bool) -> Found | None:
        sentence, end = reply.first_sentence(text, cue.start)
        if word := verdict(_bare(sentence)):
            return Found(word, "stated", end + 1 if _unfinished(text, end, cut) else end - 1)
        found = super().stated(text, cue, cut)
        return None if found and verdict(found.answer or "") else found  # "yes, if n is even"

    def implied(self, text: str) -> str | None:
        if last := verdict(_THEREFORE.sub("", _bare(reply.last_sentence(text) or ""))):
            return last
        text = text.lstrip()
        sentence, end = reply.first_sentence(text, 0)
        first = verdict(_bare(sentence))
        if first and not _TURN.search(text) and not re.search(r"(?i)\b(?:yes|no|true|false)[,.!*]", text[end:]):
            return first
        return None


class TextFinder(ValueFinder):
    """For a gold of several words, which is read whole and never cut down to a number in it."""

    def field(self, value: str) -> str | None:
        return value or None

    def stated(self, text: str, cue: Cue, cut: bool) -> Found | None:
        sentence, end = reply.first_sentence(text, cue.start)
        heads_working = cue.kind != "phrase" and not reply.is_filler(text[end : end + reply.WINDOW])
        if heads_working or not is_prose(sentence) or "\\" in sentence or sentence.endswith("?"):
            return super().stated(text, cue, cut)
        words = _REASON.split(sentence)[0].strip(' *"')
        if len(words.split()) < 3 and DESCRIPTION.search(words):
            return None
        return Found(words, "stated", end + 1 if _unfinished(text, end, cut) else end - 1)

    def implied(self, text: str) -> str | None:
        words = _bare((reply.last_sentence(text) or "").rpartition(":")[2]).rstrip(".")
        return words if _WORDS.fullmatch(words) else super().implied(text)


class BracketFinder(ValueFinder):
    """For a gold that is a string of brackets, which need not balance."""

    def beside_box(self, text: str, box: Box) -> str | None:
        """A closing brace in the string seems to close the box, so the box is read again up to its last one."""
        whole = _BRACKET_BOX.match(text, box.start)
        return whole[1].strip() if whole and whole.end() > box.end else None

    def stated(self, text: str, cue: Cue, cut: bool) -> Found | None:
        sentence, end = reply.first_sentence(text, cue.start)
        if not brackets(sentence):
            return super().stated(text, cue, cut)
        return Found(sentence.strip(), "stated", end + 1 if _unfinished(text, end, cut) else end - 1)

    def implied(self, text: str) -> str | None:
        line = text.rstrip().rpartition("\n")[2].rpartition(":")[2].strip()
        return line if brackets(line) else None
