"""Each kind of run opens on its own finding, fits a screen, and explains its words."""

import html
import re
import textwrap
from pathlib import Path

import pytest

import graft
from graft.analyses.presenting import print_summary, sections, verdict
from graft.report.terminal import Screen, print_screen
from graft.report.terms import TERMS, Glossary
from graft.report.words import higher_or_lower
from graft.stats.bootstrap import Interval
from tests.support.helpers import write_jsonl
from tests.support.planted import imported, planted_rows, twin_rows

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    planted = planted_rows(40)
    samples = [row for row in planted if row["arm"] in [f"sample:{i}" for i in range(6)]]
    log = [row | {"correct": True} if row["id"] in ("p3", "p4") else row for row in samples]
    log = [row | {"text": f"We go on, {row['arm']}", "stop": "length"} if row["id"] == "p9" else row for row in log]
    steps = [
        {"id": i, "question": f"What is {i} + 0?", "gold": i, "step": step, "responses": [f"#### {i + wrong}", "No."]}
        for i in range(8)
        for step, wrong in enumerate([1, i % 2, 0])
    ]
    return {
        "demo": graft.demo(folder / "demo", report=False),
        "import": imported(folder / "import", log),
        "unfinished": imported(folder / "unfinished", planted[::-1][: -len(planted) // 3]),
        "twins": imported(folder / "twins", twin_rows(12, samples=2)),
        "history": graft.import_run(write_jsonl(folder / "steps.jsonl", steps), folder / "history", steps="all"),
    }


def on_screen(printed):
    return [part for line in printed.splitlines() for part in textwrap.wrap(line, 100) or [""]]


def prose(run):
    """Gives the page's text, less its scripts, commands, settings and problem browser."""
    page = run.report().read_text()
    page = re.sub(r"(?s)<(script|style|code|title|nav)\b.*?</\1>", " ", page)
    page = re.sub(r'(?s)<section id="(?:problems|settings)".*?</section>', " ", page)
    return html.unescape(re.sub(r"<[^>]*>", " ", page))


def test_the_demo_prints_one_screen(cli, runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    result = cli("demo")
    assert len(on_screen(result.stdout + result.stderr)) <= 24
    assert "luck" in result.stdout.splitlines()[0] and "graft export runs/demo" in result.stdout
    assert result.stdout.count("Note:") == len(runs["demo"].typed_summary.warnings)


@pytest.mark.parametrize("kind", ["import", "unfinished", "twins", "history"])
def test_other_runs_leave_room_for_the_pages_path(runs, kind, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    print_summary(runs[kind].typed_summary, "runs/mine")
    assert 3 < len(on_screen(capsys.readouterr().out)) <= 23


@pytest.mark.parametrize("warnings", [0, 2, 15, 40])
def test_warnings_that_do_not_fit_are_counted(warnings, capsys):
    rows = [["Retry", "Right"], ["Grafts", "1"]]
    print_screen(Screen("A verdict.", [], rows, [f"Beware {i}." for i in range(warnings)], [("Go:", "on")]), 23)
    printed = capsys.readouterr().out
    counted = re.search(r"has (\d+) more warning", printed)
    assert printed.count("Beware") + (int(counted[1]) if counted else 0) == warnings
    assert len(on_screen(printed)) <= 23 and printed.endswith("Go: on\n")


@pytest.mark.parametrize(
    ("kind", "says", "first"),
    [
        ("demo", "grafts from luck", ["recovery"]),
        ("import", "1 is cut off", ["causes", "disagreements"]),
        ("history", "zero at first", ["early_zeros", "training"]),
    ],
)
def test_a_run_opens_on_what_its_reader_came_for(runs, kind, says, first):
    summary = runs[kind].typed_summary
    assert says in verdict(summary)
    assert [section.name for section in sections(summary) if section.shown == "first"] == first


@pytest.mark.parametrize("kind", ["import", "history"])
def test_a_log_is_told_nothing_of_grafts(runs, kind):
    assert not re.search(r"(?i)grafts|a graft\b|branching", prose(runs[kind]))


def test_a_history_is_never_advised_to_decode(runs):
    assert not re.search(r"graft (run|probe)|--scope", runs["history"].report().read_text())


def test_the_demos_words_have_one_meaning_and_are_explained_once(runs):
    run = runs["demo"]
    text, page = prose(run), (run.path / "report.html").read_text()
    explained = re.findall(r"<div><dt>(.*?)</dt>", page)
    assert len(explained) == len(set(explained))
    assert {"Graft", "Stratum", "@N", "zero", "gaussian", "bos", "Clean", "CCD", "CRD"} <= set(explained)
    counts = re.findall(r"(\d+)(?: of those)?(?: is| are| were)? recovered", text)
    assert set(counts) == {str(run.summary()["verdicts"]["recovered"])} and not re.search(r"\brecovers?\b", text)
    assert not re.findall(r"\b[a-z]+_[a-z_]+\b", text)


def test_terms_are_found_as_words():
    def names(text):
        return [term.name for term in Glossary().new_in([text])]

    assert names("graft run --twins builtin --to recovered.jsonl gives zero units") == []
    assert names("pass@6") == ["pass@k"]
    assert names("avg-rest*0.5@3.mlp/every#2") == ["@N", "avg-rest", "*S", ".attn, .mlp, .head", "/PLACE", "#N"]


def test_the_manuals_glossary_has_the_reports_terms():
    manual = (Path(__file__).parents[2] / "docs/glossary.md").read_text().replace("`", "").lower()
    assert [term.name for term in TERMS if f"| {term.name} | {term.meaning} |".lower() not in manual] == []


def test_a_difference_is_said_without_a_sign():
    assert higher_or_lower(Interval(-0.062, -0.09, 0.011)) == "6.2 points lower (95% interval 9.0 lower to 1.1 higher)"
