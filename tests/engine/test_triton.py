"""The Triton kernels: on a GPU if there is one, and under the interpreter if not.

`tests/support/interpreter.py` says what the interpreter can show. There, the CPU's products stand in for cuBLAS.
"""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from graft.arms.branch import BranchArm
from graft.arms.hot import HotArm
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from tests.support import interpreter

triton = pytest.importorskip("triton")

from graft.arms.greedy import GREEDY
from graft.engine import subprocess_check
from graft.engine.base import Decoding, Unsupported
from graft.engine.build import build_engine
from graft.engine.bursts import BurstEngine, triton_runner
from graft.engine.fast import FastEngine
from graft.engine.kernels.cuda import attention, elementwise, matmul, sampler
from graft.engine.kernels.cuda.suite import TritonMixer
from graft.engine.runner import Runner
from graft.engine.sampler import Draw, Picker, pick, uniforms
from graft.errors import GraftError
from graft.models.anatomy import bos_states
from graft.models.taps import Tap
from graft.models.tokens import Thinking
from tests.support.models import BOS, NEW_FAMILIES, assert_exact, assert_identical, decode, random_prompts, tiny_model

interpreter.hasten()
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ARMS = [GREEDY, BranchArm(3), parse_arm("avg@0"), parse_arm("shuf*0.5@0")]


def small(kind, **overrides):
    """Few blocks and heads, since the interpreter runs each program in turn."""
    two = {"num_hidden_layers": 2, "num_key_value_heads": 1}
    if "qwen3_" in kind:
        two |= {"layer_types": ["linear_attention", "full_attention"], "linear_num_value_heads": 2}
        two |= {"linear_num_key_heads": 1}
    return tiny_model(kind, **({"num_key_value_heads": 1} if "gemma4" in kind else two) | overrides).to(DEVICE)


def engine_for(model, decoding, batch_size=16, **cache):
    runner = triton_runner(model, [0], batch_size)
    return BurstEngine(runner, decoding, batch_size, bos_states(model, BOS, [0]), **{"cache_tokens": 2048} | cache)


@pytest.mark.parametrize("kind", ["qwen3", "gemma2", *(kind for kind in NEW_FAMILIES if kind != "gemma3n_text")])
def test_each_family_equals_a_plain_pass(kind):
    model = small(kind, num_key_value_heads=2) if kind == "qwen3" else small(kind)
    assert_exact(model, decode(engine_for(model, Decoding(10)), random_prompts([28]), ARMS[::2]), atol=5e-4)


@pytest.mark.parametrize(("kind", "dtype"), [("llama", torch.bfloat16), ("qwen3_next", torch.float32)])
def test_no_bit_depends_on_the_batch_the_chunk_or_a_lost_page(kind, dtype, monkeypatch):
    if kind == "qwen3_next":  # it has experts
        interpreter.assume_rows_round_alike(monkeypatch)
    model, prompts = small(kind).to(dtype), random_prompts([29, 5], opening=3)
    decoding, arms = Decoding(5, frozenset(range(12)), presence_penalty=2.0), [SampleArm(1), ARMS[2]]
    cramped = engine_for(model, decoding, 3, cache_tokens=128)
    cramped.scheduler.chunk = 11
    assert_identical(decode(cramped, prompts, arms), decode(engine_for(model, decoding), prompts[::-1], arms))


def test_bursts_give_the_chains_of_single_steps():
    """End tokens, the context's end, a forced first token and a thinking budget all fall inside a burst."""
    model, prompts = small("llama"), random_prompts([4, 9])
    thinking = Thinking(3, (7, 8), lambda text: text[0] == prompts[0][0])
    decoding = Decoding(
        13,
        frozenset(range(10, 25)),
        context=19,
        top_k=40,
        presence_penalty=1.5,
        thinking=thinking,
        repetition_penalty=1.3,
    )
    arms = [*ARMS[:3], replace(GREEDY, first=77), SampleArm(0), HotArm(9)]
    got = decode(engine_for(model, decoding, 8), prompts, arms)
    want = decode(FastEngine(Runner(model, [0]), decoding, 8, {}, 2048), prompts, arms)
    assert {key: tokens for key, (tokens, _) in got.items()} == {key: tokens for key, (tokens, _) in want.items()}
    assert len({len(tokens) for tokens, _ in got.values()}) > 2 and got[prompts[0], GREEDY][0][3:5] == (7, 8)


