"""The CPU's shortcuts give the bits of the plain computations that they stand for."""

import pytest
import torch

from graft.engine.base import Decoding
from graft.engine.cache import CacheShape, PagedCache, PageTable
from graft.engine.kernels import mixer
from graft.engine.kernels.norms import swap_norms
from graft.engine.kernels.packing import Packing
from graft.engine.kernels.ragged import RaggedMixer
from graft.engine.sampler import sample
from tests.support.models import tiny_model


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt_oss"])
@torch.no_grad()
def test_a_norm_in_one_call_keeps_every_bit(kind, dtype):
    model = tiny_model(kind).to(dtype)
    norm = model.model.norm
    norm.weight.normal_()
    x = torch.randn(1, 300, len(norm.weight)).to(dtype)
    want = norm(x)
    swap_norms(model)
    assert "forward" in vars(norm) and torch.equal(norm(x), want)


@pytest.mark.parametrize("top_p", [0.3, 0.6, 0.9])
def test_a_draw_is_that_of_a_full_sort(top_p):
    rng = torch.Generator().manual_seed(0)
    logits = torch.randn(400, 500, generator=rng) * torch.linspace(0.5, 8, 400)[:, None]
    points = torch.rand(400, generator=rng, dtype=torch.float64)
    probs, order = (logits / 0.7).softmax(-1).sort(descending=True)
    want = []
    for mass, tokens, point in zip(probs.double().cumsum(-1), order, points, strict=True):
        nucleus = mass[mass >= top_p][0]
        want.append(int(tokens[mass > point * nucleus][0]))
    assert sample(logits, points, Decoding(1, top_p=top_p)).tolist() == want


def test_the_recurrence_has_the_same_bits_on_gathered_states_and_in_place(monkeypatch):
    counts, rng = [1, 5, 1, 3, 5], torch.Generator().manual_seed(0)
    q, k, v = torch.randn(3, sum(counts), 2, 20, generator=rng)
    decay, beta = torch.rand(2, sum(counts), 2, generator=rng)

    def recur(unsplit):
        monkeypatch.setattr(mixer, "_UNSPLIT", unsplit)
        cache = PagedCache(CacheShape((), ((2, 20, 20),), torch.float32, torch.device("cpu")), 256, len(counts))
        tables = [PageTable() for _ in counts]
        assert all(map(cache.reserve, tables, counts))
        cache.flush()
        return RaggedMixer(cache, Packing.of(tables, counts)).recur(0, q, k, v, decay, beta), cache.states[0]

    assert all(map(torch.equal, recur(unsplit=1600), recur(unsplit=1)))
