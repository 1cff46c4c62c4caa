"""Finding an answer in its chain, also in the text of a model that loops."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

from graft.report.answers import answer_span

MARKS = r"\, \\ \ $ $$ \$ \[ \] \( { } \boxed{ \begin{a} \end{a} \frac \Declare ^ _ , * 1 1. x"
UNITS = [*MARKS.split(), " ", "\n"]
WRAPPERS = ("%s", "The answer is %s", "$%s$", "\\[%s\\]", "\\boxed{%s}")


def mark_up_loops():
    rng = random.Random(0)
    for unit in [*UNITS, *("".join(rng.choices(UNITS, k=rng.randint(2, 3))) for _ in range(40))]:
        for repeats in (30, 300):
            text = rng.choice(WRAPPERS) % (unit * repeats)
            span = answer_span(text, unit * 30 + rng.choice(["", "y"]), boxed=False)
            assert span is None or 0 <= span[0] < span[1] <= len(text)


def test_repeated_units():
    """In a process that can be killed. A pattern that backtracks would take years."""
    code = f"import runpy; runpy.run_path({__file__!r})['mark_up_loops']()"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize(
    ("text", "answer", "marked"),
    [
        ("From 1000 to **1,000**.", "1000", "1,000"),
        ("It is $\\frac{1}{2}$.", "\\frac{1}{2}", "\\frac{1}{2}"),
        ("So (1, $\\pi$).", "(1, \\pi)", "(1, $\\pi$)"),
        ("The answer is " + "\\," * 30, "\\," * 30, "\\," * 30),
    ],
)
def test_an_answer_is_found_among_separators(text, answer, marked):
    assert text[slice(*answer_span(text, answer, boxed=False))] == marked


def test_a_longer_number_that_ends_alike_is_not_the_answer():
    assert answer_span("We get 1,200 pens, not 31,200.", "1200", boxed=False) == (7, 12)
