"""Grade a response: extract its answer, then compare, in this process where that is enough."""

import math
import re
from collections.abc import Sequence
from concurrent.futures import Future
from functools import lru_cache, partial
from typing import NamedTuple

from graft.errors import GraftError
from graft.grading.compare.equality import plainly_equal
from graft.grading.find.choices import ChoiceFinder, lone_letter
from graft.grading.find.echoes import written_alike
from graft.grading.find.extract import Finder, Found, extract
from graft.grading.find.kinds import finder_for
from graft.grading.find.question import Question
from graft.grading.find.selections import SelectionFinder, selection
from graft.grading.find.thinking import opened_by, with_opening
from graft.grading.notation.latex import LONGEST
from graft.grading.notation.layout import without_layout
from graft.grading.notation.magnitude import by_value
from graft.grading.sandbox.worker import WORKER, then
from graft.records import Grade, Stop

_LISTED = re.compile(r"""\[ ?(?:'([^']*)'|"([^"]*)") ?\]""")
_EMPTY = "The gold answer is empty. Give every problem an answer to compare with."


class _Reader(NamedTuple):
    """How the responses to one problem are read."""

    gold: str
    question: Question
    finder: Finder
    letters: str | None = None  # the gold's, if it is a choice
    by_letter: bool = False  # whether the answer must be just those letters
    printed: ChoiceFinder | None = None  # where the gold is the text of an option that the question prints


def _gold_text(gold: str) -> str:
    text = gold.strip()
    if listed := _LISTED.fullmatch(text):  # a list of one, printed by Python or as JSON
        text = listed[1] or listed[2] or ""
        escaped = "\\" not in text.replace("\\\\", "")
        text = (text.replace("\\\\", "\\") if escaped else text).strip()
    if not text:
        raise GraftError(_EMPTY)
    return (len(text) <= LONGEST and without_layout(text)) or text


def _is_undone(question: Question, answer: str, gold: str) -> bool:
    """Whether an answer echoes the question's calculation, where the gold shows that there was work to do."""
    return question.is_echo(answer) and not written_alike(answer, gold)


def _is_option(question: Question, answer: str, option: str) -> bool:
    """Whether a value is that of an option. Their numbers stand in for algebra, which would have to be waited for."""
    same = plainly_equal(answer, option)
    if same is None:
        same = by_value(answer) == by_value(option)
    return same and not _is_undone(question, answer, option)


def _among_options(gold: str, options: Sequence[str], question: Question) -> _Reader | None:
    """The reader for a gold that is the letter of one of these options, or the letters of several."""
    finder = ChoiceFinder(options, partial(_is_option, question))
    letter = (lone_letter(gold) or "?").upper()
    if letter in finder.letters:
        return _Reader(gold, question, finder, letter, by_letter=True)
    letters = selection(gold)
    if not letters or max(letters) not in finder.letters or finder.named(gold):
        return None
    ordered = list(letters) != sorted(letters) or (len(letters) == len(options) and question.asks_for_order)
    return _Reader(
        gold, question, SelectionFinder(options, partial(_is_option, question), ordered), letters, by_letter=True
    )


@lru_cache(maxsize=8192)
def _reader(written: str, options: tuple[str, ...], asked: str) -> _Reader:
    gold, question = _gold_text(written), Question(asked)
    choices = options or question.options
    if choices and (reader := _among_options(gold, choices, question)):
        return reader
    if choices:
        finder = ChoiceFinder(choices, partial(_is_option, question))
        letter = finder.named(gold) or finder.labelled(gold)
        if letter and (options or finder.labelled(gold)):
            return _Reader(gold, question, finder, letter, by_letter=True)
        if letter:
            return _Reader(gold, question, finder_for(gold, question), printed=finder)
        if options:
            raise GraftError(f"The gold {gold!r} names no option. Write a letter from A to {finder.letters[-1]}.")
    if (letter := lone_letter(gold)) and letter.isupper():
        return _Reader(gold, question, ChoiceFinder((), plainly_equal), letter, by_letter=True)
    # With no order asked for, letters out of order spell a word. Those in order may also be a product.
    if (letters := selection(gold)) and (question.asks_for_order or list(letters) == sorted(letters)):
        return _Reader(gold, question, SelectionFinder((), plainly_equal, question.asks_for_order), letters)
    return _Reader(gold, question, finder_for(gold, question))


