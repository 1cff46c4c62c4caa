import re
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

import graft
from graft.arms.greedy import GREEDY
from graft.arms.hot import HotArm
from graft.arms.sample import SampleArm
from graft.engine.base import Decoding
from graft.engine.forks import openings
from graft.engine.sampler import Picker, sample, uniforms
from graft.grading import canonical
from graft.problems.hints import hint_of, hinted
from graft.records import Problem
from tests.engine.test_places import engine_for
from tests.support.helpers import exported, no_figures, write_jsonl
from tests.support.models import decode, random_prompts, tiny_model

pytestmark = pytest.mark.usefixtures("undrawn")
SOLUTION = "First divide by four and then look at what remains, which is {}."


@pytest.fixture(scope="module")
def rivalled(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rivals")
    rows = [{"question": f"What is {i} mod 4?", "answer": i % 4, "solution": SOLUTION.format(i % 4)} for i in range(24)]
    settings = {"controls": "resample,fork,hot", "depth": 5, "hints": "0.5", "grafts": "zero,avg", "probes": 0}
    asked = study.replace(data=write_jsonl(folder / "worked.jsonl", rows), **settings)
    with no_figures():
        return asked, graft.run(asked, out=folder / "run", progress=False)


@torch.no_grad()
def by_hand(model, prompt, greedy):
    logits = torch.stack([model(torch.tensor([[*prompt, *greedy[:n]]])).logits[0, -1] for n in range(len(greedy))])
    steps = torch.distributions.Categorical(logits=logits).entropy().argsort(descending=True).tolist()
    return [(*greedy[:step], logits[step].topk(2).indices[1].item()) for step in steps]


@pytest.mark.parametrize(("kind", "general"), [("qwen3_5_text", False), ("phi3", True)])
def test_forks_open_at_the_steps_of_highest_entropy(kind, general):
    model, (prompt,) = tiny_model(kind), random_prompts([28])
    engine = engine_for(model, [], cap=12, general=general)
    ((greedy, _),) = decode(engine, [prompt], [GREEDY]).values()
    assert openings(engine, prompt, greedy, 4) == by_hand(model, prompt, greedy)[:4]


def test_a_forks_chain_is_greedy_after_its_opening(rivalled):
    model, rows = AutoModelForCausalLM.from_pretrained(rivalled[0].model), exported(rivalled[1])
    greedy = {row["problem_id"]: row["tokens"] for row in rows if row["arm"] == "greedy"}
    forks = [row for row in rows if row["arm"] == "fork:2"]
    for row in forks:
        prompt, tokens = row["prompt_tokens"], row["tokens"]
        opening = [*by_hand(model, prompt, greedy[row["problem_id"]])[1:2], ()][0]
        likeliest = model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1].argmax(-1).tolist()
        assert tokens == [*opening, *likeliest[len(opening) :]] and row["applied"] == bool(opening)
    assert forks


def test_a_hot_sample_is_drawn_at_its_rung():
    model, prompts, arms = tiny_model(), random_prompts([9]), [HotArm(5)]
    engine = engine_for(model, [])
    hot, logits = decode(engine, prompts, [SampleArm(0), *arms])[prompts[0], arms[0]]
    points = uniforms([Picker.of(arms[0], prompts[0], 0).stream] * len(hot), range(len(hot)))
    assert tuple(sample(logits, points, replace(Decoding(7), temperature=1.2)).tolist()) == hot


def test_hints_recover_nothing_and_depth_is_fresh(rivalled):
    _, run = rivalled
    rows, summary = exported(run), run.summary()
    stratum = {row["problem_id"] for row in exported(run, "problems") if not row["right_samples"]}
    wanted = {"hint:0.5", "hint:0.5:2", "hot:3", "fork:2", "sample:6", "sample:10"}
    assert all(wanted <= {row["arm"] for row in rows if row["problem_id"] == name} for name in stratum)
    assert {row["problem_id"] for row in rows if row["arm"] in wanted} == stratum
    assert any(row["correct"] for row in rows if row["arm"].startswith("hint"))
    assert not any("hint" in "".join(row["right_arms"]) for row in exported(run, "problems"))
    assert [rival["kind"] for rival in summary["rivals"]] == ["fork", "hot", "hint:0.5"]
    assert summary["rarity"]["n"] == len(stratum) and run.figure("spending") and run.figure("rarity")


def test_rivals_do_not_depend_on_the_batch_or_on_when_they_were_added(rivalled, tmp_path):
    asked, whole = rivalled
    graft.run(asked, out=tmp_path, controls="none", hints=(), depth=0)
    assert exported(graft.run(asked, out=tmp_path, batch_size=5)) == exported(whole)


def test_a_hint_reaches_the_prompt_and_needs_a_solution(study, tmp_path):
    problem = Problem("p", "How many?", "18", columns={"solution": "Add 9 and 9 to get 18.00 in all. #### 18"})
    assert [hint_of(problem, share) for share in (0.2, 1)] == ["Add 9", "Add 9 and 9 to get"]
    chat = hinted(replace(problem, messages=({"role": "user", "content": "Q: How many? Think."},)), 0.2).messages
    assert chat[0]["content"] == "Q: How many?\n\nA solution begins: Add 9 Think."
    with pytest.raises(graft.GraftError, match="worked solutions"):
        graft.run(study, out=tmp_path, hints="0.5")


@pytest.mark.parametrize("name", ["gsm8k_test", "math500", "svamp"])
def test_no_real_hint_holds_its_answer(shared_data, name):
    problems = graft.load_problems(shared_data / f"problems/{name}.jsonl")
    hints = [(problem.gold, hint_of(problem, 1)) for problem in problems]
    for gold, hint in hints:
        numbers = {canonical(number) for number in re.findall(r"\d[\d,]*\d(?:\.\d+)?|\d?\.\d+|\d", hint)}
        assert "boxed" not in hint and "####" not in hint and canonical(gold) not in numbers, hint
    assert sum(bool(hint) for _, hint in hints) > 0.9 * len(hints)
