import pytest
import torch

from graft.engine.fast import FastEngine
from graft.models.anatomy import blocks_of
from graft.probes.last_token import LastTokenReader, _one_by_one
from tests.support.models import random_prompts, tiny_model


@torch.no_grad()
def hooked_states(model, prompt):
    states = []
    hooks = [block.register_forward_hook(lambda _, __, out: states.append(out[0, -1])) for block in blocks_of(model)]
    model(torch.tensor([prompt]), use_cache=False)
    for hook in hooks:
        hook.remove()
    return torch.stack(states)


@pytest.mark.parametrize("kind, chunk", [("llama", 512), ("llama", 24), ("qwen3_5_text", 24)])
def test_states_equal_an_uncached_pass_and_an_opening_is_computed_once(kind, chunk):
    model = tiny_model(kind)
    prompts = random_prompts([41, 45, 70, 43, 64, 65, 40, 33, 50], opening=40)
    prompts += [prompts[2], prompts[2][:60], (5,)]
    want = {prompt: hooked_states(model, prompt) for prompt in prompts}
    reader = LastTokenReader(model, 70)
    engine = reader.engine
    assert isinstance(engine, FastEngine)
    engine.scheduler.chunk = chunk
    free = engine.cache.free_pages
    for got in (dict(reader.read(prompts)), dict(_one_by_one(model, prompts))):
        torch.testing.assert_close(got, want, atol=2e-4, rtol=1e-4)
    assert engine.cache.free_pages == free
    if not engine.cache.recurrent:
        assert engine.computed <= sum(map(len, want)) - 9 * 33  # ten distinct prompts share 33 tokens at least
