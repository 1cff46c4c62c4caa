"""Grade a response: extract its answer, then compare, in this process where that is enough."""

import math
from collections.abc import Sequence
from concurrent.futures import Future

from graft.errors import GraftError
from graft.grading.compare.equality import plainly_equal
from graft.grading.find.choices import ChoiceFinder, lone_letter
from graft.grading.find.extract import extract
from graft.grading.find.values import ValueFinder
from graft.grading.sandbox.worker import WORKER, then
from graft.records import Grade, Stop


def _gold_text(gold: str | float) -> str:
    text = str(gold).strip()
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


def begin(
    response: str, gold: str | float, options: Sequence[str] | None, stop: Stop | None, strict: bool
) -> Grade | Future[Grade]:
    """The grade, or its future if the answer needs algebra."""
    gold = _gold_text(gold)
    letter, finder = lone_letter(gold), None
    if options is not None and len(options):
        finder = ChoiceFinder([str(option) for option in options], plainly_equal)
        letter = _gold_letter(gold, finder)
    elif letter and letter.isupper():
        finder = ChoiceFinder((), plainly_equal)
    found = extract(response, finder or ValueFinder(), stop)
    if not found or not found.answer or (strict and found.source == "last_sentence"):
        return Grade("no_answer")
    answer, source = found.answer, found.source
    same = answer == letter if finder else plainly_equal(answer, gold)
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
) -> Grade:
    """Find the answer in `response` and compare it with `gold`, which with `options` is a letter.

    `stop` is "eos" if the response finished and "length" if it was cut off; None judges from the text.
    `strict` accepts only a boxed, stated or JSON answer, never a last sentence.
    """
    return awaited(begin(response, gold, options, stop, strict))


def awaited(begun: Grade | Future[Grade]) -> Grade:
    return begun if isinstance(begun, Grade) else begun.result()
