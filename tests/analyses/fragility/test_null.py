"""Twins against the luck of a re-roll, in simulation."""

from dataclasses import replace

import numpy as np
import pytest

import graft
from graft.analyses.fragility import ccd as fragility
from graft.analyses.fragility import robustness
from graft.analyses.fragility.predictor.evaluate import held_out, learnt
from graft.analyses.fragility.predictor.inputs import Inputs
from graft.analyses.fragility.predictor.linear import Linear
from graft.analyses.fragility.rerolling import centred_ccd, own_misses
from graft.analyses.fragility.selection import withheld
from graft.analyses.fragility.twins import Twins, wording_arms
from graft.records import REWRITES, Problem
from tests.support.designs import design_of
from tests.support.helpers import exported
from tests.support.planted import imported, table_of, twin_rows

DESIGN = design_of(6, (26,))
WORDS = np.array(["lamp", "chair", "river", "apple", "stone", "train", "cloud", "spoon", "tiger", "piano", "bread"])
pytestmark = pytest.mark.usefixtures("undrawn")


def world(rng, n=200, harm=0.0, harsh=0.0):
    """Words reveal hardness and the mix of rewrites. A discount costs twins a share `harm`, and typos `harsh`."""
    level, named, discount = rng.integers(4, size=n), rng.random(n) < 0.5, rng.random(n) < 0.5
    rate = rng.beta(1 + 2 * level, 7 - 2 * level)
    texts = [
        f"{'Ann' if a else 'it'} {' '.join(rng.choice(WORDS, 4))} {'easy ' * b}{'discount' * c} {i}"
        for i, (a, b, c) in enumerate(zip(named, level.tolist(), discount.tolist(), strict=True))
    ]
    parent = np.repeat(np.arange(n), 9)
    rewrite = np.array([REWRITES[i % 4] if named[row] else REWRITES[2 + i % 2] for row in range(n) for i in range(9)])
    chance = (rate * (1 - harm * discount))[parent] * (1 - harsh * (rewrite == "typos"))
    originals = table_of({arm.name: rng.random(n) < rate for arm in (*DESIGN.samples, *wording_arms(DESIGN))})
    twins = Twins(originals, table_of({"greedy": rng.random(9 * n) < chance}), parent, rewrite, by_text=True)
    return twins, texts, (rate * harm * discount)[twins.solvable].mean()


def ranker(twins, texts, seeds=1):
    rows = np.flatnonzero(twins.solvable)
    target = centred_ccd(twins, own_misses(twins, DESIGN))[rows]
    inputs = Inputs.of([Problem("", texts[row], "") for row in rows])
    return learnt(held_out(Linear.fit, inputs, target, range(seeds)), target, 0)


@pytest.mark.parametrize("harm", [0, 0.4])
def test_beyond_reroll_covers_the_effect_of_wording(harm):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        twins, _, truth = world(rng, harm=harm)
        found = fragility.mean_gap(fragility.ccd(twins) - own_misses(twins, DESIGN), 0)
        covered.append(found.low <= truth <= found.high)
    assert 0.92 <= np.mean(covered) <= (1 if harm else 0.98)  # the truth is the sample's own, which errs less
    assert fragility.headline(twins, DESIGN, 0, 0).ccd.low > 0.2


def test_the_ranker_finds_nothing_where_wording_does_nothing():
    runs = 120
    rng = np.random.default_rng(1)
    found = [ranker(*world(rng)[:2]) for _ in range(runs)]
    assert np.mean([one.low <= 0 <= one.high for one in found]) >= 0.95 - 0.45 / runs**0.5


def test_the_ranker_finds_a_planted_effect():
    assert ranker(*world(np.random.default_rng(2), 400, harm=0.6)[:2]).low > 0.3


def test_a_harsh_rewrite_is_no_trait_of_the_problems_that_get_it():
    rng, n = np.random.default_rng(3), 2000
    rewrite = np.where(rng.random((n, 8)) < np.resize([0.1, 0.9], n)[:, None], "typos", "rename").ravel()
    table = table_of({"greedy": rng.random(8 * n) < np.where(rewrite == "typos", 0.3, 0.9)})
    twins = Twins(table_of({"greedy": np.ones(n)}), table, np.repeat(np.arange(n), 8), rewrite)
    plain, centred = (np.diff(ccd.reshape(-1, 2).mean(0))[0] for ccd in (fragility.ccd(twins), centred_ccd(twins)))
    assert plain > 0.4 and abs(centred) < 0.04 and fragility.ceiling(twins, 0) < 0.25


