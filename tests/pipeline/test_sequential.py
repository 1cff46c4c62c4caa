"""`--sequential` against the full run: on the tiny model, and on a stand-in whose rates are known."""

import json
import random
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import graft
from analysis import results
from analysis.sequential import measure
from graft.analyses.contents import Contents
from graft.analyses.fragility.numbers import fragility_of
from graft.analyses.rates.numbers import rate_columns
from graft.backends.local import LocalBackend
from graft.backends.solver import Solver
from graft.commands.run import as_study
from graft.errors import GraftError
from graft.pipeline.dispatch import Dispatcher
from graft.pipeline.estimate import estimate
from graft.pipeline.prepare import prepare
from graft.pipeline.status import status_of
from graft.problems import seeded_order
from graft.records import Chain
from graft.stats.proportions import share_difference
from tests.support.helpers import exported, no_figures, stored, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")
BATCH = 32


class StandIn(Solver):
    """Each chain has 10 tokens, and is right at the rate that its question states."""

    _batch = BATCH

    def __init__(self, job, batches):
        super().__init__(job.rules)
        self.queue, self.batches = [], batches

    def _has_room(self):
        return len(self.queue) < BATCH

    def _request(self, task, arms):
        self.queue += [(task.problem, arm) for arm in arms]

    def _decode(self):
        batch, self.queue, chains = self.queue[:BATCH], self.queue[BATCH:], []
        self.batches.append(len(batch))
        for problem, arm in batch:
            answer = int(random.Random(problem.key + arm.name).random() < float(problem.question.split()[-1]))
            text = f"{arm.name if arm.edit else ''} \\boxed{{{answer}}}"
            chains.append(Chain(problem.key, arm.name, text, (5,) * 10, "eos", 100))
        return list(map(self._grade, chains)), 10 * len(chains)


@pytest.fixture
def batches():
    return []


@pytest.fixture
def simulate(monkeypatch, checkpoint, tmp_path, batches):
    monkeypatch.setattr(Dispatcher, "backend", property(lambda self: StandIn(self.job, batches)))
    monkeypatch.setattr("graft.analyses.publish.write_report", lambda run: None)

    def run(name, rates, **given):
        rows = [
            {"id": f"p{i}", "question": f"Problem {i} has rate {rate}", "answer": 1} for i, rate in enumerate(rates)
        ]
        data = write_jsonl(tmp_path / f"{name}.jsonl", rows)
        settings = {"grafts": "zero,noise", "controls": "resample", "max_new_tokens": 100, "probes": 0} | given
        return graft.run(out=tmp_path / name, model=checkpoint, data=data, progress=False, **settings)

    return run


@pytest.fixture(scope="module")
def pair(study, tmp_path_factory):
    """The tiny model's full run, and its sequential one."""
    folder = tmp_path_factory.mktemp("sequential")
    with no_figures():
        settings = {"depth": 4, "probes": 0, "progress": False}
        full = graft.run(study, out=folder / "full", **settings)
        return full, graft.run(study, out=folder / "sequential", sequential=True, **settings)


def chains(run):
    return {(chain["problem"], chain["arm"]): chain["tokens"] for chain in stored(run.path)}


def assert_same_findings(full, sequential):
    ours, theirs = sequential.summary(), full.summary()
    for key in ("stratum", "stratum_share", "undecided", "verdicts", "recovery", "grafts_vs_resample", "pile"):
        assert ours[key] == theirs[key], key
    assert ours["rarity"]["p"] is not None
    assert ours["rarity"] | {"reached": None} == theirs["rarity"] | {"reached": None}
    verdicts = [[(row["verdict"], row["cause"]) for row in exported(run, "problems")] for run in (full, sequential)]
    assert verdicts[0] == verdicts[1]


def test_the_findings_and_every_chain_equal_the_full_runs(pair):
    full, sequential = pair
    assert chains(sequential).items() < chains(full).items()
    assert_same_findings(full, sequential)
    assert status_of(Contents(sequential.path)).finished
    assert measure(full.path)["chains"]["sequential"] == len(chains(sequential))
    assert "--sequential gives every sample" in (sequential.path / "report.html").read_text()