def device_picks(logits, decoding, points, ranks=0):
    zeros = torch.zeros(len(logits), dtype=torch.long, device=DEVICE)
    points, seen = torch.as_tensor(points).float().to(DEVICE), zeros.to(torch.int8)
    ranks = zeros + torch.as_tensor(ranks).to(DEVICE)
    return sampler.pick(logits.to(DEVICE), decoding, seen, zeros, zeros, points, ranks, zeros - 1).tolist()


@pytest.mark.parametrize(
    ("vocabulary", "spread", "settings"),
    [(50, 2, {}), (70_000, 4, {}), (70_000, 1, {"top_p": 1.0}), (3000, 0.3, {"top_k": 20, "temperature": 1.3})],
)
def test_the_device_draws_what_the_host_draws(vocabulary, spread, settings):
    logits = torch.randn(12, vocabulary, generator=torch.Generator().manual_seed(1)) * spread
    logits[:, 3] = -torch.inf
    pickers, decoding = [Picker.of(SampleArm(i), (5,), 0) for i in range(len(logits))], Decoding(1, **settings)
    want = pick(logits, [Draw(row, picker, []) for row, picker in enumerate(pickers)], decoding)
    assert device_picks(logits, decoding, uniforms([p.stream for p in pickers], [0] * len(pickers))) == want


def test_equal_logits_rank_by_id_and_share_the_nucleus():
    logits = torch.tensor([[0.0, 2, -9, 2, 0, 0]]).repeat(6, 1)
    assert device_picks(logits, Decoding(1), [-1] * 6, range(6)) == [1, 3, 0, 4, 5, 2]
    # The weights are e², e², 1, 1, 1, so a nucleus of 0.9 ends at the second 1.
    edges = np.cumsum([0, np.e**2, np.e**2, 1, 1]) / (2 * np.e**2 + 2)
    points = [*(edges[:-1] + 1e-4), edges[3] - 1e-4, 1 - 1e-7]
    assert device_picks(logits, Decoding(1, temperature=1.0), points) == [1, 3, 0, 4, 0, 4]


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_logits_that_are_not_finite_are_an_error(bad):
    model = small("llama")

    def spoil(_, __, out):
        out[..., 5] = bad

    model.lm_head.register_forward_hook(spoil)
    with pytest.raises(GraftError, match="NaN"):
        decode(engine_for(model, Decoding(2)), random_prompts([2]), [GREEDY, SampleArm(0)])


def test_the_tiled_products_against_torch():
    rng = torch.Generator().manual_seed(0)
    x, matrices, biases = (torch.randn(*s, generator=rng).to(DEVICE) for s in ((150, 70), (3, 130, 70), (3, 130)))
    for stacked in (matrices, matrices.mT.contiguous().mT):
        want = [x @ matrix.T + bias for matrix, bias in zip(stacked, biases, strict=True)]
        torch.testing.assert_close(matmul.tiled(stacked[1], biases[1])(x), want[1], atol=1e-4, rtol=0)
        got = matmul.grouped(stacked, biases)(x, torch.tensor([0, 81, 81, 150], device=DEVICE))
        torch.testing.assert_close(got, torch.cat([want[0][:81], want[2][81:]]), atol=1e-4, rtol=0)


class Recorder(TorchDispatchMode):
    """Fails on what a CUDA graph cannot hold, and lists the rest."""

    WAITS = ("_local_scalar_dense", "nonzero", "lift_fresh", "masked_select", "unique", "equal", "is_nonzero", "item")

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.overloadpacket.__name__
        masked = name.startswith("index") and any(getattr(i, "dtype", None) == torch.bool for i in flat(args[1:2]))
        assert name.lstrip("_") not in [wait.lstrip("_") for wait in self.WAITS] and not masked, name
        self.calls.append((name, outline(args)))
        return func(*args, **kwargs or {})


def flat(items):
    return [leaf for item in items for leaf in (flat(item) if isinstance(item, list | tuple) else [item])]


def outline(args):
    return [tuple(x.shape) if isinstance(x, torch.Tensor) else x for x in flat(args)]


