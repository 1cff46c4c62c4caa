"""`--sample-endpoint` against a stand-in that speaks as vLLM does, and decodes with transformers' own cache."""

import json
import shlex
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import pytest
import torch

import graft
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.backends import same_model
from graft.backends.split import is_served
from graft.backends.token_replies import TokenReply
from graft.endings import Endings
from graft.errors import GraftError
from tests.backends.standin import KEY, encoded, refusal
from tests.support.helpers import write_jsonl
from tests.support.models import tiny_model, tiny_tokenizer

pytestmark = pytest.mark.usefixtures("undrawn")
TOKENIZER = tiny_tokenizer()
LOCK = threading.Lock()
END = 2
MODEL = tiny_model()


def ids(text):
    return TOKENIZER.encode(text, add_special_tokens=False)


def chains_of(run):
    ledger = run._contents.ledger
    return {(key, arm): ledger.chain(entry) for key in ledger.problems for arm, entry in ledger.current(key).items()}


@dataclass
class Served:
    """Greedy replies come from `model`, and every sample is `script`."""

    model: torch.nn.Module
    script: tuple = (*ids("so"), END)
    gives_ids: bool = True
    gives_logprobs: bool = True

    def __call__(self, body):
        if body["temperature"]:
            tokens, logprobs = list(self.script[: body["max_tokens"]]), []
        else:
            tokens, logprobs = greedy(self.model, tuple(body["prompt"]), min(body["max_tokens"], 8))
        reason = "stop" if tokens[-1] == END else "length"
        usage = {"prompt_tokens": len(body["prompt"]), "completion_tokens": len(tokens)}
        if not body.get("stream"):
            scores = {"token_logprobs": logprobs} if self.gives_logprobs else None
            return 200, {"choices": [self.choice(tokens, reason) | {"logprobs": scores}], "usage": usage}
        events = [{"choices": [self.choice(tokens[at : at + 3], None)]} for at in range(0, len(tokens), 3)]
        events += [{"choices": [self.choice([], reason)]}, {"choices": [], "usage": usage}, b"[DONE]"]
        return 200, map(encoded, events)

    def choice(self, tokens, reason):
        text = TOKENIZER.decode(tokens, skip_special_tokens=True)
        return {"text": text, "finish_reason": reason, "token_ids": tokens if self.gives_ids else None}


@cache
@torch.no_grad()
def greedy(model, prompt, count):
    tokens, logprobs, past = [], [], None
    with LOCK:
        for _ in range(count):
            out = model(torch.tensor([tokens[-1:] or prompt]), past_key_values=past)
            best, past = out.logits[0, -1].float().log_softmax(-1).max(-1), out.past_key_values
            tokens.append(int(best.indices))
            logprobs.append(float(best.values))
    return tokens, logprobs


@pytest.fixture
def served(server, study, tmp_path, monkeypatch):
    monkeypatch.setattr(same_model, "_PROMPTS", 4)
    server.answer = Served(MODEL)
    server.card |= {"max_model_len": 512}
    return study.replace(sample_endpoint=server.url, limit=3, grafts="zero", probes=0, retries=0, out=tmp_path / "run")


def samples_sent(server):
    return [body for body in server.seen if body["temperature"]]


def test_the_server_draws_the_sampled_arms_and_the_engine_the_rest(served, server, tmp_path):
    solution = "First halve it. Then halve it again. Then look at what is left over. That is the answer."
    rows = [{"question": f"What is {i} mod 4?", "answer": str(i % 4), "solution": solution} for i in (5, 6)]
    study = served.replace(data=write_jsonl(tmp_path / "d.jsonl", rows), controls="resample,branch,fork,hot")
    study = study.replace(hints=0.5, turns=1, depth=8, top_k=7)
    run = graft.run(study)
    chains = chains_of(run)
    local = chains_of(graft.run(study, sample_endpoint=None, scope="all", out=tmp_path / "local"))
    drawn = {name for name, chain in chains.items() if chain.tokens == server.answer.script}
    assert {parse_arm(arm).kind for _, arm in drawn} == {"sample", "hot", "hint", "turn"}
    assert {parse_arm(arm).kind for _, arm in chains.keys() - drawn} == {"greedy", "graft", "branch", "fork"}
    assert all(chains[name] == local[name] for name in chains.keys() - drawn)

    sent = samples_sent(server)
    assert len(sent) == len(drawn) == len({body["seed"] for body in sent})
    assert ids("<s>[user]What is 5 mod 4?[you]") in [body["prompt"] for body in sent]
    explicit = {"model": "served", "top_p": 0.9, "top_k": 7, "min_p": 0, "repetition_penalty": 1, "max_tokens": 12}
    assert all(explicit.items() <= body.items() and body["key"] == f"Bearer {KEY}" for body in sent)

    assert any("samples came from a server (vLLM)" in warning for warning in run.summary()["warnings"])
    stored = b"".join(path.read_bytes() for path in run.path.rglob("*") if path.is_file())
    assert f":{server.server_port}".encode() not in stored and KEY.encode() not in stored
    assert b"--sample-endpoint URL" in stored