def test_a_run_without_the_flag_adds_what_is_missing(pair, tmp_path):
    full, sequential = pair
    folder = shutil.copytree(sequential.path, tmp_path / "run")
    assert chains(graft.run(out=folder, sequential=True)) == chains(sequential)
    cost = estimate(prepare(as_study(None, {"out": folder})))
    assert 0 < cost.fewest_chains <= len(chains(full)) - len(chains(sequential)) <= cost.most_chains
    filled = graft.run(out=folder)
    assert len(stored(folder)) == len(chains(full)) and chains(filled) == chains(full)
    assert filled.summary() == full.summary()


def test_a_prompt_is_prefilled_once_for_all_of_its_samples(study, tmp_path, monkeypatch):
    backends = []
    begin = LocalBackend.begin
    monkeypatch.setattr(LocalBackend, "begin", lambda self, *args: (backends.append(self), begin(self, *args)))
    run = graft.run(study, out=tmp_path, sequential=True, grafts="none", controls="resample", probes=0)
    prompts = {row["problem_id"]: len(row["prompt_tokens"]) for row in exported(run)}
    engine = backends[0].engine
    assert engine.computed <= engine.generated + sum(prompts.values())


def test_a_strong_model_draws_under_a_third_of_its_samples_in_full_batches(simulate, batches):
    rates = np.random.default_rng(0).beta(1.7, 0.3, 2000)
    run = Contents(simulate("run", rates, sequential=True, depth=8).path)
    drawn = run.table.present[:, run.table.columns(run.design.samples)]
    assert drawn.mean() <= 1 / 3
    assert np.mean(batches) > 0.95 * BATCH
    assert "incomplete" not in run.verdicts

    found = [rate_columns(run, row) for row in range(len(rates))]
    covered = [row["rate_low"] <= rate <= row["rate_high"] for row, rate in zip(found, rates, strict=True)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)
    assert np.mean([row["rate"] for row in found]) == pytest.approx(rates.mean(), abs=0.02)


def test_what_needs_every_sample_uses_the_tenth_alone(simulate, tmp_path):
    rates = np.random.default_rng(1).beta(0.7, 1.3, 200)
    full = simulate("full", rates, depth=6, grafts="avg-rest,noise")
    sequential = simulate("sequential", rates, depth=6, grafts="avg-rest,noise", sequential=True)
    assert_same_findings(full, sequential)
    assert graft.compare([full, sequential])["pairs"][0]["n"] == 200

    # A full run of the tenth's problems alone is the reference.
    contents = Contents(sequential.path)
    rows = [{"question": p.question, "answer": 1} for p in contents.problems if p.key in contents.tenth]
    data = write_jsonl(tmp_path / "tenth.jsonl", rows)
    alone = graft.run(**{**full.settings, "data": data}, out=tmp_path / "tenth").summary()
    ours = sequential.summary()
    assert ours["tenth"] == 20
    assert ours["pass_at_k"]["measured"] == alone["pass_at_k"]["measured"]
    for key in ("greedy_vs_sample", "agreement", "substitution", "label_free"):
        assert ours[key] == alone[key] is not None, key
    assert ours["rarity"]["reached"] == alone["rarity"]["reached"]
    assert ours["rates"]["observed"] == alone["rates"]["observed"]

    # No rate moves when the deep samples that recovered problems got are made wrong.
    changed = Contents(sequential.path)
    table = contents.table
    chosen = table.conditional & table.present & [arm in table.measures for arm in table.arms]
    changed.table = replace(table, result=np.where(chosen, 0, table.result))
    assert (changed.table.result != table.result).any()
    assert all(rate_columns(changed, row) == rate_columns(contents, row) for row in range(200))

    kept = sequential.export("keep", tmp_path / "kept.jsonl", where="right_samples > 0")
    assert len(kept.read_text().splitlines()) == ours["solved"]
    with pytest.raises(GraftError, match="did not draw"):
        sequential.export("keep", tmp_path / "wrong.jsonl", where="0 < right_samples < 6")

    # A run that has only begun to fill in the rest must not take the problems that missed most for a sample.
    filling = simulate("sequential", rates, budget=100, depth=6, grafts="avg-rest,noise")
    assert filling.summary()["pass_at_k"]["measured"] == ours["pass_at_k"]["measured"]
    assert filling.summary()["stratum_share"] == ours["stratum_share"]
    assert "--sequential" not in status_of(Contents(filling.path)).command