@pytest.mark.skipif(DEVICE == "cuda", reason="every test here captures real graphs")
@pytest.mark.parametrize("kind", ["llama", "gpt2", "qwen3_next", "gpt_oss", "gemma4_text"])
def test_a_step_is_safe_to_capture(kind, monkeypatch):
    engine, recorders = engine_for(small(kind), Decoding(2, presence_penalty=1.0)), []
    advance, launch = engine.stepper.advance, triton.runtime.interpreter.GridExecutor.__call__

    def recorded(size):
        recorders.append(Recorder())
        with recorders[-1], monkeypatch.context() as patch:
            for name in ("tolist", "numpy", "cpu"):
                patch.setattr(torch.Tensor, name, None)
            patch.setattr(torch, "from_numpy", None)
            patch.setattr(triton.runtime.interpreter.GridExecutor, "__call__", launched)
            return advance(size)

    def launched(kernel, *args, **kwargs):
        recorders[-1].calls.append((kernel.fn.__name__, kernel.grid, outline(args)))
        with _disable_current_modes(), monkeypatch.context() as inner:
            inner.setattr(torch.Tensor, "cpu", torch._C.TensorBase.cpu)
            launch(kernel, *args, **kwargs)

    monkeypatch.setattr(engine.stepper, "advance", recorded)
    decode(engine, random_prompts([3]), [GREEDY])
    decode(engine, random_prompts([3]), [BranchArm(2), ARMS[2]])
    assert len(recorders) >= 4 and {"_attend", "_merge", "_pick"} <= {call[0] for call in recorders[0].calls}
    assert all(recorder.calls == recorders[0].calls for recorder in recorders)


def test_each_kernel_compiles_for_ampere_ada_and_hopper():
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    environment["TRITON_DISABLE_LINE_INFO"] = "1"
    command = [sys.executable, "-m", "tests.engine.compiling"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    built = json.loads(done.stdout)
    assert set(built) == {
        "_store",
        "_attend",
        "_merge",
        "_recur",
        "_multiply",
        "_normalise",
        "_gate",
        "_pick",
        "_write",
    }
    assert all(set(cards) == {"80", "89", "90"} for cards in built.values())
    assert all(max(cards["89"].values()) <= 99 * 1024 for cards in built.values())  # its shared memory
    # Two builds could round differently, so a batch of any size must run the same one.
    assert {len(builds) for kernel in ("_attend", "_merge") for builds in built[kernel].values()} == {1}


def forgetful(self, layer, q, params):
    return attention.attend(q, *self.cache.layers[layer], self.packing, params._replace(window=20))


def by_the_batch(x, up):
    return torch.nn.functional.silu(x) * up * (1 + 1e-6 * x.shape[1])


def broken(*_):
    raise RuntimeError("no such instruction")


@pytest.mark.parametrize(
    ("owner", "name", "planted", "reason"),
    [
        (TritonMixer, "attend", forgetful, "differ from a plain forward pass"),
        (sys.modules["graft.engine.graphs"], "pick", lambda *args: args[-1] + 2, "the host picks"),
        (attention, "store", broken, "no such instruction"),
    ],
)
def test_a_wrong_kernel_is_caught_at_load(owner, name, planted, reason, monkeypatch, caplog):
    monkeypatch.setattr(owner, name, planted)
    monkeypatch.setattr("graft.engine.build._CPU_CHECK_ROWS", 3)
    monkeypatch.setattr("graft.engine.build.wants_triton", lambda *_: True)  # as on CUDA
    model = small("llama", num_hidden_layers=1)
    engine = build_engine(model, Decoding(4, top_p=1.0), [0], BOS, 16)
    assert engine.setup.kernels == "torch" and [reason in record.message for record in caplog.records] == [True]
    assert_exact(model, decode(engine, random_prompts([28]), ARMS))


def test_kernels_that_are_right_but_not_invariant_are_kept_and_recorded(monkeypatch):
    monkeypatch.setattr(elementwise, "gate", by_the_batch)
    monkeypatch.setattr("graft.engine.build._CPU_CHECK_ROWS", 17)
    setup = build_engine(small("llama", num_hidden_layers=1), Decoding(4), [0], BOS, 17, kernels="triton").setup
    assert (setup.kernels, setup.batch_invariant) == ("triton", False)


def test_the_first_try_is_in_a_child_and_its_verdict_is_remembered(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "sitecustomize.py").write_text("from tests.support import interpreter\ninterpreter.hasten()")
    monkeypatch.syspath_prepend(tmp_path)  # so the child's interpreter is as quick as this one
    model, decoding = small("qwen3_next"), Decoding(4)
    subprocess_check.check_in_subprocess(model, (Tap(0),), decoding, 2)
    crash = subprocess.CompletedProcess([], 1, b"", b"RuntimeError: CUDA error: an illegal memory access\nMore help.")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: crash)
    subprocess_check.check_in_subprocess(model, (Tap(0),), decoding, 2)
    for _ in range(2):  # another shape is tried anew, and then remembered too
        with pytest.raises(Unsupported, match="illegal memory access"):
            subprocess_check.check_in_subprocess(small("llama"), (Tap(0),), decoding, 2)
        monkeypatch.setattr(subprocess, "run", None)
