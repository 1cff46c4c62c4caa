"""Histories with planted learning and forgetting, and with problems that never change."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import graft
from graft.analyses.history.numbers import training
from graft.analyses.history.visits import Visits
from graft.stats.changes import discoveries, fall_p_values
from tests.support.helpers import exported, write_jsonl


def visits_at(rates, rng, samples=8):
    """`rates` is [problems, visits]."""
    problems, steps = rates.shape
    row, step = np.divmod(np.arange(rates.size), steps)
    return Visits(problems, row, step, np.full(rates.size, samples), rng.binomial(samples, rates.ravel()))


def test_the_test_of_a_fall_is_fishers_on_every_earlier_block(monkeypatch):
    monkeypatch.setattr("graft.stats.changes._AT_ONCE", 3)
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, 0, 5, 6, 1, 7, 12, 9, 0])
    samples = rng.integers(1, 9, starts[-1])
    hits = rng.binomial(samples, np.linspace(3.9, 0, starts[-1]) % 1)
    for found, first, end in zip(fall_p_values(starts, hits, samples), starts, starts[1:], strict=False):
        cells = [[hits[i : i + 3].sum(), (samples - hits)[i : i + 3].sum()] for i in range(first, end - 2)]
        ps = [stats.fisher_exact([cells[-1], earlier], "less").pvalue for earlier in cells[:-3]]
        assert found == pytest.approx(min(1, min(ps) * len(ps)) if ps else np.nan, nan_ok=True)


def test_discoveries_are_benjamini_and_hochbergs():
    ps = np.random.default_rng(0).random(200) ** 4
    assert discoveries(np.append(ps, np.nan)).tolist() == [*(stats.false_discovery_control(ps) <= 0.05), False]


def test_learning_and_forgetting_are_found_among_problems_that_never_change():
    rng = np.random.default_rng(0)
    rates = np.repeat(rng.beta(0.5, 0.5, (1000, 1)), 30, axis=1)
    rates[:30] = np.linspace(0, 0.9, 30)
    rates[30:60] = np.linspace(0.95, 0, 30)
    rates[60:90] = np.where((np.arange(30) >= 10) & (np.arange(30) < 14), 0.95, 0.03)  # a rise, and then a fall
    visits = visits_at(rates, rng)
    assert visits.improved[:30].mean() > 0.9 and not visits.forgotten[:30].any()
    assert visits.forgotten[30:60].mean() > 0.9 and visits.forgotten[60:90].mean() > 0.9
    assert visits.forgotten[90:].sum() <= 3 and visits.improved[30:].sum() <= 2


def test_a_model_that_never_changes_gets_no_credit_and_no_flags():
    rng = np.random.default_rng(0)
    found = [training(visits_at(np.repeat(rng.beta(0.3, 0.6, (500, 1)), 12, axis=1), rng)) for _ in range(30)]
    assert sum(bool(one.forgotten or one.improved) for one in found) <= 2
    assert sum(not one.frozen.low <= one.solved_at_next_visit.hits <= one.frozen.high for one in found) <= 3
    exact = 500 * (stats.betabinom.pmf(0, 8, 0.3, 0.6) - stats.betabinom.pmf(0, 16, 0.3, 0.6))
    assert np.mean([one.frozen.expected for one in found]) == pytest.approx(exact, rel=0.1)


def test_learning_by_the_next_visit_beats_a_frozen_model():
    rng = np.random.default_rng(0)
    found = training(visits_at((rng.beta(0.3, 0.6, (500, 1)) + np.array([0, 0.03])).clip(0, 1), rng))
    assert found.solved_at_next_visit.hits > found.frozen.high


def test_one_sample_a_visit_foretells_nothing():
    assert training(visits_at(np.full((50, 3), 0.5), np.random.default_rng(0), samples=1)).frozen is None


RIGHT = {
    "learned": [0, 0, 0, 2, 8, 8, 7],
    "forgotten": [0, 8, 8, 8, 0, 0, 0],
    "never": [0] * 7,
    "always": [8] * 7,
    "once": [0],
}


def imported(folder, right):
    rows = [
        {"id": name, "question": f"Is {name} one?", "answer": 1, "step": 10 * visit, "responses": responses}
        for name, counts in right.items()
        for visit, hits in enumerate(counts)
        for responses in [[f"Try {sample}: \\boxed{{{int(sample < hits)}}}" for sample in range(8)]]
    ]
    return graft.import_run(write_jsonl(folder / "log.jsonl", rows), folder / "run", steps="all")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("history"), RIGHT)


def test_every_report_leads_with_the_early_zeros(run, cli, undrawn):
    headline = "Of 3 problems that were zero at first and were visited again, 2 were solved later"
    assert (run.path / "figures/early_zeros.png").stat().st_size
    assert f"<h1>{headline}.</h1>" in (run.path / "report.html").read_text()
    assert str(run).startswith(headline)
    assert "graft run" not in str(run)
    assert "1 was solved, where a frozen model" in str(run)
    assert cli("report", run.path).stdout.startswith(headline)


def test_the_exports_keep_each_step_apart(run, tmp_path):
    names = ("first_solved_step", "last_step", "visits", "improved", "forgotten", "recent_accuracy")
    assert {row["problem_id"]: tuple(row[name] for name in names) for row in exported(run, "problems")} == {
        "learned": (30, 60, 7, True, False, 23 / 24),
        "forgotten": (10, 60, 7, False, True, 0),
        "never": (None, 60, 7, False, False, 0),
        "always": (0, 60, 7, False, False, 1),
        "once": (None, 0, 1, False, False, 0),
    }
    planted = [(name, 10 * visit, 8, hits) for name, counts in RIGHT.items() for visit, hits in enumerate(counts)]
    assert sorted(tuple(row.values()) for row in exported(run, "history")) == sorted(planted)
    chains = run.table("chains").groupby(["problem_id", "step"])["correct"].agg(["count", "sum"])
    assert sorted(chains.reset_index().itertuples(index=False, name=None)) == sorted(planted)
    kept = run.export("keep", tmp_path / "kept.jsonl", where="first_solved_step > first_step and not forgotten")
    assert [json.loads(line)["id"] for line in kept.read_text().splitlines()] == ["learned"]


def test_show_gives_a_problems_history_and_any_steps_chains(run, cli):
    shown = cli("show", run.path, "forgotten").stdout
    assert shown.count("8 of 8") == 3 and "forgotten" in shown.splitlines()[0] and "correct" not in shown
    assert "correct" in cli("show", run.path, "forgotten", "--step", 20).stdout
    assert "no visit at step 25" in cli("show", run.path, "forgotten", "--step", 25).stderr


@pytest.mark.parametrize(
    ("right", "opening"),
    [({"a": [0], "b": [3]}, "1 problem was zero at first, and none"), ({"a": [1, 0]}, "No problem was zero")],
)
def test_a_history_with_no_zero_to_follow_says_so(right, opening, tmp_path, undrawn):
    assert str(imported(tmp_path, right)).startswith(opening)


def test_a_run_that_is_no_history_has_none_to_export(tmp_path):
    run = graft.open_run(Path(__file__).parents[1] / "fixtures/format-2")
    assert run.summary()["history"] is None
    with pytest.raises(graft.GraftError, match="--steps all"):
        run.export("history", tmp_path / "history.csv")
