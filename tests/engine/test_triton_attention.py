"""Triton's attention on long chains, split over keys.

Under the interpreter these tests run Triton's own `dot`, unaltered. They show that the order of a token's sums does not
depend on its batch. How a card rounds those sums, only the check at load can show.
"""

import pytest
import torch

from tests.support import interpreter

pytest.importorskip("triton")

from graft.engine.attention_check import check_attention
from graft.engine.base import Unsupported
from graft.engine.bursts import triton_runner
from graft.engine.cache import PAGE
from graft.engine.kernels.cuda import attention
from graft.engine.kernels.cuda.attention import SPLIT
from graft.engine.kernels.mixer import AttentionParams
from graft.engine.kernels.packing import IDLE, Packing
from tests.engine.test_triton import DEVICE, small

interpreter.hasten()
HEADS, KEY, VALUE = 6, 24, 12
PAGES = 4 * SPLIT // PAGE
SINKS = torch.linspace(-2, 8, HEADS, device=DEVICE)
KINDS = {
    "plain": AttentionParams(0.3, None, None, None),
    "capped, with sinks": AttentionParams(0.9, None, 4.0, SINKS),
    "a window across splits": AttentionParams(0.3, SPLIT + 45, None, None),
    "a short window, with sinks": AttentionParams(0.3, 7, None, SINKS),
}


@pytest.fixture
def two_lanes(monkeypatch):
    """With two lanes, a thousand keys go round them twice."""
    monkeypatch.setattr(attention, "lane_count", lambda _: 2)


