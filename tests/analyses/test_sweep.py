"""Layer sweeps, and vectors from a study file."""

import numpy as np
import pytest

import graft
from graft.analyses.recovery.curves import best
from tests.support.designs import design_of
from tests.support.helpers import assert_refused, exported
from tests.support.planted import table_of

SWEEP = design_of(6, (4, 8, 16, 26))


def stratum(rng, problems, boosted=None):
    rates = {arm.name: 0.03 + 0.2 * (arm.name == boosted) for arm in SWEEP.arms[6:]}
    return table_of({name: rng.random(problems) < rate for name, rate in rates.items()}, SWEEP)


def test_the_best_is_found_and_its_held_out_rate_is_not_flattered():
    rng = np.random.default_rng(0)
    found = best(stratum(rng, 400, "avg@16"), SWEEP)
    assert (found["layer"].choice, found["graft"].choice) == (16, "avg@16")
    luck = [best(stratum(rng, 100), SWEEP)["graft"] for _ in range(200)]
    assert np.mean([b.held_out.rate for b in luck]) == pytest.approx(0.03, abs=0.006)
    assert np.mean([b.chosen_on.rate for b in luck]) > 0.07


def test_a_study_file_brings_its_vector(checkpoint, data, cli, tmp_path, undrawn):
    code = "import graft\n@graft.vector('scaled')\ndef scaled(site, rng):\n    return {} * site.last\n"
    (tmp_path / "mine.py").write_text(code.format(-1))
    (study := tmp_path / "study.toml").write_text(
        f'model = "{checkpoint}"\ndata = "{data}"\nlimit = 3\nk = 1\nlayer = [0, 1]\nmax-new-tokens = 6\n'
        'scope = "all"\nvectors = "mine.py"\ngrafts = ["scaled*0.5", "zero"]\n'
    )
    assert cli("run", study, "--out", tmp_path / "run").exit_code == 0
    rows = exported(tmp_path / "run")
    for layer in (0, 1):
        halfway, zero = (
            [r["tokens"] for r in rows if r["arm"] == f"{name}@{layer}"] for name in ("scaled*0.5", "zero")
        )
        assert halfway == zero and len(zero) == 3
    assert "mine.py" not in (tmp_path / "run/run.json").read_text()
    assert graft.open_run(tmp_path / "run").summary()["recovery"]["layers"][1]["layer"] == 1

    blended = graft.run(study, out=tmp_path / "run", grafts="scaled", strength=0.5)
    assert blended.settings["grafts"] == ["scaled*0.5"] and len(exported(blended)) == len(rows)

    (tmp_path / "mine.py").write_text(code.format(2))
    assert_refused(cli("run", study, "--out", tmp_path / "run"), "scaled@0", "new name")
    (tmp_path / "mine.py").write_text("1 / 0")
    assert_refused(cli("run", study, "--out", tmp_path / "run"), "mine.py", "ZeroDivisionError")