def without(twins, gone):
    return Twins(twins.originals, twins.table.rows(~gone), twins.parent[~gone], twins.rewrite[~gone])


def test_pairs_are_withheld_when_having_twins_depends_on_the_outcome():
    rng = np.random.default_rng(4)
    twins = world(rng, 400)[0]
    unsolved, wrong = ~twins.solvable[twins.parent], twins.table.failed([twins.label])
    some = (rng.random(400) < 0.4)[twins.parent]
    assert withheld(without(twins, unsolved)) == "solvable_only"
    assert withheld(without(twins, unsolved & some)) == withheld(without(twins, wrong & some)) == "uneven"
    twins.table.present[wrong & some], twins.table.result[wrong & some] = False, -1
    assert withheld(replace(twins)) == "unfinished"


def test_twins_that_are_missing_by_chance_withhold_nothing():
    rng = np.random.default_rng(5)
    runs = (without(world(rng, 100)[0], rng.random(900) < 0.2) for _ in range(100))
    assert np.mean([withheld(twins) is not None for twins in runs]) <= 0.07


def test_a_run_leads_with_it_and_says_why_it_withholds(tmp_path):
    rows = twin_rows(120, harm=lambda index, rng: 0)
    run = imported(tmp_path / "whole", rows)
    found, problems = run.summary()["fragility"], exported(run, "problems")
    gaps = [row["ccd"] - (1 - row["right_samples"] / 4) for row in problems if row["solvable"]]
    assert found["beyond_reroll"]["rate"] == pytest.approx(np.mean(gaps)) and found["withheld"] is None
    assert found["within_reroll"] == sum(bool(row["fragile"]) and row["beyond_reroll"] <= 0 for row in problems)
    assert str(run).index("cannot tell the wording from luck") < str(run).index("fragile")
    lost = {row["id"] for row in rows if row["arm"] == "greedy" and "5" not in row["text"] and "twin_of" in row}
    part = imported(tmp_path / "part", [r for r in rows if r["id"] not in lost or int(r["twin_of"][1:]) % 2]).summary()
    assert part["fragility"]["robustness"] is None and any("withheld" in line for line in part["warnings"])
    assert all(row["difference"] is None for row in part["fragility"]["invariance"])


def test_the_original_and_one_of_each_in_the_robustness_tests():
    seen = robustness.Accuracies(
        10,
        np.arange(2),
        np.array([9, 1]),
        np.array([8, 7, 6, 2, 0]),
        np.array([0, 0, 0, 1, 1]),
        np.array([0, 1, 0, 1, 1]),
    )
    assert seen.with_original().variant.tolist() == [9, 8, 7, 6, 1, 2, 0]
    assert seen.one_of_each().variant.tolist() == [8, 7, 2]


def test_a_predictor_transfers_to_a_solver_with_the_same_weakness(tmp_path):
    def solver(name, seed, parity):
        def question(index):
            return f"A {WORDS[index % 11]} has a {'discount' if index % 2 else 'colour'} of {index + 100}."

        rows = twin_rows(60 + seed, seed, 2, lambda index, rng: 0.8 * (index % 2 == parity), question)
        return imported(tmp_path / name, rows, model=name)

    found = graft.predict(solver("a", 0, 1), solver=[solver("same", 9, 1), solver("opposite", 1, 0)], seeds=2)
    same, opposite = found["transfer"]
    assert same["spearman"]["low"] > 0.4 and opposite["spearman"]["high"] < -0.4 and same["model"] == "same"
    own, beyond = found["rankers"][0], found["rankers"][-1]
    assert np.mean(own["by_seed"]) == pytest.approx(own["spearman"]["value"]) and own["sd"] >= 0
    assert beyond["ranker"] == "frail_pi_beyond_reroll" and beyond["spearman"]["low"] > 0