def _found(response: str, reader: _Reader, stop: Stop | None) -> Found | None:
    if reader.printed and (chosen := extract(response, reader.printed, stop)) and chosen.answer:
        texts = dict(zip(reader.printed.letters, reader.printed.options, strict=True))
        return chosen._replace(answer=" or ".join(texts[letter] for letter in chosen.answer.split(", ")))
    return extract(response, reader.finder, stop)


def _begin(response: str, reader: _Reader, stop: Stop | None, strict: bool) -> Grade | Future[Grade]:
    found = _found(response, reader, stop)
    if not found or not found.answer or (strict and found.source == "last_sentence"):
        return Grade("no_answer")
    answer, source, gold = found.answer, found.source, reader.gold
    if answer == (reader.letters or gold):
        return Grade("correct", answer, source)
    if reader.by_letter:
        return Grade("wrong", answer, source)
    if _is_undone(reader.question, answer, gold):
        return Grade("no_answer")
    ordered = not gold.isdigit() and reader.question.asks_for_order
    same = plainly_equal(answer, gold, ordered)
    if same is not None:
        return Grade("correct" if same else "wrong", answer, source)
    return then(WORKER.compare(answer, gold, ordered), lambda outcome: Grade(outcome, answer, source))


def _best(grades: Sequence[Grade]) -> Grade:
    """A right grade if there is one. An unknown one might have been right, so it comes before a wrong one."""
    return min(grades, key=lambda grade: (not grade.correct, grade.correct is False, grade.answer is None))


def _best_of(begun: list[Grade | Future[Grade]]) -> Grade | Future[Grade]:
    known = [grade for grade in begun if isinstance(grade, Grade)]
    waiting = [grade for grade in begun if not isinstance(grade, Grade)]
    if not waiting or any(grade.correct for grade in known):
        return _best(known)
    best: Future[Grade] = Future()
    best.set_running_or_notify_cancel()

    def wait_for_next(_: object = None) -> None:
        if waiting:
            waiting.pop().add_done_callback(wait_for_next)
        else:
            best.set_result(_best([awaited(grade) for grade in begun]))

    wait_for_next()
    return best


def begin(
    response: str,
    golds: Sequence[str],
    options: Sequence[str] | None,
    stop: Stop | None,
    strict: bool,
    question: str = "",
) -> Grade | Future[Grade]:
    """The grade against the accepted forms of the answer, or its future if that needs algebra."""
    texts = () if options is None else tuple(map(str, options))
    begun = [_begin(response, _reader(gold, texts, question), stop, strict) for gold in golds]
    return begun[0] if len(begun) == 1 else _best_of(begun)


def grade(
    response: str,
    gold: str | float | Sequence[str | float],
    options: Sequence[str] | None = None,
    *,
    question: str | None = None,
    stop: Stop | None = None,
    strict: bool = False,
    prompt: str | None = None,
) -> Grade:
    """Find the answer in `response` and compare it with `gold`, which with `options` is a letter.

    A list as `gold` holds accepted forms, any of which is right.
    `question` shows an echo of its calculation, options that only it prints, and whether order counts.
    `stop` is "eos" if the response finished, and "length" or "loop" if it was cut off; None judges from the text.
    `strict` accepts only a boxed, stated or JSON answer, never a last sentence.
    `prompt` is the templated prompt, which shows whether the response began inside a think block.
    """
    golds = gold if isinstance(gold, list | tuple) else [gold]
    if not golds or any(form is None or (isinstance(form, float) and math.isnan(form)) for form in golds):
        raise GraftError(_EMPTY)
    response = with_opening(response, opened_by(prompt or ""), stop)
    return awaited(begin(response, [str(form) for form in golds], options, stop, strict, question or ""))


def awaited(begun: Grade | Future[Grade]) -> Grade:
    return begun if isinstance(begun, Grade) else begun.result()
