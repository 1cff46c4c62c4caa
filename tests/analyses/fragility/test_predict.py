"""Frail-π on planted text."""

import json
import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import graft
from graft.analyses.fragility.predictor.evaluate import evaluate, held_out, recall
from graft.analyses.fragility.predictor.inputs import Inputs
from graft.analyses.fragility.predictor.linear import Linear
from graft.analyses.fragility.predictor.saved import Options
from graft.arms.greedy import GREEDY
from graft.edits import DEFAULT_GRAFTS
from graft.pipeline.open_job import reopened
from graft.pipeline.prompt_features import probing
from graft.records import Problem
from graft.stats.correlation import spearman
from tests.support.designs import graft_arm
from tests.support.helpers import assert_refused, parse_jsonl, write_jsonl
from tests.support.models import plain_logits
from tests.support.planted import imported, twin_rows

WORDS = ("lamp", "chair", "river", "apple", "stone", "train", "cloud", "spoon", "tiger", "piano", "bread", "glove")
pytestmark = pytest.mark.usefixtures("undrawn")


def question(index):
    """Odd problems mention a discount, and nothing else tells them apart."""
    words = " ".join(np.random.default_rng(index).choice(WORDS, 4))
    return f"A {words} has a {'discount' if index % 2 else 'colour'} of {index + 100}. How much?"


def planted(folder, problems=80, seed=0):
    rows = twin_rows(problems, seed, samples=0, harm=lambda index, rng: 0.7 if index % 2 else 0.05, question=question)
    return imported(folder, rows).path


def test_a_planted_signal_is_found_saved_and_applied(cli, tmp_path):
    run = planted(tmp_path / "run")
    found = json.loads(cli("predict", run, "--json").stdout)
    assert found["rankers"][0]["spearman"]["low"] > 0.6 and found["n"] == 80 and found["seeds"] == 5
    assert graft.open_run(run).summary()["fragility"]["predictor"] == found
    assert [path.name for path in (run / "predictor").iterdir()] == ["predictor.json"]
    new = write_jsonl(tmp_path / "new.jsonl", [{"id": i, "question": question(i)} for i in range(500, 510)])
    before = (run / "predictor/predictor.json").stat().st_mtime_ns
    ranking = parse_jsonl(cli("predict", run, "--data", new).stdout)
    assert [int(row["id"]) % 2 for row in ranking] == [1] * 5 + [0] * 5
    assert (run / "predictor/predictor.json").stat().st_mtime_ns == before


@pytest.mark.parametrize("damage", ["[]", "{", '{"labels": "x", "evaluation": {}}'])
def test_a_damaged_predictor_is_ignored(damage, tmp_path, caplog):
    run = planted(tmp_path / "run", 4)
    (run / "predictor").mkdir()
    (run / "predictor/predictor.json").write_text(damage)
    assert graft.open_run(run).summary()["fragility"]["predictor"] is None and "damaged" in caplog.text


def test_shuffled_labels_give_about_zero():
    inputs, rng = Inputs.of([Problem("", question(i), "") for i in range(80)]), np.random.default_rng(0)
    targets = [rng.permutation(80) % 5 / 4 for _ in range(20)]
    found = [spearman(held_out(Linear.fit, inputs, target, [0]), target).value for target in targets]
    assert abs(np.mean(found)) < 0.08


def test_a_held_out_problem_leaves_no_trace_in_its_model():
    problems = [Problem("", question(i), "") for i in (*range(40), 7)]  # one text twice
    inputs, target, seen = Inputs.of(problems), np.arange(41) % 2 / 2, []

    class Spy:
        def __init__(self, train, *_):
            self.texts = set(train.texts)

        def predict(self, held):
            seen.append(self.texts.isdisjoint(held.texts))
            return np.zeros(len(held.texts))

    held_out(Spy, inputs, target, range(3))
    assert seen == [True] * 15
    changed = target + 5 * (np.arange(41) == 3)
    assert held_out(Linear.fit, inputs, changed, [0])[0, 3] == held_out(Linear.fit, inputs, target, [0])[0, 3]


