"""The benchmark compares like with like. Nothing here is timed."""

import json
import os
import socket
import subprocess
import sys
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks import contest, survey, verdicts
from benchmarks.ceiling import useful_flops
from benchmarks.isolation import TurnError, isolated
from benchmarks.peers.vllm_turn import vllm_turn
from benchmarks.workload import build, mixed_lengths

# Stands in for vLLM: each chain repeats its prompt's last token, for as long as it may.
VLLM = """
from types import SimpleNamespace as SamplingParams
__version__ = "0"
class LLM:
    def __init__(self, **arguments):
        assert arguments["enable_prefix_caching"] and not arguments["enforce_eager"]
    def generate(self, prompts, settings, use_tqdm):
        chains = [prompt["prompt_token_ids"][-1:] * its.max_tokens for prompt, its in zip(prompts, settings)]
        return [SamplingParams(outputs=[SamplingParams(token_ids=chain)]) for chain in chains]
"""
# The survey with its parts in one process, since each of its own would import torch again. vLLM's part fails.
SURVEY = """
import sys
sys.modules.update(pydantic=None, datasets=None, math_verify=None)
import benchmarks.speed, benchmarks.invariance, tests.support.models, tests.support.places
from benchmarks import survey, survey_parts
def here(function, *arguments, seconds):
    if function is survey.vllm_turn:
        raise survey.TurnError("OSError: no file '/home/some one/weights'")
    return function(*arguments)
survey.isolated, survey_parts.matrix_rate = here, lambda *_: 1e12
sys.exit(survey.main())
"""


@pytest.fixture(scope="module")
def workload(checkpoint, data):
    return build(str(checkpoint), str(data), problems=3, cap=6, device="cpu")


@pytest.fixture(scope="module")
def ours(workload):
    return contest.graft_turn(workload).chains


@pytest.mark.parametrize(
    ("peer", "module"), [("generate", "transformers"), ("TransformerLens", "transformer_lens"), ("nnsight", "nnsight")]
)
def test_peers_decode_the_same_tokens(workload, ours, peer, module):
    pytest.importorskip(module)
    theirs = contest.peer_turn(workload, peer, [10], ours).chains
    assert theirs.keys() == ours.keys()
    assert all(theirs[key] == tokens for key, tokens in ours.items() if not key[1].startswith("sample"))


def test_generate_batch_returns_each_prompts_own_chains(workload):
    # So small a top-p leaves one token to draw, which makes the samples comparable.
    narrow = replace(workload, arms=workload.arms[:2], decoding=replace(workload.decoding, top_p=1e-6))
    assert contest.generate_batch_turn(narrow).chains == contest.graft_turn(narrow).chains


def test_mixed_lengths_have_a_long_tail():
    lengths = sorted(mixed_lengths(100, 2048))
    assert lengths[0] < 100 and lengths[50] == pytest.approx(2048 / 5, rel=0.02) and lengths[-1] == 2048
    assert mixed_lengths(1, 5) == [5]


def test_every_contestant_decodes_the_same_mixed_lengths(workload, tmp_path, monkeypatch):
    mixed = replace(workload, decoding=replace(workload.decoding, max_new_tokens=16)).mixed()
    ours = contest.graft_turn(mixed).chains
    theirs = contest.peer_turn(mixed, "generate", [24], ours).chains
    wanted = {(index, arm.name): mixed.length(index) for index in range(3) for arm in mixed.arms}
    assert len(set(wanted.values())) == 3
    for chains in (ours, theirs):
        assert {key: len(tokens) for key, tokens in chains.items()} == wanted
    assert all(theirs[key] == tokens for key, tokens in ours.items() if not key[1].startswith("sample"))

    (tmp_path / "vllm.py").write_text(VLLM)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    echoes = {key: mixed.prompts[key[0]][-1:] * length for key, length in wanted.items() if key[1].startswith("sample")}
    assert vllm_turn(mixed.samples_only(), sys.executable, {}).chains == echoes


def test_both_ways_to_a_verdict_agree_where_neither_samples_solved(checkpoint, data, monkeypatch):
    monkeypatch.setattr("graft.commands.open_run.Run.report", lambda run: None)
    sizes = {"problems": 12, "k": 2, "cap": 4, "batch_size": 96}
    args = Namespace(model=str(checkpoint), data=str(data), device="cpu", dtype="auto", **sizes)
    ours, theirs = verdicts.graft_verdicts(args).verdicts, verdicts.generate_verdicts(args).verdicts
    assert ours.keys() == theirs.keys()
    stratum = [key for key in ours if "solved" not in (ours[key], theirs[key])]
    assert {ours[key] for key in stratum} == {"recovered", "unsolved"}
    assert all(ours[key] == theirs[key] for key in stratum)


def test_the_gpu_survey_runs_on_a_cpu_without_the_libraries_that_such_a_machine_may_lack(tmp_path):
    to = tmp_path / "survey.json"
    flags = ["--device=cpu", "--model=random:tiny", "--problems=2", "--cap=4", "--vllm-python", sys.executable]
    command = [sys.executable, "-c", SURVEY, *flags, "--to", to]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert "These parts failed: long_samples_vllm." in done.stdout, done.stderr[-2000:]
    assert done.returncode == 1
    report = json.loads(to.read_text())
    assert report["parts"]["long_samples_vllm"] == {"error": "OSError: no file [cut]"}
    assert report["parts"]["long"]["tokens"] == 14 * sum(mixed_lengths(2, 4))
    assert report["graft_is"].keys() == {"short_generate", "short_torch_kernels"}
    assert list(report["invariance"].values()) == [{"compared": count, "different": 0} for count in (12, 1, 28)]


@pytest.mark.parametrize("private", ["C:\\Users\\some one", "(/home/me)", "10.1.2.3:80", "me@there", "NODE7.lab.org"])
def test_the_survey_keeps_no_path_or_host(private, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "node7.lab.org")
    assert survey.anonymous({"a": [f"failed at {private} again", 1]}) == {"a": ["failed at [cut]", 1]}


@pytest.mark.parametrize(
    ("function", "argument", "seconds", "words"),
    [(int, "x", None, "ValueError"), (os._exit, 3, None, "died"), (time.sleep, 600, 0, "ran out")],
)
def test_a_part_that_raises_dies_or_hangs_is_only_an_error(function, argument, seconds, words):
    with pytest.raises(TurnError, match=words):
        isolated(function, argument, seconds=seconds)


def test_useful_flops_count_shared_tokens_once(workload):
    body, head = workload.matrix_parameters()
    assert (body, head) == (4 * 48 * (64 + 32 + 32 + 64 + 3 * 72), 48 * 300)
    base = useful_flops(workload, {})
    chains = {(0, "greedy"): (5, 6, 7), (0, "sample:0"): (5, 8, 9), (0, "zero@1"): (5, 6, 7)}
    assert useful_flops(workload, chains) - base == 2 * (body + head) * (3 + 1 + 3)