def test_an_arm_that_steers_the_model_stays_with_the_engine_even_if_it_is_sampled():
    class SampledGraft(SampleArm):
        edit = parse_arm("zero@1").edit

    assert is_served(SampleArm(0))
    assert not any(map(is_served, [SampledGraft(0), SampleArm(0, first=5), SampleArm(0, opening=(5, 6))]))


@pytest.mark.parametrize("gives_ids", [True, False])
@pytest.mark.parametrize(
    ("script", "settings", "text", "stop"),
    [
        ("one<pad> two</s>never", {}, "one two", "eos"),
        ("one HALT two" + "x" * 20, {"stop": "HALT"}, "one ", "eos"),
        ("abcdefghijklmnopqrstuvwxyz", {"max_new_tokens": 5}, "abcde", "length"),
        ("a b c " * 70, {"max_new_tokens": 420}, None, "loop"),
    ],
)
def test_a_served_chain_ends_as_the_engines_would(served, server, gives_ids, script, settings, text, stop):
    if not gives_ids:
        script = script.partition("never")[0]  # a server that hides an end token also stops at it
    server.answer = replace(server.answer, script=ids(script), gives_ids=gives_ids)
    run = graft.run(served, limit=1, k=1, grafts="none", controls="none", **{"max_new_tokens": 30} | settings)
    (chain,) = [chain for chain in chains_of(run).values() if chain.arm == "sample:0"]
    assert (chain.text, chain.stop) == (text or script[: Endings().find(script).length], stop)
    if gives_ids:
        assert list(chain.tokens) == ids(script)[: len(chain.tokens)]
    else:
        assert chain.tokens is None and len(chain.text) <= chain.length <= len(chain.text) + 2


def tuned():
    model = tiny_model()
    for weight in model.parameters():
        weight.data += 0.2 * weight.std() * torch.randn_like(weight)
    return model


@pytest.mark.parametrize("gives_logprobs", [True, False])
def test_rounding_is_tolerated_and_another_model_is_refused_before_any_work(served, server, gives_logprobs, tmp_path):
    for other in (tiny_model(seed=1), tiny_model(num_hidden_layers=3), tuned()):
        server.answer = Served(other, gives_logprobs=gives_logprobs)
        with pytest.raises(GraftError, match="has another model"):
            graft.run(served)
    assert not samples_sent(server) and not (tmp_path / "run").exists()
    server.answer = Served(tiny_model().bfloat16(), gives_logprobs=gives_logprobs)
    assert chains_of(graft.run(served, limit=1))


def test_a_short_context_is_refused_whether_or_not_the_server_states_it(served, server, tmp_path):
    server.card["max_model_len"] = 100
    with pytest.raises(GraftError, match=r"too short: it holds 100 tokens, .* may take 12\d"):
        graft.run(served, max_new_tokens=100)
    del server.card["max_model_len"]
    answer = server.answer
    server.answer = lambda body: refusal("maximum context length is 100") if body["max_tokens"] > 70 else answer(body)
    with pytest.raises(GraftError, match="too short"):
        graft.run(served, max_new_tokens=100)
    assert not (tmp_path / "run").exists()