def test_twins_are_compared_with_samples_that_no_outcome_chose(simulate, tmp_path):
    rates = np.random.default_rng(5).beta(1, 1, 150)
    twins = [
        {"twin_of": f"p{i}", "rewrite": "rephrase", "question": f"Twin {i} has rate {rate}", "answer": 1}
        for i, rate in enumerate(rates)
    ]
    settings = {"twins": str(write_jsonl(tmp_path / "twins.jsonl", twins)), "twin_grafts": True, "k": 4}
    twinned = simulate("full", rates, **settings)
    run = simulate("sequential", rates, sequential=True, **settings)
    contents = Contents(run.path)
    tenth = {problem.id for problem in contents.problems if problem.key in contents.tenth}
    assert {row["problem_id"] for row in exported(run, "problems") if row["accuracy"] is not None} == tenth

    def changes(run):
        return [row for row in run.summary()["fragility"]["invariance"] if row["endpoint"] in ("stratum", "recovery")]

    assert changes(run) == changes(twinned)

    # Outside the tenth, a re-roll is the first sample alone.
    misses = fragility_of(contents).misses
    outside = ~contents.fully_sampled
    assert (misses[outside] == ~contents.table.solved(contents.design.samples[:1])[outside]).all()


@pytest.mark.parametrize("more", [{"audit": 5}, {"scope": "all"}])
def test_shards_and_changes_of_limit_and_k_end_at_the_full_runs_verdicts(simulate, more):
    rates = np.random.default_rng(2).beta(0.7, 1.3, 60)
    for change in ({"limit": 40, "k": 2}, {"limit": 20, "k": 2}, {"shard": "0/2"}, {"shard": "1/2"}, {}):
        run = simulate("sequential", rates, **{"sequential": True, "depth": 4, "limit": 60, "k": 4} | more | change)
    full = simulate("full", rates, depth=4, k=4, **more)
    for key in ("verdicts", "stratum_share", "recovery"):
        assert run.summary()[key] == full.summary()[key]
    assert run.summary()["rarity"]["p"] == full.summary()["rarity"]["p"]
    assert status_of(Contents(run.path)).finished


def test_a_budgeted_run_forecasts_what_is_left_and_resumes_as_it_began(simulate, caplog):
    rates = np.random.default_rng(3).beta(0.7, 1.3, 300)
    run = simulate("run", rates, sequential=True, depth=12, budget=12_000)
    status = status_of(Contents(run.path))
    assert status.command.endswith("--sequential") and "--sequential" in caplog.text
    done = len(stored(simulate("run", rates, sequential=True).path))
    assert status.chains.expected == pytest.approx(done - status.chains.done, rel=0.2)


def test_a_study_that_was_cut_short_is_given_by_its_finished_prefix(simulate, tmp_path, monkeypatch):
    rates = np.random.default_rng(4).beta(0.7, 1.3, 120)
    run = simulate("run", rates, sequential=True, depth=4)
    lost = seeded_order(run.problems, 0)[50].key
    for shard in run.path.glob("chains/*.jsonl"):
        shard.write_text("".join(line for line in shard.read_text().splitlines(True) if lost not in line))
    monkeypatch.setattr(results, "encode", lambda figure, kind: b"")
    places = ["--summaries", str(tmp_path), "--figures", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["results.py", f"--run=blind-spot-svamp={run.path}", *places])
    results.main()
    summary = json.loads((tmp_path / "blind-spot-svamp.json").read_text())
    assert (summary["problems"], summary["tenth"], summary["verdicts"]["incomplete"]) == (50, 5, 0)
    assert (tmp_path / "blind-spot-svamp-recovery.png").exists()


@pytest.mark.parametrize(("cases", "overlap"), [(30, 0.1), (200, 0.1), (200, 0.4)])
def test_the_interval_for_a_difference_of_two_shares_covers(cases, overlap):
    rng = np.random.default_rng(0)
    sizes, chances = np.array([overlap, 0.15, 0.15, 0.7 - overlap]), np.array([0.1, 0.5, 0.3, 0.9])
    truth = np.average(chances[:2], weights=sizes[:2]) - np.average(chances[[0, 2]], weights=sizes[[0, 2]])
    covered = []
    for _ in range(600):
        kind = rng.choice(4, cases, p=sizes)
        if found := share_difference(rng.random(cases) < chances[kind], kind < 2, kind % 2 == 0):
            covered.append(found.low <= truth <= found.high)
    assert 0.93 < np.mean(covered) < 0.995
