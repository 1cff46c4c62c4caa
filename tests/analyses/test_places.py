from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from graft.analyses.agreement.numbers import agreement
from graft.analyses.places.numbers import interventions
from graft.analyses.recovery.curves import best
from graft.edits import Place
from tests.support.designs import design_of
from tests.support.planted import DESIGN, simulated, table_of

PLACES = tuple(map(Place.parse, ("last", "step:5", "every")))
SWEEP = design_of(6, (4, 8, 12), ("zero", "avg"), component=("block", "mlp"), places=PLACES)


def swept(rng, design=SWEEP, favoured="", problems=400):
    rate = rng.beta(0.5, 1.5, problems)
    lifted = {arm.name: rate + 0.4 * (arm.name == favoured) for arm in design.arms}
    table = table_of({name: rng.random(problems) < chance for name, chance in lifted.items()}, design)
    return table, table.failed(design.samples)


def test_with_no_effect_the_best_of_many_arms_is_no_better_when_held_out():
    rng, covered, claims, flattered = np.random.default_rng(0), [], [], []
    for seed in range(100):
        table, rated = swept(rng)
        chosen = best(table.rows(rated), SWEEP, seed)
        for found in (chosen["graft"], chosen["place"]):
            covered.append(found.held_out.low <= found.resample.high and found.resample.low <= found.held_out.high)
            claims.append(found.p < 0.05)
            flattered.append(found.chosen_on.rate - found.held_out.rate)
    assert np.mean(covered) > 0.95 and np.mean(claims) <= 0.05 and np.mean(flattered) > 0.03


def test_a_planted_place_is_found():
    table, rated = swept(np.random.default_rng(1), favoured="avg@8.mlp/step:5")
    chosen = best(table.rows(rated), SWEEP)
    assert (chosen["graft"].choice, chosen["place"].choice) == ("avg@8.mlp/step:5", "8.mlp/step:5")
    cells = interventions(table, SWEEP, rated).places
    assert [(c.layer, c.component, c.place) for c in cells if c.p_holm < 0.05] == [(8, "mlp", "step:5")]


def test_donors_are_compared_only_where_both_were_applied():
    design = design_of(1, (4,), ("twin", "other"), ())
    table = table_of({"sample:0": [0] * 4, "twin@4": [1, 1, 1, 0], "other@4": [0, 0, 1, 0]}, design)
    table.unapplied[0, table.columns(design.graft_arms[:1])] = True
    (row,) = interventions(table, design, np.ones(4, bool)).donors
    assert (row.twin.hits, row.other.hits, row.twin.n) == (2, 1, 3)


def test_votes_routing_and_error_sets_equal_their_definitions():
    rng = np.random.default_rng(3)
    table = simulated(rng, 120)
    table.answer[:] = np.where(table.result == 1, table.gold[:, None], rng.choice([-1, 900, 901], table.answer.shape))
    column = {arm.name: table.answer[:, i] for i, arm in enumerate(table.arms)}
    samples = [arm.name for arm in DESIGN.samples]

    def voted(names, row, least=1):
        counts = Counter(column[name][row] for name in names if column[name][row] != -1)
        top = [answer for answer, n in counts.items() if n == max(counts.values()) >= least]
        return (row in top) / len(top) if top else least > 1 and column["greedy"][row] == row

    def accuracy(names, least=1):
        return np.mean([voted(names, row, least) for row in range(120)])

    found = agreement(table, DESIGN)
    mixed = np.mean([accuracy([*kept, "greedy", "zero@26", "gaussian@26"]) for kept in combinations(samples, 3)])
    wanted = [accuracy(["greedy"]), accuracy(samples[:4], 4), accuracy(samples[:4], 3), mixed]
    assert found.majority_vote.value == pytest.approx(accuracy(samples))
    assert [policy.accuracy for policy in found.policies] == pytest.approx(wanted)
    zero, gaussian = (set(np.flatnonzero(column[name] != table.gold)) for name in ("zero@26", "gaussian@26"))
    assert found.errors.grafts == pytest.approx(len(zero & gaussian) / len(zero | gaussian))