def random(*shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(DEVICE)


def packing_of(positions, owners, pages):
    at, owners = torch.tensor(positions, device=pages.device), torch.tensor(owners, device=pages.device)
    return Packing(at, owners, owners, owners, owners, pages)


def paged(key_heads):
    """Two sequences' keys and values [sequences, heads, positions, width], their pools, and their shuffled pages."""
    pages = torch.randperm(2 * PAGES, generator=torch.Generator().manual_seed(0)).view(2, PAGES).to(DEVICE)
    texts = [random(2, key_heads, PAGES * PAGE, width, seed=width) for width in (KEY, VALUE)]
    pools = [text.new_empty(key_heads, 2 * PAGES, PAGE * text.shape[-1]) for text in texts]
    for pool, text in zip(pools, texts, strict=True):
        pool[:, pages] = text.transpose(0, 1).reshape(key_heads, 2, PAGES, -1)
    return texts, pools, pages


def plain_attention(q, keys, values, position, params):
    """A sink is one more key, whose value is zero."""
    seen = slice(max(position + 1 - (params.window or position + 1), 0), position + 1)
    keys, values = (x[:, seen].repeat_interleave(HEADS // len(x), 0) for x in (keys, values))
    scores = torch.einsum("hd,hkd->hk", q, keys) * params.scale
    if params.cap:
        scores = torch.tanh(scores / params.cap) * params.cap
    if params.sinks is not None:
        scores = torch.cat([scores, params.sinks[:, None]], 1)
    return torch.einsum("hk,hkd->hd", scores.softmax(1)[:, : keys.shape[1]], values)


@pytest.mark.parametrize("kind", KINDS)
def test_it_equals_torch_on_both_sides_of_each_edge(kind, two_lanes):
    (keys, values), pools, pages = paged(key_heads=2)
    positions, owners = [0, SPLIT - 1, SPLIT, IDLE, 2 * SPLIT + 3, 4 * SPLIT - 1], [0, 1, 0, 0, 0, 1]
    q = random(HEADS, len(positions), KEY, seed=1)
    got = attention.attend(q, *pools, packing_of(positions, owners, pages), KINDS[kind])
    for token, (position, owner) in enumerate(zip(positions, owners, strict=True)):
        if position == IDLE:
            assert not got[token].any()
        else:
            want = plain_attention(q[:, token], keys[owner], values[owner], position, KINDS[kind])
            torch.testing.assert_close(got[token], want, atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", ["capped, with sinks", "a window across splits"])
def test_a_decoded_token_has_the_bits_that_a_prefill_gives_it(kind, monkeypatch):
    """The decode has a program for each lane and a narrow page table. The prefill has one, and several launches."""
    _, pools, pages = paged(key_heads=1)
    positions, owners = [3, IDLE, 2 * SPLIT - 1, 2 * SPLIT, 2 * SPLIT + 1], [0, 0, 1, 1, 1]
    q = random(HEADS, len(positions), KEY, seed=1)
    monkeypatch.setattr(attention, "_programs_wanted", lambda: 1)
    monkeypatch.setattr(attention, "WORKSPACE_BYTES", 3000)
    prefilled = attention.attend(q, *pools, packing_of(positions, owners, pages), KINDS[kind])
    monkeypatch.setattr(attention, "_programs_wanted", lambda: 4096)
    for token in (2, 3):
        own = pages[1:, : positions[token] // PAGE + 1]
        decoded = attention.attend(q[:, [token]], *pools, packing_of([positions[token]], [0], own), KINDS[kind])
        assert torch.equal(decoded[0], prefilled[token])


class NotingKernel:
    """Stands in for a kernel, and keeps each launch's grid and arguments."""

    def __init__(self):
        self.launches = []

    def __getitem__(self, grid):
        return lambda *args, **_: self.launches.append((grid, args))


def launches_at_32k(rows, heads, key_heads, monkeypatch):
    """Meta tensors have no values, so this also fails if the host reads a position."""
    kernel = NotingKernel()
    monkeypatch.setenv("TRITON_INTERPRET", "0")  # for a card's grids
    monkeypatch.setattr(attention, "_attend", kernel)
    monkeypatch.setattr(attention, "_merge", NotingKernel())
    with torch.device("meta"):
        pool = torch.empty(key_heads, 9999, PAGE * 128)
        packing = packing_of([0] * rows, [0] * rows, torch.empty(rows, 32_768 // PAGE))
        attention.attend(torch.empty(heads, rows, 128), pool, pool, packing, KINDS["plain"])
    return kernel.launches


@pytest.mark.parametrize(("heads", "key_heads"), [(16, 2), (32, 8), (32, 32)])
def test_a_long_chain_fills_a_card_and_a_full_batch_fits_the_workspace(heads, key_heads, monkeypatch):
    ((grid, _),) = launches_at_32k(16, heads, key_heads, monkeypatch)  # the smallest bucket
    assert grid[1] * grid[2] >= 128
    launches = launches_at_32k(1024, heads, key_heads, monkeypatch)
    assert sum(grid[0] for grid, _ in launches) == 1024
    workspace = {id(tensor): tensor.nbytes for _, args in launches for tensor in args[3:6]}
    assert sum(workspace.values()) <= 128 * 2**20


@pytest.mark.parametrize(("kind", "dtype"), [("gpt_oss", torch.float32), ("gemma2", torch.bfloat16)])
def test_the_check_at_load_passes_the_real_kernels(kind, dtype):
    assert check_attention(triton_runner(small(kind).to(dtype), [], 4), rows=2)


def test_the_check_at_load_sees_faults_that_begin_at_the_second_split(monkeypatch):
    runner, attend = triton_runner(small("llama", num_hidden_layers=1), [], 4), attention.attend

    def one_split(q, keys, values, packing, params):
        return attend(q, keys, values, packing, params._replace(window=SPLIT))

    def by_the_batch(q, keys, values, packing, params):
        long = (packing.positions >= SPLIT)[:, None, None]
        return attend(q, keys, values, packing, params) * (1 + 1e-6 * q.shape[1] * long)

    monkeypatch.setattr(attention, "attend", one_split)
    with pytest.raises(Unsupported, match=f"attention over {SPLIT + 1} keys"):
        check_attention(runner, rows=2)
    monkeypatch.setattr(attention, "attend", by_the_batch)
    assert not check_attention(runner, rows=2)
