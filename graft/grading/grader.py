"""Grade a response: extract its answer, then compare, in this process where that is enough."""

import math
import re
from collections.abc import Sequence
from concurrent.futures import Future

from graft.errors import GraftError
from graft.grading.compare.equality import plainly_equal
from graft.grading.find.choices import ChoiceFinder, lone_letter
from graft.grading.find.extract import Finder, extract
from graft.grading.find.selections import SelectionFinder, selection
from graft.grading.find.thinking import opened_by, with_opening
from graft.grading.find.values import ValueFinder
from graft.grading.find.words import VerdictFinder, WordRunFinder, is_word_run
from graft.grading.sandbox.worker import WORKER, then
from graft.records import Grade, Stop

_LISTED = re.compile(r"""\[ ?(?:'([^']*)'|"([^"]*)") ?\]""")
_YES_OR_NO = re.compile(r"(?i)(?:\\text\w{0,2}\{)?(?:yes|no|true|false)\.?\}?")


def _gold_text(gold: str | float) -> str:
    text = str(gold).strip()
    if listed := _LISTED.fullmatch(text):  # a list of one, printed by Python or as JSON
        text = listed[1] or listed[2] or ""
        escaped = "\\" not in text.replace("\\\\", "")
        text = (text.replace("\\\\", "\\") if escaped else text).strip()
    if gold is None or not text or (isinstance(gold, float) and math.isnan(gold)):
        raise GraftError("The gold answer is empty. Give every problem an answer to compare with.")
    return text


def _gold_letter(gold: str, finder: ChoiceFinder) -> str:
    letter = (lone_letter(gold) or "?").upper()
    if letter in finder.letters:
        return letter
    if named := finder.named(gold):
        return named
    raise GraftError(f"The gold {gold!r} names no option. Write a letter from A to {finder.letters[-1]}.")


def _reader(gold: str, options: Sequence[str] | None) -> tuple[Finder, str | None]:
    """The finder for a gold's kind, which never learns its value, and the gold's letters if it is a choice."""
    if options is not None and len(options):
        texts = [str(option) for option in options]
        finder = ChoiceFinder(texts, plainly_equal)
        if (letters := selection(gold)) and letters[-1] in finder.letters and not finder.named(gold):
            return SelectionFinder(texts, plainly_equal), letters
        return finder, _gold_letter(gold, finder)
    if gold[-1].isdigit():
        return ValueFinder(), None
    if (letter := lone_letter(gold)) and letter.isupper():
        return ChoiceFinder((), plainly_equal), letter
    if letters := selection(gold):
        return SelectionFinder((), plainly_equal), letters
    if _YES_OR_NO.fullmatch(gold):
        return VerdictFinder(), None
    return WordRunFinder() if is_word_run(gold) else ValueFinder(), None


def begin(
    response: str, gold: str | float, options: Sequence[str] | None, stop: Stop | None, strict: bool
) -> Grade | Future[Grade]:
    """The grade, or its future if the answer needs algebra."""
    gold = _gold_text(gold)
    finder, letters = _reader(gold, options)
    found = extract(response, finder, stop)
    if not found or not found.answer or (strict and found.source == "last_sentence"):
        return Grade("no_answer")
    answer, source = found.answer, found.source
    # Without options, the gold `AC` may also be a product.
    by_letter = letters and (answer == letters or len(letters) == 1 or (options is not None and len(options)))
    same = answer == letters if by_letter else plainly_equal(answer, gold)
    if same is not None:
        return Grade("correct" if same else "wrong", answer, source)
    return then(WORKER.compare(answer, gold), lambda outcome: Grade(outcome, answer, source))


def grade(
    response: str,
    gold: str | float,
    options: Sequence[str] | None = None,
    *,
    stop: Stop | None = None,
    strict: bool = False,
    prompt: str | None = None,
) -> Grade:
    """Find the answer in `response` and compare it with `gold`, which with `options` is a letter.

    `stop` is "eos" if the response finished, and "length" or "loop" if it was cut off; None judges from the text.
    `strict` accepts only a boxed, stated or JSON answer, never a last sentence.
    `prompt` is the templated prompt, which shows whether the response began inside a think block.
    """
    response = with_opening(response, opened_by(prompt or ""), stop)
    return awaited(begin(response, gold, options, stop, strict))


def awaited(begun: Grade | Future[Grade]) -> Grade:
    return begun if isinstance(begun, Grade) else begun.result()
