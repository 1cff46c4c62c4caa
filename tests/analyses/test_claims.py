"""What the summary claims, and how it reads."""

import re

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from graft.analyses.breakdowns.figures import by_group
from graft.analyses.breakdowns.numbers import Breakdown
from graft.analyses.fragility import figures as fragility
from graft.analyses.presenting import sections, verdict
from graft.report import style
from tests.support.designs import vector_of
from tests.support.planted import DESIGN, imported, planted_rows

pytestmark = pytest.mark.usefixtures("undrawn")


def stratum(folder, problems, reply):
    rows = [
        {"id": i, "question": f"Q{i}", "gold": "7", "arm": arm.name, "text": reply(i, arm), "stop": "eos"}
        for i in range(problems)
        for arm in DESIGN.arms
    ]
    return imported(folder, rows)


@pytest.mark.parametrize(("answer", "claimed"), [("So \\boxed{7}", True), ("We are left with 7 pens.", False)])
def test_branching_beats_grafts_only_if_it_does_with_stated_answers_too(answer, claimed, tmp_path):
    run = stratum(
        tmp_path / "run", 30, lambda i, arm: answer if arm.name == "branch:2" and i < 12 else f"{arm.name} \\boxed{{1}}"
    )
    summary = run.summary()
    assert summary["grafts_vs_branch"]["p"] < 0.001 and summary["stated_answers"]["branch"]["hits"] == 12 * claimed
    assert ("did worse than branching" in str(run)) == claimed != ("does not hold" in str(run))


@pytest.mark.parametrize(("problems", "right"), [(1, 0), (1, 1), (2, 1), (3, 2)])
def test_counts_agree_with_their_words(problems, right, tmp_path):
    run = stratum(
        tmp_path / "run",
        problems,
        lambda i, arm: f"\\boxed{{{7 if vector_of(arm) == 'zero' and i < right else arm.name}}}",
    )
    summary = run._contents.summary
    said = [verdict(summary), str(run), *summary.warnings]
    said += [text for part in sections(summary) for text in (part.reading, *part.notes)]
    wrong = r"(?<![\d.,@])(?<!of )(?<!= )\b1 (?:\w+ )?(?:problems|chains|tries|are|were|rest|lie)\b"
    wrong += r"|\b[02-9] (?:problem|chain|is|was)\b"
    assert not [found[0] for text in said if (found := re.search(wrong, text))]


def test_a_figure_defers_to_the_users_settings_and_the_report_does_not(tmp_path):
    run = imported(tmp_path / "run", planted_rows(20))
    with matplotlib.style.context(
        ["dark_background", {"font.size": 17, "font.family": "serif", "figure.figsize": (5, 4)}]
    ):
        before, figure = dict(matplotlib.rcParams), run.figure("pass_at_k")
        ours = next(part for part in sections(run._contents.summary) if part.name == "pass_at_k").figure()
        assert dict(matplotlib.rcParams) == before
    label = figure.axes[0].xaxis.label
    assert (label.get_size(), label.get_family(), figure.get_figwidth()) == (17, ["serif"], 5)
    assert figure.axes[0].lines[-1].get_color() == "white" and ours.axes[0].xaxis.label.get_size() == 10


@pytest.mark.parametrize("ends", [(1.2, 27), (0.011, 0.29), (3, 9000), (1e-4, 300)])
def test_a_log_axis_has_labels(ends):
    axes = Figure().subplots()
    axes.set(yscale="log", ylim=ends)
    style.label_log(axes.yaxis, *ends)
    assert sum(ends[0] <= tick <= ends[1] for tick in axes.get_yticks()) >= 3


@pytest.mark.parametrize("twins", [1, 3, 4, 9, 20])
def test_bins_fit_the_number_of_twins(twins):
    assert fragility._steps((np.arange(twins + 1) / twins).round(2), [5] * (twins + 1)) == twins


def test_a_long_name_is_drawn_whole():
    name = "an-organisation-with-a-long-name-7B-Instruct-checkpoint-1200 · gsm8k"
    label = by_group([Breakdown(name, 3, None, {})]).axes[0].get_yticklabels()[0].get_text()
    assert "".join(label.split()) == "".join(name.split()) + "n=3"
