"""What a comparison concludes, and the problems that it lists."""

import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import graft
from graft.analyses.comparison import pairs as pairing
from graft.analyses.comparison.words import conclusion
from graft.records import Problem
from graft.store.folder import Folder
from graft.store.header import ModelFacts
from tests.support.planted import DESIGN, imported, table_of

pytestmark = pytest.mark.usefixtures("undrawn")


def solving(folder, solved, problems=range(30), arms=("sample:0", "sample:1"), prefix="p", **settings):
    """Imports a run whose last arm is right on the problems in `solved`."""
    rows = [
        {"id": f"{prefix}{i}", "question": f"Q{i}?", "gold": "7", "arm": arm}
        | {"text": f"\\boxed{{{7 if i in solved and arm == arms[-1] else 1}}}"}
        for i in problems
        for arm in arms
    ]
    return imported(folder, rows, **settings).path


def decoded_by(path, identity, **settings):
    header = Folder(path).read_header()
    study = header.study.replace(**settings)
    Folder(path).write_header(
        replace(header, study=study, unknown=frozenset(), imported=None, model=ModelFacts(identity))
    )


def test_every_form_opens_with_the_conclusion_and_keeps_the_warnings(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base = solving(tmp_path / "a", range(11), model="base", temperature=0.5)
    tuned = solving(tmp_path / "b", range(1, 22), prefix="q", model="tuned", temperature=1.0)
    found = json.loads(cli("compare", base, tuned, "--json", "--to", "c.md").stdout)
    opening = "tuned solves 21 of 30 shared problems in 2 samples and base solves 11; chance does not explain that gap"
    assert next(iter(found.values())).startswith(opening)
    (pair,) = found["pairs"]
    assert pair["differences"] == ["model", "temperature"] and pair["gap"]["value"] == pytest.approx(-1 / 3)
    assert {(p["solved_by"], p["first_id"], p["second_id"]) for p in pair["problems"]} == {
        ("first", "p0", "q0"),
        *(("second", f"p{i}", f"q{i}") for i in range(11, 22)),
    }
    terminal = cli("compare", base, tuned, "--to", "c.tex").stdout
    written = [Path("c.md").read_text(), Path("c.tex").read_text()]
    for text in (terminal, *written):
        assert text.startswith(opening) and "base solves 1 problem that tuned does not: p0." in text
        assert "tuned on a" not in text
    assert all("temperature differs" in text for text in written)


def test_each_pair_has_its_own_problems_and_a_stranger_is_named(tmp_path):
    runs = [
        solving(tmp_path / "a", range(5)),
        solving(tmp_path / "b", range(25)),
        solving(tmp_path / "c", range(2), range(4)),
        solving(tmp_path / "d", (), range(50, 54)),
    ]
    found = graft.compare(runs)
    assert [(p["first"], p["second"], p["n"]) for p in found["pairs"]] == [("a", "b", 30), ("a", "c", 4), ("b", "c", 4)]
    assert found["pairs"][0]["p_holm"] == pytest.approx(3 * 2 * 0.5**20)
    assert found["conclusion"].startswith("1 of the 3 pairs") and "b solves more than a" in found["conclusion"]
    assert any("share no problem" in warning and "a with d" in warning for warning in found["warnings"])
    assert graft.compare([runs[0], runs[3]])["conclusion"].startswith("The runs share no problem")


def test_both_runs_get_the_same_tries(tmp_path):
    few = solving(tmp_path / "few", ())
    many = solving(tmp_path / "many", range(30), arms=("sample:0", "sample:1", "sample:2"))
    assert "solve the same 0 of 30 shared problems in 2 samples" in graft.compare([few, many])["conclusion"]
    greedy = [solving(tmp_path / f"g{n}", range(n), arms=("greedy",)) for n in (3, 20)]
    assert "g20 solves 20 of 30 shared problems with greedy" in graft.compare(greedy)["conclusion"]
    assert "nothing can be concluded" in graft.compare([few, greedy[0]])["conclusion"]


def test_a_seed_is_never_a_finding_but_a_revision_can_be(tmp_path):
    runs = [solving(tmp_path / name, range(n), model="m") for name, n in (("a", 2), ("b", 20))]
    decoded_by(runs[0], "a" * 40, seed=0)
    decoded_by(runs[1], "a" * 40, seed=1)
    found = graft.compare(runs)
    assert "differ only by seed" in found["conclusion"] and not found["pairs"][0]["beyond_chance"]
    decoded_by(runs[1], "b" * 40, seed=0)
    found = graft.compare(runs)
    assert found["pairs"][0]["differences"] == ["revision"] and found["pairs"][0]["beyond_chance"]
    assert f"revision of m differs between the runs: it is {'a' * 12} in a; {'b' * 12} in b." in found["warnings"][0]


class SimulatedRun(SimpleNamespace):
    __hash__ = object.__hash__


@pytest.mark.parametrize(("runs", "gain", "least", "most"), [(2, 0, 0, 0.05), (4, 0, 0, 0.05), (2, 0.15, 0.9, 1)])
def test_runs_that_differ_only_by_luck_give_no_claim(monkeypatch, runs, gain, least, most):
    monkeypatch.setattr(pairing, "differences", lambda *_: [])
    rng, claims = np.random.default_rng(0), []
    problems = [Problem(str(i), str(i), "1") for i in range(120)]
    rows = {problem.id: row for row, problem in enumerate(problems)}
    for _ in range(150):
        rate, names = rng.beta(0.5, 1.5, len(problems)), {}
        for index in range(runs):
            table = table_of({arm.name: rng.random(len(rate)) < rate + gain * index for arm in DESIGN.samples})
            names[SimulatedRun(rows=rows, problems=problems, design=DESIGN, table=table)] = f"seed {index}"
        pairs = pairing.corrected([pairing.pair_of(*two, names, "") for two in combinations(names, 2)])
        claims.append("could explain" not in (said := conclusion(runs, pairs, True)) and "no gap" not in said)
    assert least <= np.mean(claims) <= most


@pytest.mark.parametrize("chances", [(0.1, 0.1), (0.2, 0.02), (0.01, 0)])
def test_the_gaps_interval_covers(chances):
    draws = np.random.default_rng(0).multinomial(60, [*chances, 1 - sum(chances)], 2000)
    gaps = [pairing.paired_gap(wins, losses, 60) for wins, losses, _ in draws]
    assert np.mean([gap.low <= chances[0] - chances[1] <= gap.high for gap in gaps]) > 0.94
