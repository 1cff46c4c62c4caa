import numpy as np
import pytest
import torch
from scipy import special, stats

from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.sampler import Draw, Picker, pick, sample, uniforms
from graft.errors import GraftError
from graft.models.prompts import Prompter
from tests.support.models import decode, hooked_logits, plain_logits, random_prompts, tiny_model, tiny_tokenizer


def nucleus(logits, temperature, top_p):
    probs = special.softmax(np.asarray(logits, float) / temperature)
    kept, mass = np.zeros_like(probs), 0.0
    for token in np.argsort(-probs):
        kept[token] = probs[token]
        mass += probs[token]
        if mass >= top_p:
            break
    return kept / kept.sum()


def assert_follows(tokens, exact):
    counts = np.bincount(tokens, minlength=len(exact))
    assert not counts[exact == 0].any()
    # Pool rare tokens, in order of probability, so that every cell expects enough draws.
    order = np.argsort(-exact)
    cells = np.unique(np.floor((exact[order].cumsum() - exact[order]) * 40).clip(max=39), return_inverse=True)[1]
    seen, expected = np.bincount(cells, counts[order]), np.bincount(cells, exact[order]) * len(tokens)
    assert stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue > 1e-3


@pytest.mark.parametrize(
    ("vocabulary", "spread", "temperature", "top_p"),
    [(50, 2, 0.7, 0.9), (3000, 4, 0.7, 0.9), (3000, 2, 1.0, 0.9), (3000, 0.3, 1.3, 0.95), (500, 2, 0.7, 1.0)],
)
def test_frequencies(vocabulary, spread, temperature, top_p):
    logits = torch.randn(1, vocabulary, generator=torch.Generator().manual_seed(1)) * spread
    pickers = [Picker.of(SampleArm(i), (5, 6), 0) for i in range(60)]
    draws = [Draw(0, picker, [0] * step) for picker in pickers for step in range(100)]
    tokens = pick(logits, draws, Decoding(1, temperature=temperature, top_p=top_p))
    assert_follows(tokens, nucleus(logits[0], temperature, top_p))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_wide_nucleus_draws_as_from_a_full_ranking(dtype):
    logits = (torch.randn(200, 5000, generator=torch.Generator().manual_seed(0)) * 0.5).to(dtype)
    points, top = uniforms(range(200), [0] * 200), logits.float().softmax(-1).topk(5000)
    mass = top.values.cumsum(-1, dtype=torch.float64)
    aims = points[:, None] * mass.gather(-1, (mass < 0.9).sum(-1, keepdim=True))
    want = top.indices.gather(-1, (mass <= aims).sum(-1, keepdim=True))[:, 0]
    assert torch.equal(sample(logits, points, Decoding(1, temperature=1.0)), want)


def test_top_k_and_presence_penalty():
    logits, seen = torch.randn(1, 200, generator=torch.Generator().manual_seed(1)) * 2, list(range(0, 200, 2)) * 2
    draws = [Draw(0, Picker.of(SampleArm(i), (5, 6), 0), seen) for i in range(5000)]
    decoding = Decoding(1, temperature=0.8, top_p=0.95, top_k=20, presence_penalty=1.5)
    scores = logits[0].numpy() - 1.5 * (np.arange(200) % 2 == 0)
    scores[np.argsort(scores)[:-20]] = -np.inf
    assert_follows(pick(logits, draws, decoding), nucleus(scores, 0.8, 0.95))
    assert pick(logits, [Draw(0, Picker.of(GREEDY, (5,), 0), range(200))], decoding) == [logits.argmax()]


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_a_thinking_budget_closes_only_an_open_block(kind):
    model, prompter, arms = tiny_model(kind), Prompter(tiny_tokenizer(), ""), [GREEDY, SampleArm(0)]
    thinking = prompter.thinking(3)
    prompts = [tuple(prompter.tokenizer(text).input_ids) for text in ("a<think>\n", "a<think>\n\n</think>", "a")]
    free, budgeted = (decode(build_engine(model, Decoding(16, thinking=t)), prompts, arms) for t in (None, thinking))
    for (prompt, arm), (tokens, logits) in budgeted.items():
        if prompt == prompts[0]:
            assert tokens[:3] == free[prompt, arm][0][:3] and prompter.decode(tokens[3:]).startswith("</think>\n\n")
            torch.testing.assert_close(logits, plain_logits(model, prompt, tokens, arm), atol=1e-3, rtol=0)
        else:
            assert tokens == free[prompt, arm][0]


def test_the_checkpoints_generation_config_is_ignored():
    model, (prompt,) = tiny_model(), random_prompts([30])
    model.generation_config.update(do_sample=True, top_k=2, temperature=0.1, repetition_penalty=5.0)
    engine = build_engine(model, Decoding(1))
    engine.submit("p", prompt, [SampleArm(i) for i in range(5000)])
    tokens = [chain.tokens[0] for chain in engine.drain()]
    assert_follows(tokens, nucleus(hooked_logits(model, prompt)[-1], 0.7, 0.9))


def test_streams_match_splitmix64s_published_output():
    assert uniforms([1234567] * 2, [0, 1]).tolist() == [
        (value >> 11) / 2**53 for value in (6457827717110365317, 3203168211198807973)
    ]


def test_a_stream_depends_on_seed_prompt_and_arm():
    cases = [(SampleArm(i), prompt, seed) for i in (0, 1) for prompt in ((1,), (2,)) for seed in (0, 1)]
    assert len({Picker.of(*case).stream for case in cases}) == len(cases)


@pytest.mark.parametrize("arm", ["greedy", "sample:0"])
def test_nan_logits_are_an_error(arm):
    with pytest.raises(GraftError, match="NaN"):
        pick(torch.full((1, 99), torch.nan), [Draw(0, Picker.of(parse_arm(arm), (1,), 0), [])], Decoding(1))
