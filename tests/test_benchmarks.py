"""The benchmark compares like with like. Nothing here is timed."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks import contest
from benchmarks.ceiling import useful_flops
from benchmarks.workload import build


@pytest.fixture(scope="module")
def workload(checkpoint, data):
    return build(str(checkpoint), str(data), problems=3, cap=6, device="cpu")


@pytest.mark.parametrize(
    ("peer", "module"), [("generate", "transformers"), ("TransformerLens", "transformer_lens"), ("nnsight", "nnsight")]
)
def test_peers_decode_the_same_tokens(workload, peer, module):
    pytest.importorskip(module)
    ours = contest.graft_turn(workload).chains
    theirs = contest.peer_turn(workload, peer, [10], ours).chains
    assert theirs.keys() == ours.keys()
    assert all(theirs[key] == tokens for key, tokens in ours.items() if not key[1].startswith("sample"))


def test_generate_batch_returns_each_prompts_own_chains(workload):
    # So small a top-p leaves one token to draw, which makes the samples comparable.
    narrow = replace(workload, arms=workload.arms[:2], decoding=replace(workload.decoding, top_p=1e-6))
    assert contest.generate_batch_turn(narrow).chains == contest.graft_turn(narrow).chains


def test_what_runs_on_a_gpu_imports_without_the_libraries_that_such_a_machine_may_lack():
    code = (
        "import sys; sys.modules.update(pydantic=None, datasets=None, math_verify=None);"
        "import benchmarks.speed, benchmarks.invariance, benchmarks.steering, graft.engine.build;"
        "import tests.support.models, tests.support.places; benchmarks.workload.usual_arms(1)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def test_useful_flops_count_shared_tokens_once(workload):
    body, head = workload.matrix_parameters()
    assert (body, head) == (4 * 48 * (64 + 32 + 32 + 64 + 3 * 72), 48 * 300)
    base = useful_flops(workload, {})
    chains = {(0, "greedy"): (5, 6, 7), (0, "sample:0"): (5, 8, 9), (0, "zero@1"): (5, 6, 7)}
    assert useful_flops(workload, chains) - base == 2 * (body + head) * (3 + 1 + 3)
