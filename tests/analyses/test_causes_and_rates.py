import numpy as np
import pytest

from graft.analyses.rarity.numbers import rarity
from graft.analyses.rates.numbers import describe_fit, fit_rates, posterior
from graft.grading import by_value
from tests.support.designs import design_of
from tests.support.helpers import exported
from tests.support.planted import DESIGN, imported, table_of

DEEP = design_of(6, (26,), depth=32)


def test_every_cause_is_found_in_its_order(tmp_path, cli, undrawn):
    def boxed(*answers):
        return [f"Way {n}: \\boxed{{{answer}}}" for n, answer in enumerate(answers)]

    ended, rambling = ["stop"] * 6, [f"Let me think, {'hm ' * n}" for n in range(3)]
    cases = {
        ("unreadable_gold", "2"): ("\\frac{1}{", boxed(*[2] * 6), ["length"] * 6),
        ("unreadable_gold", "3"): ("So \\boxed{\\sqrt{2", boxed(*[3] * 6), ended),
        ("cut_off", "4"): ("9", rambling + boxed(4, 4, 5), ["length"] * 3 + ended[3:]),
        ("no_answer", "4"): ("9", rambling + boxed(4, 4, 5), ended),
        ("suspect_gold", "0.5"): ("9", boxed(0.5, "1/2", "\\dfrac{2}{4}", ".50", "\\frac12", 7), ended),
        ("suspect_gold", "\\sqrt{8}"): (
            "9",
            boxed("\\sqrt{8}", "2\\sqrt2", "2^{3/2}", "\\sqrt 8", "4/\\sqrt{2}", 1),
            ended,
        ),
        ("wrong", "4"): ("9", boxed(1, 4, 4, 4, 4, 2), ended),
        (None, None): ("9", boxed(9, 4, 4, 4, 4, 4), ended),
    }
    rows = [{"question": f"Q{i}", "answer": g, "responses": r, "stop": s} for i, (g, r, s) in enumerate(cases.values())]
    run = imported(tmp_path / "run", rows)
    found = exported(run, "problems")
    assert [(row["cause"], row["majority_answer"]) for row in found] == list(cases)
    assert all(row["rate_low"] < row["rate"] < row["rate_high"] < 1 for row in found)
    assert [row["rate_low"] == 0 for row in found] == [row["right_samples"] == 0 for row in found]
    assert "Raise --max-new-tokens" in cli("report", run.path).stdout


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [("x+1", "1 + x", True), ("\\frac{\\pi}{2}", "0.5\\pi", True), ("2^{3}", "8", True), ("-2^2", "4", False),
     ("(x+1)^2", "x^2+2x+1", True), ("x+1", "y+1", False), ("AB", "BA", False), ("no", "on", False),
     ("1/3", "0.333", False), ("1 \\frac{1}{2}", "1/2", False), ("9^{9^{9^{9}}}", "1/0", False), ("i^2", "-1", True)],
)  # fmt: skip
def test_answers_agree_by_value(a, b, same):
    assert (by_value(a) == by_value(b)) == same


def sampled(rng, rate):
    """Resamples only where all six miss, and those stop at a first success."""
    draws = rng.random((len(rate), 12)) < rate[:, None]
    results = np.where((draws.cumsum(1) - draws > 0) & (np.arange(12) >= 6), -1, draws)
    return table_of({f"sample:{i}": results[:, i] for i in range(12)}), draws[:, :6].mean(1)


@pytest.mark.parametrize(("shape", "problems"), [((0.4, 0.9), 5000), ((2, 5), 5000), ((0.6, 0.6), 150)])
def test_intervals_cover_and_the_rate_beats_counting(shape, problems):
    rng, covered, errors = np.random.default_rng(0), [], []
    for _ in range(max(2, 4500 // problems)):
        table, counted = sampled(rng, rate := rng.beta(*shape, problems))
        found = posterior(table, fit_rates(table))
        covered.append((found.low <= rate) & (rate <= found.high))
        errors.append([np.mean((guess - rate) ** 2) for guess in (found.rate, counted)])
    assert 0.93 <= np.mean(covered) <= 0.97 and np.less(*np.mean(errors, 0))


def test_peaks_that_no_beta_fits_are_fitted():
    rng = np.random.default_rng(0)
    table, _ = sampled(rng, rng.choice([0, 0.5, 1], 3000))
    assert describe_fit(table, DESIGN, fit_rates(table)).misplaced < 0.02


def blind_spot(rng, problems=600, live=1.0, planted=0.0):
    rate = rng.beta(0.4, 2, problems)
    hidden = (rng.random(problems) < planted) & (rate < 0.02)
    chances = {
        arm.name: rate * live + 0.3 * hidden if arm.kind == "graft" else rate for arm in DEEP.arms + DEEP.measures
    }
    table = table_of({name: rng.random(problems) < chance for name, chance in chances.items()}, DEEP)
    return rarity(table.rows(table.failed(DEEP.samples)), DEEP)


@pytest.mark.parametrize(("problems", "live"), [(100, 1), (600, 1), (600, 0.5)])
def test_grafts_that_are_just_more_samples_show_no_blind_spot(problems, live):
    rng = np.random.default_rng(1)
    assert np.mean([blind_spot(rng, problems, live).blind_spot for _ in range(300)]) <= 0.065


def test_a_planted_blind_spot_is_found():
    rng = np.random.default_rng(2)
    assert np.mean([blind_spot(rng, planted=0.2).blind_spot for _ in range(40)]) > 0.9
