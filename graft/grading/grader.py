"""Grade a response: extract its answer, then compare, in this process where that is enough."""

import math
from collections.abc import Sequence
from concurrent.futures import Future

from graft.errors import GraftError
from graft.grading.choices import ChoiceReader, lone_letter
from graft.grading.compare import plainly_equal
from graft.grading.extract import extract
from graft.grading.values import ValueReader
from graft.grading.worker import WORKER
from graft.records import Grade, Outcome, Stop

_VALUES = ValueReader()
_NO_ANSWER = Grade("no_answer")


def _gold_text(gold: str | float) -> str:
    text = str(gold).strip()
    if gold is None or not text or (isinstance(gold, float) and math.isnan(gold)):
        raise GraftError("The gold answer is empty. Give every problem an answer to compare with.")
    return text


def _gold_letter(gold: str, reader: ChoiceReader) -> str:
    letter = (lone_letter(gold) or "?").upper()
    if letter in reader.letters:
        return letter
    if named := reader.named(gold):
        return named
    raise GraftError(f"The gold {gold!r} names no option. Write a letter from A to {reader.letters[-1]}.")


def begin(
    response: str, gold: str | float, options: Sequence[str] | None, stop: Stop | None, strict: bool
) -> Grade | Future[Grade]:
    """The grade, or its future if the answer needs algebra."""
    gold = _gold_text(gold)
    letter, reader = lone_letter(gold), None
    if options is not None and len(options):
        reader = ChoiceReader([str(option) for option in options])
        letter = _gold_letter(gold, reader)
    elif letter and letter.isupper():
        reader = ChoiceReader()
    found = extract(response, reader or _VALUES, stop)
    if not found or not found.answer or (strict and found.source == "last_sentence"):
        return _NO_ANSWER
    answer, source = found.answer, found.source
    same = answer == letter if reader else plainly_equal(answer, gold)
    if same is not None:
        return Grade("correct" if same else "wrong", answer, source)

    graded: Future[Grade] = Future()
    graded.set_running_or_notify_cancel()  # others share the comparison, so it cannot be cancelled

    def finish(compared: Future[Outcome]) -> None:
        graded.set_result(Grade(compared.result(), answer, source))

    WORKER.compare(answer, gold).add_done_callback(finish)
    return graded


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


def submit(
    response: str,
    gold: str | float,
    options: Sequence[str] | None = None,
    *,
    stop: Stop | None = None,
    strict: bool = False,
) -> Future[Grade]:
    """Like `grade`, but never waits. The future is already done unless the answer needs algebra."""
    result = begin(response, gold, options, stop, strict)
    if not isinstance(result, Grade):
        return result
    future: Future[Grade] = Future()
    future.set_result(result)
    return future
