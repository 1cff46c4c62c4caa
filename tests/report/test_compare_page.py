"""The page that compares runs, in a real browser."""

import re

import pytest

import graft
from graft.analyses.comparison import page as comparison_page
from tests.support.browser import launched
from tests.support.planted import imported

MARKUP = "</details><b>bold</b> $\\text{<b>x</b>}$"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared") / "runs"
    made = []
    for name, solved in (("base #1", {0}), ("tuned", set(range(1, 12)))):
        rows = [
            {"id": f"p {i}&", "question": f"Halve $\\frac{{{i}}}{{3}}$. {MARKUP}", "gold": "7", "arm": f"sample:{j}"}
            | {"text": f"{name} says {MARKUP} \\boxed{{{7 if j and i in solved else 1}}}"}
            for i in range(14)
            for j in range(2)
        ]
        made.append(imported(folder / name, rows))
    return made


def test_a_problem_opens_on_both_runs_chains_by_keyboard_on_a_phone(runs, tmp_path):
    found = graft.compare(runs, to=tmp_path / "compare.html")
    with launched() as browser:
        page = browser.new_page(viewport={"width": 360, "height": 800})
        page.goto((tmp_path / "compare.html").as_uri())
        assert page.inner_text("h1") == found["conclusion"] and page.locator(".opened").count() == 12
        page.locator(".opened > summary").first.focus()
        page.keyboard.press("Enter")
        page.wait_for_selector(".opened[open] mfrac")
        shown = page.inner_text(".opened[open]")
        assert "base #1 says </details><b>bold</b>" in shown and "tuned says" in shown and "1 of 2 right" in shown
        assert not page.locator("b").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        edges = page.eval_on_selector_all("td", "cells => cells.map(cell => cell.getBoundingClientRect().right)")
        assert edges and max(edges) <= 360


def test_past_its_size_the_page_links_to_each_runs_own(runs, monkeypatch):
    monkeypatch.setattr(comparison_page, "CHAIN_BYTES", 6_000)
    monkeypatch.setattr(comparison_page, "MOST_LISTED", 10)
    monkeypatch.setattr(comparison_page, "figures", lambda comparison: {})
    graft.compare(runs, to=(to := runs[0].path.parents[1] / "compare.html"))
    text = to.read_text()
    opened = text.count('class="opened"')
    assert 2 <= opened < 10 and f"{opened} of the 12 problems open here" in text and "And 2 more." in text
    links = re.findall(r'href="(runs/[^"]+)"', text)
    assert len(links) == 2 * (10 - opened)
    assert all(re.fullmatch(r"runs/(base%20%231|tuned)/report\.html#problem=p%20\d+%26", link) for link in links)
