"""Budgets, forecasts and status: on the tiny model, and on a simulated one whose rates are known."""

import json
import math
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest

import graft
from graft.backends.solver import Solver
from graft.pipeline.dispatch import Dispatcher
from graft.records import Chain
from graft.store.folder import Folder
from tests.support.helpers import exported, flags, stored, write_jsonl
from tests.support.planted import imported

pytestmark = pytest.mark.usefixtures("undrawn")
SKILL = {"branch": 0.12, "sample": 0.04, "graft": 0.015, "greedy": 0.03}


class Simulated(Solver):
    """Each chain has 100 tokens, and is right at its kind's rate, unless its problem is hopeless."""

    _batch = 32

    def __init__(self, job):
        super().__init__(job.rules)
        self.queue, self.seed = [], job.study.seed

    def _has_room(self):
        return len(self.queue) < self._batch

    def _request(self, task, arms):
        self.queue += [(task.problem, arm) for arm in arms]

    def _decode(self):
        batch, self.queue, chains = self.queue[:4], self.queue[4:], []
        for problem, arm in batch:
            chance = 0.8 if "easy" in problem.question else SKILL[arm.kind] * ("cut" not in problem.question)
            answer = int(random.Random(f"{self.seed}{problem.key}{arm.name}").random() < chance)
            chains.append(Chain(problem.key, arm.name, f"{arm.name} \\boxed{{{answer}}}", (5,) * 100, "eos", 100))
        return list(map(self._grade, chains)), 100 * len(chains)


@pytest.fixture
def simulate(monkeypatch, checkpoint):
    monkeypatch.setattr(Dispatcher, "backend", property(lambda self: Simulated(self.job)))
    monkeypatch.setattr("graft.analyses.publish.write_report", lambda run: None)
    return lambda out, **given: graft.run(
        out=out, model=checkpoint, probes=0, progress=False, max_new_tokens=100, **given
    )


def pile(folder, hard=300, cut=60):
    kinds = ["hard"] * hard + ["cut"] * cut
    stops = {"hard": ["stop"] * 6, "cut": ["length"] * 6}
    wrong = [f"Try {n}. \\boxed{{{n + 2}}}" for n in range(6)]
    rows = [
        {"question": f"{kind} {i}", "answer": 1, "responses": wrong, "stop": stops[kind]}
        for i, kind in enumerate(kinds)
    ]
    return imported(folder, rows).path


def recovered(run):
    return run.summary()["verdicts"]["recovered"]


def test_a_quarter_of_the_budget_recovers_far_more_than_a_quarter_and_spares_cut_offs(simulate, tmp_path):
    whole = simulate(pile(tmp_path / "whole"))
    budget = graft.status(whole)["tokens"]["generated"] // 4
    part = simulate(pile(tmp_path / "part"), budget=budget)
    assert 0 <= graft.status(part)["tokens"]["generated"] - budget <= 100 * (Simulated._batch + 4)
    assert recovered(part) > 2 * recovered(whole) / 4
    summary = part.summary()
    assert summary["recovery"]["grafts"]["n"] == summary["recovery"]["resample"]["n"] == summary["rationed"] == 36
    cut = [row["tries"] for row in exported(part, "problems") if row["cause"] == "cut_off"]
    assert set(cut) == {6, 25} and cut.count(25) < 20
    assert exported(done := simulate(part.path)) == exported(whole)
    assert done.summary()["recovery"] == whole.summary()["recovery"] and done.summary()["rationed"] is None


def test_a_fresh_run_gains_too(simulate, tmp_path):
    data = write_jsonl(
        tmp_path / "d.jsonl", [{"question": f"{'easy' * (i % 4 == 0)} {i}", "answer": 1} for i in range(400)]
    )
    whole = simulate(tmp_path / "whole", data=data)
    part = simulate(tmp_path / "part", data=data, budget=graft.status(whole)["tokens"]["generated"] // 4)
    assert recovered(part) > 1.15 * recovered(whole) / 4


def test_the_rates_stay_unbiased(simulate, tmp_path):
    source, rates = pile(tmp_path / "pile", 120, 0), []
    for seed in range(16):
        out = shutil.copytree(source, tmp_path / str(seed))
        recovery = simulate(out, seed=seed, budget=80_000, audit=25 if seed % 2 else None).summary()["recovery"]
        rates += [recovery["resample"][name] for name in ("hits", "n")]
    hits, n = np.reshape(rates, (-1, 2)).sum(0)
    truth = 1 - (1 - SKILL["sample"]) ** 6
    assert abs(hits / n - truth) < 2.5 * math.sqrt(truth * (1 - truth) / n)


def test_an_audit_resumes_to_all_of_an_unbroken_runs_chains_and_its_forecast_is_close(simulate, tmp_path):
    whole = simulate(pile(tmp_path / "whole"), audit=60)
    part = simulate(pile(tmp_path / "part"), audit=60, budget=60 * 19 * 100)
    total, status = graft.status(whole)["tokens"]["generated"], graft.status(part)
    assert status["tokens"]["generated"] + status["tokens"]["expected"] == pytest.approx(total, rel=0.15)
    simulate(part.path, budget=50_000)
    done = simulate(part.path)
    assert {json.dumps(row) for row in exported(whole)} <= {json.dumps(row) for row in exported(done)}
    assert done.summary()["verdicts"] == whole.summary()["verdicts"] and graft.status(done)["finished"]


def test_a_real_engine_stops_within_a_batch_and_resumes_to_the_same_chains(study, finished, cli, tmp_path):
    result = cli("run", *flags(study), "--out", tmp_path, "--budget", 300, "--batch-size", 8)
    assert result.exit_code == 0 and "budget is spent" in result.stderr
    assert 300 <= sum(len(chain["tokens"]) for chain in stored(tmp_path)) <= 300 + 8 * 12
    assert "budget" not in graft.open_run(tmp_path).settings and "To go on" in cli("status", tmp_path).stdout
    before = len(stored(tmp_path))
    assert cli("run", "--out", tmp_path, "--hours", 1e-9).exit_code == 0 and len(stored(tmp_path)) == before
    assert exported(graft.run(out=tmp_path, budget=10**6)) == exported(finished)


def test_status_counts_a_writer_and_loads_no_torch(finished, tmp_path):
    folder = shutil.copytree(finished.path, tmp_path / "run")
    (shard,) = folder.glob("chains/*")
    lines = shard.read_text().splitlines(True)
    shard.write_text("".join(lines[:-1]) + lines[-1][:20])
    code = (
        f"import graft, json, sys; print(json.dumps(graft.status({str(folder)!r}))); assert 'torch' not in sys.modules"
    )
    with Folder(folder).joined():
        status = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert (status["writers"], status["finished"], status["problems"]["left"]) == (1, False, 1)
    assert (status["chains"]["done"], status["chains"]["left"]) == (len(lines) - 1, 1)
