"""Read answers that are words: yes or no, and a run of words whose order matters."""

import re

from graft.grading.find import reply
from graft.grading.find.cues import Cue
from graft.grading.find.extract import Found
from graft.grading.find.values import ValueFinder
from graft.grading.notation.wording import verdict

_DRESS = re.compile(r"\\text\w{0,2}|[*${}\"]")
_WORDS = re.compile(r"[A-Za-z][A-Za-z'&.-]*(?:,? [A-Za-z][A-Za-z'&.-]*){2,}")
_THEREFORE = re.compile(r"(?i)^(?:so|thus|therefore|hence),? ")
_TURN = re.compile(r"(?i)\b(?:wait|actually|however|on (?:reflection|second thought)|correction|I was wrong)\b")


def _bare(sentence: str) -> str:
    return _DRESS.sub("", sentence).strip()


def _unfinished(text: str, end: int, cut: bool) -> bool:
    return cut and end == len(text) and text[-1] not in ".\n"


def is_word_run(gold: str) -> bool:
    return bool(_WORDS.fullmatch(gold)) and all(len(word) > 1 for word in gold.split())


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


class WordRunFinder(ValueFinder):
    def stated(self, text: str, cue: Cue, cut: bool) -> Found | None:
        sentence, end = reply.first_sentence(text, cue.start)
        heads_working = cue.kind != "phrase" and not reply.is_filler(text[end : end + reply.WINDOW])
        if heads_working or not _WORDS.fullmatch(words := _bare(sentence)):
            return super().stated(text, cue, cut)
        return Found(words, "stated", end + 1 if _unfinished(text, end, cut) else end - 1)

    def implied(self, text: str) -> str | None:
        words = _bare((reply.last_sentence(text) or "").rpartition(":")[2]).rstrip(".")
        return words if _WORDS.fullmatch(words) else super().implied(text)
