"""One problem's chains, side by side in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup, escape

from graft.messages import with_options
from graft.records import Chain, Grade, Problem
from graft.report.answers import answer_span
from graft.report.chains import departure
from graft.report.page import render
from graft.util.text import printable

GradedChain = tuple[Chain, Grade | None]
_OUTCOMES = {True: "right", False: "wrong", None: "unknown"}
_STOPS = {"length": "It was cut off.", "loop": "It was ended in a loop."}


@dataclass(frozen=True, repr=False)
class ChainView:
    """It displays as HTML in marimo and Jupyter, with each chain whole under its answer."""

    problem: Problem
    verdict: str
    opened: Sequence[GradedChain]
    own: Sequence[GradedChain]  # the user's replies, which may be another model's, and so are not compared with greedy
    folded: Sequence[GradedChain]  # these show their answers, and open on a click
    greedy: Chain | None

    def __repr__(self) -> str:
        chains = (*self.opened, *self.own, *self.folded)
        lines = [f"Problem {self.problem.id}: {self.verdict}"]
        lines += [f"{chain.arm}: {_outcome(grade)}. {_ending(chain, grade)}" for chain, grade in chains]
        return printable("\n".join(lines))

    def _repr_html_(self) -> str:
        opened = [_card(chain, grade, self.greedy) for chain, grade in self.opened]
        opened += [_card(chain, grade, None) for chain, grade in self.own]
        folded = [_card(chain, grade, self.greedy) for chain, grade in self.folded]
        return render(
            "chain_view.html",
            title=_as_html(f"Problem {self.problem.id}: {self.verdict}"),
            question=_as_html(with_options(self.problem)),
            gold=_as_html(" or ".join([self.problem.gold, *(self.problem.other_golds or ())])),
            opened=opened,
            folded=folded,
            any_shared=any(piece.shared for card in opened + folded for piece in card.pieces),
        )


class _Piece(NamedTuple):
    text: Markup
    shared: bool  # with greedy's chain
    answer: bool


class _Card(NamedTuple):
    arm: Markup
    outcome: str
    ending: Markup
    pieces: list[_Piece]


def _card(chain: Chain, grade: Grade | None, greedy: Chain | None) -> _Card:
    shared = departure(chain.text, greedy.text) if greedy and chain.arm != greedy.arm else 0
    span = answer_span(chain.text, grade.answer, grade.source == "box") if grade else None
    answer_start, answer_end = span or (0, 0)
    cuts = sorted({0, shared, answer_start, answer_end, len(chain.text)})
    pieces = [
        _Piece(_as_html(chain.text[start:end]), shared=end <= shared, answer=answer_start <= start < answer_end)
        for start, end in pairwise(cuts)
    ]
    ending = _as_html(_ending(chain, grade))
    return _Card(_as_html(chain.arm), _outcome(grade), ending, pieces)


def _outcome(grade: Grade | None) -> str:
    return _OUTCOMES[grade.correct if grade else None]


def _ending(chain: Chain, grade: Grade | None) -> str:
    """Says what a chain answered, and whether it was stopped."""
    if grade is None or grade.correct is None:
        said = "It has no grade."
    elif grade.answer:
        said = f"It answers {grade.answer}."
    elif grade.outcome == "no_answer":
        said = "It gives no answer."
    else:  # a checker, or a log's own reward, need not say what it read
        said = ""
    return f"{said} {_STOPS.get(chain.stop or '', '')}".strip()


def _as_html(text: str) -> Markup:
    """Escapes line breaks too, since marimo joins and strips the lines of HTML that is put into other HTML."""
    return escape(printable(text)).replace("\n", Markup("&#10;"))
