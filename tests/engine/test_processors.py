"""Batch invariance does not depend on the processor's instruction set."""

import multiprocessing
import os
import platform
import subprocess
import sys

import pytest
import torch

from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.kernels import matmul as products
from tests.support.models import assert_identical, decode, random_prompts, tiny_model

# oneDNN's sets, each beside the nearest of ATen's. A set that the processor lacks selects the best that it has.
SETS = {
    "SSE41": "default",
    "AVX": "default",
    "AVX2": "avx2",
    "AVX2_VNNI_2": "avx2",
    "AVX512_CORE": "avx512",
    "AVX512_CORE_BF16": "avx512",
    "AVX512_CORE_AMX": "avx512",
}
FLAGS = {
    "AVX2_VNNI_2": "avx_vnni",
    "AVX512_CORE": "avx512_f",
    "AVX512_CORE_BF16": "avx512_bf16",
    "AVX512_CORE_AMX": "amx_bf16",
}


def assert_invariant(dtype):
    """SmolLM2's widths, at which AVX-512 splits a lone row's sum."""
    model = tiny_model(hidden_size=576, intermediate_size=1536, num_hidden_layers=1, initializer_range=0.03).to(dtype)
    prompts, arms = random_prompts([150, 140, 3]), [GREEDY, SampleArm(0), parse_arm("avg@0")]
    many, one = (build_engine(model, Decoding(2), [0], batch_size=size) for size in (64, 1))
    assert many.setup.batch_invariant
    assert_identical(decode(one, prompts[1:], arms), decode(many, prompts, arms))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86's")
def test_each_instruction_set_that_this_processor_has():
    names = [name for name in SETS if torch.cpu.get_capabilities().get(FLAGS.get(name, "avx2"))]
    if not names:
        pytest.skip("this processor has no AVX2")
    command = [sys.executable, "-m", "tests.engine.test_processors", *names]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


def assert_invariant_on(name):
    """Both libraries read their variable when they first compute, so this needs a process that has only imported."""
    os.environ |= {"ONEDNN_MAX_CPU_ISA": name, "ATEN_CPU_CAPABILITY": SETS[name]}
    assert torch.backends.cpu.get_cpu_capability() == SETS[name].upper()
    assert_invariant(torch.float32)
    assert_invariant(torch.bfloat16)


def by_the_batch(matrix, bias):
    """Right, but it adds a row's terms in another order when there are few rows."""

    def multiply(x):
        order = torch.arange(x.shape[1]).roll(5 * (len(x) < 8))
        return products.blocked(matrix[:, order], bias)(x[:, order])

    return multiply


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_product_that_varies_is_passed_over(dtype):
    matrix, x = torch.randn(40, 96).to(dtype), torch.randn(20, 96).to(dtype)
    ladder, last_resort = products.Products([by_the_batch, products.blocked]), products.Products([by_the_batch])
    assert torch.equal(ladder(matrix, None)(x[:2]), products.blocked(matrix, None)(x)[:2]) and ladder.invariant
    last_resort(matrix, None)
    assert not last_resort.invariant


if __name__ == "__main__":
    from transformers import LlamaForCausalLM  # noqa: F401 (once, and not in each fork)

    for instruction_set in sys.argv[1:]:
        fork = multiprocessing.get_context("fork").Process(target=assert_invariant_on, args=[instruction_set])
        fork.start()
        fork.join()
        assert fork.exitcode == 0, instruction_set
