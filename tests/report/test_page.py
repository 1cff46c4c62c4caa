"""The report in a real browser."""

import re
from contextlib import contextmanager
from urllib.parse import quote

import pytest

import graft
from tests.support.browser import launched
from tests.support.planted import imported, planted_rows

MATHS = (
    r"Up $ x + 1 $ by $50% + y$, for $ 3 and $ 4. \[\begin{aligned} a &= 1 \\ bcd &= 2 \end{aligned}\] "
    + "$$"
    + " + ".join(map(str, range(80)))
    + "$$"
)
HOSTILE = (
    "</script><img src=x onerror='window.ran=1'><!-- <b>bold</b> "
    r"$\text{<img src=x onerror=window.ran=1>} \href{javascript:window.ran=1}{y}$"
)


@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    hostile = {"id": "<i>odd</i>", "question": HOSTILE, "gold": "<u>1</u>", "text": HOSTILE, "subject": "<b>x</b>"}
    rows = [*planted_rows(147), {**hostile, "arm": "sample:0"}]
    for name, question, misses in (("4", MATHS, 0), ("lucky", "Two?", 5), ("frail", "Three?", 1)):
        own = {"id": name, "question": question, "gold": "2", "subject": "Algebra", "level": 1}
        answers = {"greedy": 2, **{f"sample:{i}": 2 + (i < misses) for i in range(6)}}
        rows += [
            {**own, "arm": arm, "text": f"\\boxed{{{answer}}}", "correct": name != "4" and answer == 2}
            for arm, answer in answers.items()
        ]
        twin = {"twin_of": name, "rewrite": "rename", "gold": "2", "arm": "greedy"}
        rows += [
            {**twin, "id": f"{name}~{i}", "question": f"{name} {i}?", "text": f"Twin {i}: \\boxed{{{2 + i}}}"}
            for i in range(2 * bool(misses))
        ]
    baseline = {"twin_of": "frail", "rewrite": "neutral", "gold": "2", "arm": "greedy", "text": "\\boxed{9}"}
    rows.append({**baseline, "id": "frail~n", "question": "Three ?"})
    run = imported(tmp_path_factory.mktemp("page") / "run", rows, model="<b>model")
    run.report()
    return run