def test_partialling_out_and_recall():
    rng = np.random.default_rng(0)
    hard = rng.normal(size=400)
    target, echo = hard + rng.normal(size=400), (hard + 0.5 * rng.normal(size=400))[None]
    baselines = {"miss_rate": hard, "gold_steps": np.full(400, np.nan)}
    found = evaluate(echo, target, baselines, {}, target > 1, 0.8, 0, "TF-IDF")
    rows = {row.ranker: row.spearman for row in found.rankers}
    assert rows["frail_pi"].low > 0.5 and rows["frail_pi_partial"].low < 0 < rows["frail_pi_partial"].high
    assert found.unavailable == ["gold_steps"] and found.recall.oracle == pytest.approx(20 / (target > 1).sum())
    assert recall(np.ones(400), target > 1) == pytest.approx(0.05)


def test_other_solvers_and_too_few(cli, tmp_path):
    assert_refused(cli("predict", planted(tmp_path / "few", 12)), "at least 30", "has 12")
    rows = [
        {"question": question(i), "gold": "5", "arm": arm, "text": f"\\boxed{{{5 - i % 2}}}"}
        for i in range(40)
        for arm in ("greedy", "sample:0")
    ]
    other = imported(tmp_path / "other", rows).path
    printed = cli("predict", planted(tmp_path / "run", 40), "--solver", other, "--json").stdout
    rows = {row["ranker"]: row["spearman"] for row in json.loads(printed)["rankers"]}
    assert rows["solver_difficulty"]["low"] > 0.6 and rows["base_incorrect"]["low"] > 0.6


def test_a_fine_tuned_encoder(cli, tmp_path):
    run, name = planted(tmp_path / "run", 30), "sentence-transformers/all-MiniLM-L6-v2"
    found = json.loads(cli("predict", run, "--encoder", name, "--seeds", 1, "--epochs", 3, "--json").stdout)
    assert found["rankers"][0]["spearman"]["low"] > 0.3
    assert {path.suffix for path in (run / "predictor").rglob("*.*")} <= {".json", ".safetensors", ".txt"}
    new = write_jsonl(tmp_path / "new.jsonl", [{"id": i, "question": question(i)} for i in range(500, 504)])
    moved = shutil.move(run, tmp_path / "moved")
    assert [int(row["id"]) % 2 for row in parse_jsonl(cli("predict", moved, "--data", new).stdout)] == [1, 1, 0, 0]


def test_first_token_kl(finished, checkpoint, cli, tmp_path):
    with reopened(finished.path, graft.Study()) as job:
        probed = probing(job, Options(kl=True, probe=True))(finished.problems[:1])
    (found,) = probed["first_token_kl"]
    model, chat = (
        AutoModelForCausalLM.from_pretrained(checkpoint),
        [{"role": "user", "content": finished.problems[0].question}],
    )
    prompt = AutoTokenizer.from_pretrained(checkpoint).apply_chat_template(chat)["input_ids"]
    arms = [GREEDY, *(graft_arm(name, 1) for name in DEFAULT_GRAFTS)]
    clean, *grafted = (torch.distributions.Categorical(logits=plain_logits(model, prompt, [0], arm)[0]) for arm in arms)
    assert found == pytest.approx(
        np.mean([np.log(torch.distributions.kl_divergence(clean, g).item()) for g in grafted]), abs=1e-3
    )
    ids = torch.tensor([prompt])
    assert probed["prompt_surprisal"] == pytest.approx(model(ids, labels=ids).loss.item(), abs=1e-4)
    assert probed["first_token_entropy"] == pytest.approx(clean.entropy().item(), abs=1e-4)
    run = imported(tmp_path / "run", twin_rows(30, samples=0, question=question), model=checkpoint).path
    assert "Surprise" in cli("predict", run, "--kl", "--probe").stdout
