import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from graft.edits import Edit
from graft.engine.base import Decoding
from graft.models.spelling import spell
from graft.probes.states import StateReader
from graft.probes.tracing import Replay, outside_sampler
from tests.support.models import hooked_logits, random_prompts, tiny_model, tiny_tokenizer

PROMPT, REPLY = random_prompts([9, 20])


@pytest.mark.parametrize(("top_k", "top_p"), [(None, 0.9), (5, 1.0), (12, 0.6), (None, 1.0)])
def test_the_marked_tokens_are_those_that_transformers_cuts_off(top_k, top_p):
    scores = 2 * torch.randn(1, 60, generator=torch.Generator().manual_seed(0))
    kept = scores
    for warper in (TemperatureLogitsWarper(0.7), TopKLogitsWarper(top_k or 60), TopPLogitsWarper(top_p)):
        kept = warper(None, kept)
    decoding = Decoding(1, temperature=0.7, top_k=top_k, top_p=top_p)
    marked = outside_sampler(scores.expand(60, -1), torch.arange(60)[:, None], decoding, slack=1e-5)
    assert torch.equal(marked, kept[0].isinf())


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gemma3n_text", "lfm2", "bloom"])
def test_a_replay_has_a_hooked_passs_output(kind):
    model = tiny_model(kind)
    edit = None if kind == "bloom" else Edit("zero", 1)
    replay = Replay(StateReader(model, [], None, 0), PROMPT, REPLY, edit)
    logits = hooked_logits(model, [*PROMPT, *REPLY[:-1]], 1, edit and (lambda _, out: out[8].zero_()))[8:]
    expected = torch.distributions.Categorical(logits=logits)
    output, lens = replay.output(Decoding(1)), replay.lens(range(20))
    torch.testing.assert_close(output.log_prob, expected.log_prob(torch.tensor(REPLY)), atol=1e-4, rtol=0)
    torch.testing.assert_close(output.entropy, expected.entropy(), atol=1e-4, rtol=0)
    torch.testing.assert_close(lens.log_prob[:, -1], output.log_prob)
    assert torch.equal(output.likeliest, logits.argmax(-1))


@torch.no_grad()
def test_the_lens_reads_each_block_and_holds_few_logits():
    model, sizes = tiny_model(), []
    prompt, reply = random_prompts([9, 300])
    hidden = model(torch.tensor([[*prompt, *reply[:-1]]]), output_hidden_states=True).hidden_states[2][0, 8:]
    expected = model.lm_head(model.model.norm(hidden)).softmax(-1).topk(5)
    model.lm_head.register_forward_hook(lambda _, __, logits: sizes.append(logits.shape[:-1].numel()))
    replay = Replay(StateReader(model, [], None, 0), prompt, reply)
    lens = replay.lens(range(300))
    torch.testing.assert_close(replay.states[:, 1], hidden)
    torch.testing.assert_close(lens.probs[:, 1], expected.values)
    assert torch.equal(lens.tokens[:, 1], expected.indices)
    assert max(sizes) <= 128


def test_a_character_of_several_tokens_is_spelled_whole():
    tokenizer = tiny_tokenizer()
    assert spell(tokenizer, tokenizer.encode("a €é", add_special_tokens=False)) == ["a", " ", "", "", "€", "", "é"]
