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


def _mixer(shape, slots, counts):
    """Return a step's mixer over a cache of seeded states, of which the step uses those in `slots`."""
    cache = PagedCache(CacheShape((), (shape,), torch.float32, torch.device("cpu")), 32, 12)
    cache.states[0].normal_(generator=torch.Generator().manual_seed(1))
    return RaggedMixer(cache, Packing.of([PageTable([0], 0, slot) for slot in slots], counts))


@pytest.mark.parametrize("unsplit", [1, 1600, 32768])
def test_the_recurrence_gives_each_sequence_the_bits_that_it_has_alone(monkeypatch, unsplit):
    slots, counts = [9, 2, 7, 4, 1, 8, 11], [1, 5, 1, 3, 5, 1, 1]
    rng = torch.Generator().manual_seed(0)
    q, k = torch.randn(2, sum(counts), 1, 20, generator=rng)
    inputs = q, k, torch.randn(sum(counts), 2, 20, generator=rng), *torch.rand(2, sum(counts), 2, generator=rng)
    monkeypatch.setattr(mixer, "_UNSPLIT", unsplit)
    together = _mixer((2, 20, 20), slots, counts)
    states = together.cache.states[0].clone()
    outputs = together.recur(0, *inputs).split(counts)

    for slot, count, output, *own in zip(slots, counts, outputs, *(x.split(counts) for x in inputs), strict=True):
        alone = _mixer((2, 20, 20), [slot], [count])
        assert torch.equal(alone.recur(0, *own), output)
        states[slot] = alone.cache.states[0][slot]
    assert torch.equal(together.cache.states[0], states)  # the slots between them too


def test_a_convolution_of_single_tokens_keeps_every_bit():
    rng = torch.Generator().manual_seed(0)
    x, weight = torch.randn(3, 37, generator=rng), torch.randn(37, 4, generator=rng)
    short, general = (_mixer((3, 37), [5, 2, 3], [1, 1, 1]) for _ in range(2))
    assert torch.equal(short.convolve(0, x, weight), mixer.Mixer.convolve(general, 0, x, weight))
    assert torch.equal(short.cache.states[0], general.cache.states[0])
