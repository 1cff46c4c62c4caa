"""The page's own typesetting, in a real browser."""

import json
import os
import random
from importlib.resources import files
from pathlib import Path

import pytest

from tests.support.browser import launched

SCRIPTS = ("dom.js", "symbols.js", "latex.js", "maths.js", "text.js", "chains.js")
MARKS = r"\, \\ \ $ $$ \$ \[ \] \( \) { } \boxed{ \begin{array} \end{array} \frac \text{ \left( \over ^ _ & , 1 x"


@pytest.fixture(scope="module")
def page():
    with launched() as browser:
        page = browser.new_page()
        page.add_script_tag(
            content="\n".join((files("graft.report") / "templates" / name).read_text("utf-8") for name in SCRIPTS)
        )
        yield page


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"It costs \$10 or $\$10{,}000$, not $10,\!080$.", "It costs $10 or $10,000, not 10,080."),
        ("Pens cost $3 and pads $4, or $3-$4.", "Pens cost $3 and pads $4, or $3-$4."),
        (r"$\frac12 \le x_1^2 - 30^\circ$", "12≤x12−30°"),
        (r"$\unknown{x} + 1$ and $\frac{1}{$", r"$\unknown{x} + 1$ and $\frac{1}{$"),
        ('[asy]label("$A$");[/asy] $B$', '[asy]label("$A$");[/asy] B'),
        (r"\(\def\a{\a\a}\a\)", r"\(\def\a{\a\a}\a\)"),
    ],
)
def test_a_formula_is_typeset_or_left_as_its_source(page, text, shown):
    assert page.evaluate("text => typeset(text).textContent", text) == shown


def test_an_array_has_its_cells_and_rules(page):
    text = r"\[\begin{array}{r|l} a & b \\ \hline \multicolumn{2}{c}{\text{sum}} \\ \hline \end{array}\]"
    cells = "text => [...typeset(text).querySelectorAll('mtd')].map(cell => [cell.textContent, [...cell.classList]])"
    assert page.evaluate(cells, text) == [
        ["a", ["align-r", "rule-right"]],
        ["b", ["align-l"]],
        ["sum", ["align-c", "rule-above", "rule-below"]],
    ]


@pytest.mark.parametrize(
    ("text", "answer", "marked"),
    [("We get **1,200** pens, not 31,200.", "1200", "1,200"), ("So (1, $\\pi$).", "(1, \\pi)", "(1, $\\pi$)")],
)
def test_an_answer_is_found_among_separators(page, text, answer, marked):
    (mark,) = page.evaluate("chain => answerMarks(chain)", {"text": text, "answer": answer})
    assert text[mark["start"] : mark["end"]] == marked


def test_broken_and_looping_latex_raises_nothing_and_loses_no_word(page):
    rng = random.Random(0)
    units = ["".join(rng.choices(MARKS.split(), k=rng.randint(1, 8))) for _ in range(400)]
    texts = [f"first\n\n${unit * rng.choice([1, 1, 1, 40])}$\n\nlast" for unit in units]
    texts += [f"first {mark * 20_000} last" for mark in ("\\[", "\\boxed{", "$ ", "{")]
    shown = page.evaluate("texts => texts.map(text => typeset(text).textContent)", texts)
    assert all(text.startswith("first") and text.endswith("last") for text in shown)


def test_nearly_every_formula_of_a_real_set_is_typeset(page):
    if not (data := os.environ.get("GRAFT_TEST_DATA")):
        pytest.skip("GRAFT_TEST_DATA is not set")
    rows = map(json.loads, Path(data, "problems/math500.jsonl").read_text("utf-8").splitlines())
    count = """texts => texts.flatMap(text => findFormulas(text)).filter(found => found.latex)
        .map(found => Boolean(formulaNode(found.latex, found.isDisplay)))"""
    typeset = page.evaluate(count, [row["problem"] for row in rows])
    assert len(typeset) > 1_000 and all(typeset)