@contextmanager
def opened(chromium, path, width=1280, **options):
    """Fails if the page logs an error or asks for anything but itself."""
    page, faults = chromium.new_page(viewport={"width": width, "height": 800}, **options), []
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda r: None if r.url.startswith(("data:", path.as_uri())) else faults.append(r.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not faults


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def page(chromium, run, request):
    with opened(chromium, run.path / "report.html", request.param) as page:
        yield page


def test_the_first_screen_says_what_a_graft_is_what_was_found_and_what_to_do(page, run):
    assert f"Of {run.summary()['stratum']} problems" in page.inner_text("h1")
    for selector in ("#about", "#finding", "#next", *[".lead img"] * (page.viewport_size["width"] > 800)):
        box = page.locator(selector).bounding_box()
        assert box["y"] + box["height"] <= 800
    assert set(page.eval_on_selector_all("img", "images => images.map(i => i.naturalWidth > 0)")) == {True}
    assert "live arms greedy, zero@26" in page.inner_text("#recovery") and "reached" not in page.inner_text("header")


def test_filter_and_search(page, run):
    for verdict, count in run.summary()["verdicts"].items():
        page.select_option("#verdict", verdict)
        assert page.inner_text("#count") == f"{count} of 151"
        assert set(page.locator("#list .badge").all_inner_texts()) == {verdict}
    page.select_option("#verdict", "")
    page.fill("#search", "P146")
    assert page.inner_text("#count") == "1 of 151" and page.inner_text("#detail h3").startswith("p146")
    page.fill("#search", "p146 PADS halve pens")
    assert ids(page) == ["p146"] and page.locator(".question mark").all_inner_texts() == ["pens", "pads"]
    assert page.locator(".chain mark").first.inner_text() == "halve"
    page.uncheck("#in-chains")
    assert page.inner_text("#detail") == "No problem matches."
    page.fill("#search", '"pads pens"')
    assert page.inner_text("#count") == "0 of 151"


def test_chains_stand_side_by_side_with_marks_and_maths(page):
    first, second = (card.bounding_box() for card in page.locator(".chain").all()[:2])
    assert (first["y"] == second["y"]) == (first["x"] < second["x"]) == (page.viewport_size["width"] > 800)
    assert page.locator(".question mfrac").count() == 1 and "cost $3 and pads $4" in page.inner_text(".question")
    assert page.locator(".chain .answer .boxed").count() >= 2 and page.locator(".chain .departs").count() >= 1
    page.click(".arms >> text=greedy")
    assert page.locator(".chain").count() == 2
    page.check("#latex")
    assert "\\frac" in page.inner_text(".question")


def test_markup_stays_text(page):
    page.fill("#search", "onerror")
    assert "</script><img src=x" in page.inner_text(".question") and "<b>bold</b>" in page.inner_text(".chain")
    assert page.locator("b, i, u, #problems img, #problems [href]").count() == 0
    assert page.evaluate("window.ran") is None


def ids(page):
    return page.locator("#list .id").all_inner_texts()


def state(page):
    return [page.input_value("#search"), page.input_value("#verdict"), page.inner_text("#detail"), ids(page)]


def is_in_view(page, selector):
    return 0 <= page.locator(selector).last.bounding_box()["y"] < 780


def test_the_url_keeps_the_state_through_a_reload_and_the_back_button(page):
    states = [state(page)]
    for act in (
        lambda: page.type("#search", "p2"),
        lambda: page.fill("#search", "p1"),
        lambda: page.select_option("#verdict", "solved"),
        lambda: page.locator("#list .problem").nth(2).click(),
        lambda: page.click(".arms >> text=greedy"),
        lambda: page.fill("#search", "frail"),
        lambda: page.click(".twin summary"),
    ):
        act()
        states.append(state(page))
    page.reload()
    for before in reversed(states):
        assert state(page) == before
        if before is not states[0]:
            page.go_back()


def test_a_link_opens_its_problem_in_view_or_says_that_there_is_none(page, run):
    address = (run.path / "report.html").as_uri()
    page.goto(f"{address}#problem={quote('<i>odd</i>', safe='')}")
    assert page.inner_text("#detail h3").startswith("<i>odd</i>") and is_in_view(page, "#detail h3")
    page.goto(f"{address}#problem=frail~1")
    assert "Twin 1" in page.inner_text(".twin[open]") and is_in_view(page, ".twin[open]")
    page.goto(f"{address}#problem=p999")
    assert page.inner_text("#detail") == "This run has no problem with the id “p999”."


def test_what_is_opened_comes_into_view_and_a_filter_keeps_it(page, run):
    page.goto((run.path / "report.html").as_uri() + "#problem=frail")
    for button in page.locator(".arms [aria-pressed=false]").all()[:2]:
        button.click()
        assert is_in_view(page, ".chain")
    page.select_option("#verdict", "solved")
    assert page.inner_text("#detail h3").startswith("frail") and page.locator(".chain").count() == 5


def test_an_id_finds_its_problem_first(page):
    page.fill("#search", "4")
    assert ids(page)[0] == "4" and len(ids(page)) > 1 and page.inner_text("#detail h3").startswith("4")
    page.fill("#search", "frail~1")
    assert ids(page) == ["frail"] and "Twin 1" in page.inner_text(".twin[open] .chain")


def test_all_that_is_known_is_shown_and_can_be_filtered_on(page, run):
    table, chains = run.table("problems"), run.table("chains")
    by_zero = chains[(chains.arm == "zero@26") & chains.correct].problem_id
    recovered = table[table.verdict == "recovered"].problem_id
    for name, value, expected, said in (
        ("cause", "wrong", table[table.cause == "wrong"].problem_id, "Cause: The samples are simply wrong"),
        ("rate", "high", table[table.rate > 0.8].problem_id, "Success rate: about"),
        ("arm", "zero@26", set(by_zero) & set(recovered), "zero@26 ✓"),
        ("twins", "luck", ["lucky"], "no more so than its own samples"),
        ("twins", "beyond", ["frail"], "fails on 1 of 2 counted twins"),
        ("twins", "beyond", ["frail"], "neutral: wrong (a baseline, so it is not counted)"),
        ("grades", "differ", ["4"], "the source calls it wrong"),
    ):
        page.select_option(f"#{name}", value)
        assert page.inner_text("#count") == f"{len(expected)} of 151" and set(ids(page)) <= set(expected)
        assert said in page.inner_text("#detail")
        page.select_option(f"#{name}", "")


def test_maths_stays_inside_its_column(page):
    page.fill("#search", "4")
    shown = ["".join(text.split()) for text in page.locator(".question .formula").all_text_contents()]
    assert shown[:3] == ["x+1", "50%+y", "a=1bcd=2"] and "for $ 3 and $ 4." in page.inner_text(".question")
    assert page.eval_on_selector_all(".question, .display", "all => all.every(f => f.scrollWidth <= f.clientWidth + 2)")


def test_every_figure_can_be_saved(page):
    assert page.locator(".save a[href^='data:']").count() == 2 * page.locator("img").count()
    for kind, magic in (("PNG", b"\x89PNG"), ("PDF", b"%PDF")):
        with page.expect_download() as saved:
            page.click(f"#recovery .save >> text={kind}")
        assert saved.value.suggested_filename == f"recovery.{kind.lower()}"
        assert saved.value.path().read_bytes().startswith(magic)


def test_the_keyboard_reaches_and_reads_the_problems(page):
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "search"
    for key in ["Tab"] * 9 + ["ArrowDown", "Tab", "ArrowRight"]:
        page.keyboard.press(key)
    assert page.inner_text("#detail h3").startswith(ids(page)[1])
    assert page.evaluate("document.activeElement.textContent") == "sample:1"


def test_dark_mode_keeps_its_contrast(page):
    page.emulate_media(color_scheme="dark")
    for selector, part, least, most in (
        ("body", "backgroundColor", 0, 50),
        (".cautions", "backgroundColor", 0, 60),
        ("h1", "color", 200, 255),
        (".shared", "color", 150, 255),
    ):
        colour = page.eval_on_selector(selector, f"node => getComputedStyle(node).{part}")
        assert all(least <= int(value) <= most for value in colour[4:-1].split(","))


def test_a_narrow_window_and_the_comparison(chromium, run, tmp_path):
    name = "a-model-with-a-very-long-name-that-differs-only-at-its-end-v2"
    other = imported(tmp_path / "other", planted_rows(20), model=name, temperature=0.5)
    hotter = imported(tmp_path / "hotter", planted_rows(5), temperature=0.9)
    graft.compare([run, other, hotter], to=tmp_path / "compare.html")
    with opened(chromium, tmp_path / "compare.html") as page:
        warnings = page.inner_text(".cautions")
        assert (
            name in page.inner_text("main")
            and "0.5 in" in warnings
            and not re.search(r"None|[\[{']", warnings.replace("s' ", ""))
        )
        assert page.locator(".save a[href^='data:']").count() == 2 * page.locator("img").count()
    for path in (run.path / "report.html", tmp_path / "compare.html"):
        with opened(chromium, path, width=360) as page:
            assert page.evaluate("document.documentElement.scrollWidth") <= 360 and not page.locator("b").count()
