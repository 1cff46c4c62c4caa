"""The report in a real browser."""

import shutil
from contextlib import contextmanager

import pytest

from graft.report import browser as browser_data
from graft.runs.compare import compare, write
from tests.planted import imported, planted_rows

sync_api = pytest.importorskip("playwright.sync_api")
HOSTILE = (
    "</script><img src=x onerror='window.ran=1'><!-- <b>bold</b> "
    r"$\text{<img src=x onerror=window.ran=1>} \href{javascript:window.ran=1}{y}$"
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    hostile = {"id": "<i>odd</i>", "question": HOSTILE, "gold": "<u>1</u>", "text": HOSTILE, "subject": "<b>x</b>"}
    rows = [*planted_rows(150), {**hostile, "arm": "sample:0"}]
    run = imported(tmp_path_factory.mktemp("page") / "run", rows, model="<b>model")
    run.report()
    return run


@contextmanager
def opened(chromium, path, width=1280):
    """Fails if the page logs an error or asks for anything but itself."""
    page, faults = chromium.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda r: None if r.url.startswith(("data:", path.as_uri())) else faults.append(r.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not faults


@pytest.fixture
def page(chromium, run):
    with opened(chromium, run.path / "report.html") as page:
        yield page


def test_the_first_screen_has_the_finding_and_its_picture(page, run):
    assert f"Of {run.summary()['stratum']} problems" in page.inner_text("h1")
    for selector in ("#finding", ".lead img"):
        box = page.locator(selector).bounding_box()
        assert box["y"] + box["height"] <= 800
    assert page.eval_on_selector_all("img", "images => images.map(i => i.naturalWidth > 0)") == [True] * 11


def test_filter_and_search(page, run):
    for verdict, count in run.summary()["verdicts"].items():
        page.select_option("#verdict", verdict)
        assert page.inner_text("#count") == f"{count} of 151"
        assert set(page.locator("#list .badge").all_inner_texts()) == {verdict}
    page.select_option("#verdict", "")
    page.click("text=Show more")
    assert page.locator("#list .problem").count() == 151
    page.fill("#search", "P149")
    assert page.inner_text("#count") == "1 of 151" and page.inner_text("#detail h3").startswith("p149")
    page.fill("#search", "no such words")
    assert page.inner_text("#detail") == "No problem matches."


def test_chains_stand_side_by_side_with_marks_and_maths(page):
    first, second = (card.bounding_box() for card in page.locator(".chain").all()[:2])
    assert first["y"] == second["y"] and first["x"] < second["x"]
    assert page.locator(".question mfrac").count() == 1 and "cost $3 and pads $4" in page.inner_text(".question")
    assert page.locator(".chain .answer menclose").count() >= 2 and page.locator(".chain .departs").count() >= 1
    page.click(".arms >> text=greedy")
    assert page.locator(".chain").count() == 2
    page.check("#source")
    assert "\\frac" in page.inner_text(".question")


def test_markup_stays_text(page):
    page.fill("#search", "onerror")
    assert "</script><img src=x" in page.inner_text(".question") and "<b>bold</b>" in page.inner_text(".chain")
    assert page.locator("b, i, u, #problems img, #problems [href]").count() == 0
    assert page.evaluate("window.ran") is None


def test_a_narrow_window(chromium, run, tmp_path):
    write(compare([run.path]), tmp_path / "compare.html")
    for path in (run.path / "report.html", tmp_path / "compare.html"):
        with opened(chromium, path, width=360) as page:
            assert page.evaluate("document.documentElement.scrollWidth") <= 360 and not page.locator("b").count()


@pytest.mark.slow
def test_a_page_over_its_budget_says_what_it_left_out(chromium, tmp_path, monkeypatch):
    monkeypatch.setattr(browser_data, "BUDGET", 50_000)
    with opened(chromium, imported(tmp_path / "run", planted_rows(60)).report()) as page:
        shown = page.locator("#list .problem").count()
        assert 0 < shown < 60 and f"holds {shown} of 60" in page.inner_text("#left-out")
        assert set(page.locator("#list .badge").all_inner_texts()) == {"solved", "unreached", "not reached"}
        assert len(page.text_content("#data").encode()) < 50_100