def test_a_run_never_mixes_the_engines_samples_with_a_servers(served, tmp_path):
    graft.run(served, limit=1)
    with pytest.raises(GraftError, match="Pass --sample-endpoint again"):
        graft.run(out=served.out, limit=2)
    graft.probe(served.out, steps=2)  # which draws no samples, and must not forget where they come from
    assert json.loads((tmp_path / "run/run.json").read_text())["model"]["sample_server"] is True
    graft.run(served, limit=1, sample_endpoint=None, out=tmp_path / "local")
    with pytest.raises(GraftError, match="come from graft's engine"):
        graft.run(served, out=tmp_path / "local")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"endpoint": "http://127.0.0.1:1/v1"}, "Choose one"),
        ({"thinking_budget": 4}, "cannot apply --thinking-budget"),
        ({"sample_endpoint": "http://me:secret@127.0.0.1/v1"}, "Bad sample_endpoint: write"),
    ],
)
def test_conflicts_are_refused(served, settings, message):
    with pytest.raises(GraftError, match=message):
        graft.run(served, **settings)


def test_a_dry_run_asks_the_server_nothing(served, server, cli, tmp_path):
    result = cli(
        "run",
        "--dry-run",
        "--model",
        served.model,
        "--data",
        served.data,
        "--sample-endpoint",
        server.url,
        "--out",
        served.out,
    )
    assert "more chains" in result.output and not server.headers and not (tmp_path / "run").exists()


def test_a_server_that_fails_loses_nothing_and_the_printed_command_resumes(served, server, cli, tmp_path):
    whole = chains_of(graft.run(served, out=tmp_path / "whole"))
    answer, answered = server.answer, []

    def dying(body):
        with LOCK:
            is_dead = len(answered) >= 4
            if body["temperature"] and not is_dead:
                answered.append(body)
        return refusal("gone", 503) if is_dead else answer(body)

    server.answer = dying
    with pytest.raises(GraftError, match=r"stopped answering: error 503: gone\. Check the server") as raised:
        graft.run(served, concurrency=1)
    arms = [arm for _, arm in chains_of(graft.open_run(served.out))]
    assert sum(arm.startswith("sample") for arm in arms) == 4 and "greedy" in arms
    server.answer = answer
    assert cli(*shlex.split(str(raised.value).partition("resume: graft ")[2])).exit_code == 0
    assert chains_of(graft.open_run(served.out)) == whole


def test_one_prompt_that_always_fails_does_not_stop_the_others(served, server, caplog):
    answer = server.answer
    server.answer = lambda body: (
        refusal("no") if body["temperature"] and body["prompt"] == samples_sent(server)[0]["prompt"] else answer(body)
    )
    chains = chains_of(graft.run(served))
    assert len({key for key, arm in chains if arm == "sample:0"}) == 2 and "Resume to ask" in caplog.text


def test_sequential_shards_ask_for_no_sample_after_a_right_one(served, server):
    server.answer.script = (*ids("\\boxed{3}"), END)
    for shard in ("0/2", "1/2"):
        run = graft.run(served, limit=24, sequential=True, shard=shard, grafts="none", controls="none")
    counts = Counter(key for key, arm in chains_of(run) if arm.startswith("sample")).values()
    assert set(counts) == {1, 3} and sum(counts) == len(samples_sent(server))


def test_a_gap_in_llama_cpps_ids_leaves_the_text():
    reply = TokenReply(lambda _: None, Endings(), "")
    reply.add({"content": "a", "tokens": [7], "tokens_predicted": 1, "stop": False}, streamed=True)
    assert reply.has_ids
    reply.add({"content": "\u00e9", "tokens": [9], "tokens_predicted": 3, "stop": False}, streamed=True)
    reply.add({"content": "", "tokens": [], "tokens_predicted": 3, "stop": True, "stop_type": "limit"}, streamed=True)
    assert (reply.has_ids, reply.text, reply.stop, reply.generated) == (False, "a\u00e9", "length", 3)


def test_a_ray_worker_checks_the_server_and_draws_from_it(served, server, tmp_path):
    pytest.importorskip("ray")
    # In a process of its own: once another test has imported nnsight, Ray would import it in the worker too.
    code = "import graft, json, sys; graft.run(graft.Study(**json.loads(sys.argv[1])), workers=1)"
    subprocess.run([sys.executable, "-c", code, served.model_dump_json(exclude_unset=True)], check=True, timeout=600)
    assert chains_of(graft.open_run(served.out)) == chains_of(graft.run(served, out=tmp_path / "one"))
