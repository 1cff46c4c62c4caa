"""What counts as a miss, and what a report may say of it."""

import numpy as np
import pytest

import graft
from graft.analyses.agreement import voting
from graft.analyses.causes.numbers import causes
from graft.analyses.health.numbers import arm_health, chain_counts
from graft.analyses.overview.numbers import recovered_by
from graft.analyses.presenting import sections, verdict
from graft.analyses.rates.numbers import success_bound
from graft.analyses.tabulating import tabulate
from graft.analyses.verdicts import verdicts
from graft.grading.rules import Rules
from graft.records import Chain, Problem
from graft.store.ledger import Ledger
from tests.support.designs import design_of
from tests.support.helpers import exported
from tests.support.planted import DESIGN, imported, table_of

pytestmark = pytest.mark.usefixtures("undrawn")


def log(folder, *answers, gold="1", **more):
    """An import with one problem for each list of answers."""
    rows = [
        {"question": f"Q{i}", "gold": gold, "responses": [f"Way {n}: $\\boxed{{{a}}}$." for n, a in enumerate(some)]}
        for i, some in enumerate(answers)
    ]
    return imported(folder / "run", [row | more for row in rows])


def reading(run, name):
    return next(section.reading for section in sections(run._contents.summary) if section.name == name)


def test_unfinished_samples_give_whichever_cause_is_commoner():
    ends = [(3, 0), (2, 1), (1, 2), (0, 3), (2, 2), (1, 1)]
    table = table_of({arm.name: [0] * len(ends) for arm in DESIGN.samples})
    table.answer[:, :6] = 10 + np.arange(6)
    for row, (cut_off, loops) in enumerate(ends):
        table.cut_off[row, :cut_off] = table.loop[row, cut_off : cut_off + loops] = True
    found = causes(table, DESIGN, np.zeros(len(ends), bool)).tolist()
    assert found == ["cut_off", "cut_off", "loop", "loop", "loop", "wrong"]
    assert (chain_counts(table).cut_off, chain_counts(table).loop) == (9, 9)


def test_a_loop_and_an_outgrown_turn_are_counted_apart(tmp_path):
    problem, design = Problem("p", "Q", "1"), design_of(1, (), (), (), turns=1)
    ledger = Ledger(tmp_path, [problem], Rules(), 64)
    looping = Chain(problem.key, "sample:0", "So so so", (1, 1, 1), "loop", 64)
    with ledger.writing():
        ledger.add([looping, Chain(problem.key, "turn:1", "", (), "length", 64, applied=False)])
    table = tabulate(ledger, design)
    counts, (sample, turn) = chain_counts(table), arm_health(table, np.ones(1, bool))
    assert (counts.loop, counts.too_long, counts.cut_off, counts.ungraded) == (1, 1, 0, 1)
    assert (sample.loop, turn.too_long, turn.empty, turn.no_answer) == (1, 1, 0, 0)


def test_deep_samples_change_no_verdict_or_cause():
    design = design_of(6, (26,), depth=4)
    table = table_of({arm.name: [arm.name == "sample:13"] for arm in [*design.arms, *design.measures]}, design)
    table.answer[:, :6] = 9
    assert (verdicts(table, design)[0], causes(table, design, np.zeros(1, bool))[0]) == ("unsolved", "suspect_gold")
    assert not any(recovered_by(table, design).values())
    # At the bound, one success or none in 16 has a chance of 5%.
    (bound,) = success_bound(table)
    assert (1 - bound) ** 16 + 16 * bound * (1 - bound) ** 15 == pytest.approx(0.05)


def test_an_import_asks_for_its_samples_alone(tmp_path):
    run = log(tmp_path, [2, 3], [1, 4], [5, 6])
    assert [row["verdict"] for row in exported(run, "problems")] == ["unsolved", "solved", "unsolved"]
    status = graft.status(run)
    assert (status["finished"], status["problems"]["left"], status["command"]) == (True, 0, None)


def test_one_sample_gives_no_rate(tmp_path):
    run = log(tmp_path, *[[1 + i % 2] for i in range(40)])
    assert {(row["rate"], row["rate_high"]) for row in exported(run, "problems")} == {(None, None)}
    assert run.summary()["rates"] is None and not run.summary()["pass_at_k"]["extrapolated"]
    assert '"rate":' not in run.report().read_text()


def test_a_log_with_no_stop_reasons_has_no_count_of_cut_off_chains(tmp_path):
    run = log(tmp_path, [2, 3], [1, 4])
    assert (run.summary()["chains"]["cut_off"], run.summary()["chains"]["unknown_stop"]) == (None, 4)
    assert "cut off" not in reading(run, "health") and "no stop reason for 4" in reading(run, "health")


@pytest.mark.parametrize(
    "forms",
    [
        ("\\ln 4", "2\\ln 2", "\\ln 2 + \\ln 2"),
        ("\\sin(\\pi/6)", "0.5", "\\cos(\\pi/3)"),
        ("(1/2, 3)", "(0.5, 3)", "(.5, 6/2)"),
    ],
)
def test_equal_answers_do_not_split_a_vote(forms, tmp_path):
    run = log(tmp_path, [*forms, 1, 1], [8, *forms, 9])
    assert run.summary()["agreement"]["majority_vote"]["value"] == 0
    assert exported(run, "problems")[1]["majority_answer"] == forms[0]


def test_an_answer_that_occurs_once_is_not_the_commonest(tmp_path):
    run = log(tmp_path, [2, 3, "\\ln 2", "\\ln 3"], [2, 3, 3, 4])
    assert [row["majority_answer"] for row in exported(run, "problems")] == [None, "3"]


def test_votes_ask_the_grader_a_bounded_number_of_times_for_each_answer(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(voting, "graded_equal", lambda *pair: asked.append(pair[0].id))
    run = log(tmp_path, [f"({n}, 0)" for n in range(200)], range(2, 202))
    assert run.summary()["agreement"] and len(set(asked)) == 1 and len(asked) <= 16 * 200


def test_an_import_of_greedy_alone_says_that_it_has_no_stratum(tmp_path):
    rows = [{"question": f"Q{i}", "gold": "1", "arm": "greedy", "text": f"\\boxed{{{i}}}"} for i in range(4)]
    run = imported(tmp_path / "run", rows)
    assert "no pass@k = 0 stratum yet. Greedy solves 1 of 4" in str(run)
    assert "Draw samples" in run.report().read_text() and not run.summary()["warnings"]


@pytest.mark.parametrize(("wrong", "leads"), [(3, True), (2, False)])
def test_disagreement_on_most_grades_leads_the_report(wrong, leads, tmp_path):
    rows = [
        {"question": f"Q{i}", "gold": "1", "response": f"\\boxed{{{1 + (i < wrong)}}}", "correct": True}
        for i in range(4)
    ]
    run = imported(tmp_path / "run", rows)
    assert run.summary()["disputed"] == {"chains": 4, "only_source": wrong, "only_graft": 0}
    for opening in (str(run), verdict(run._contents.summary)):
        assert opening.startswith("graft and the source disagree on most grades: 3 of 4") == leads
