"""Tensors, functions and arms in `graft.grafted`, decoding and on finished texts, against hooks written by hand."""

# nnsight runs a trace's body itself, so a `with` inside one cannot be merged with it.
# ruff: noqa: SIM117

from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, decoders
from tokenizers.models import WordLevel
from transformers import PreTrainedTokenizerFast

import graft
from graft.vectors.definitions import _VECTORS
from tests.interop.test_hosts import HOSTS, fingerprint, generate, load, padded
from tests.support.models import VOCABULARY, random_prompts, save_checkpoint, tiny_model
from tests.support.places import editing

PROMPTS = random_prompts([12, 7])
REPLIES = [(5, 9, 6, 7, 8), (6, 7, 9, 6, 7, 4)]
ROWS = torch.randn(4, 48, generator=torch.Generator().manual_seed(0))
V = ROWS[0]
U = V / V.norm()
HEAD = 16  # its width, which is not the model's over its 4 heads
NUMERALS = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(WordLevel({f"<{n}>": n for n in range(VOCABULARY)})))
NUMERALS.backend_tokenizer.decoder = decoders.Fuse()


def every(prompt, reply):
    return range(len(prompt) - 1, len(prompt) + len(reply))


def last(prompt, reply):
    return [len(prompt) - 1]


def token(*sought):
    def positions(prompt, reply):
        ends = [end for end in range(len(sought), len(reply) + 1) if tuple(reply[end - len(sought) : end]) == sought]
        return [len(prompt) + end - 1 for end in ends[:1]]

    return positions


# The arguments; then by hand the blocks, the component, the positions, and h from (h, block, the prompt's states).
CASES = [
    ({"graft": V, "layer": 1}, [1], "block", last, lambda h, *_: V),
    ({"graft": V.numpy(), "operation": "ablate", "layer": "0..2", "at": "every"}, [0, 1, 2], "block", every,
     lambda h, *_: h - (h @ U) * U),
    ({"graft": V, "operation": "clamp", "strength": 9, "layer": 1, "component": "mlp", "at": "prompt:2..-2"},
     [1], "mlp", lambda prompt, _: range(2, len(prompt) - 1), lambda h, *_: h + (9 - h @ U) * U),
    ({"graft": ROWS, "operation": "add", "layer": range(1, 3), "at": "step:2"}, [1, 2], "block",
     lambda prompt, _: [len(prompt) + 1], lambda h, block, _: h + ROWS[block]),
    ({"graft": lambda h: -3 * h, "layer": 0, "component": "head:3", "at": "every"}, [0], 3, every,
     lambda h, *_: -3 * h),
    ({"graft": lambda site, rng: site.states[1], "layer": 1}, [1], "block", last, lambda h, _, states: states[1]),
    ({"graft": "add:avg*-9@0..1.head:1/every#2"}, [0, 1], 1, every, lambda h, _, states: h - 9 * states.mean(0)),
    ({"graft": "ablate:avg@1..2/prompt:3..5"}, [1, 2], "block", lambda *_: [3, 4, 5],
     lambda h, _, states: h - (h @ states.mean(0)) * states.mean(0) / states.mean(0).norm() ** 2),
]  # fmt: skip


@torch.no_grad()
def by_hand(model, prompt, reply, blocks, component, positions, change):
    def edit(block, _, states):
        before = states[: len(prompt)].clone()
        for position in positions(prompt, reply):
            if position < len(states):
                states[position] = change(states[position].clone(), block, before)

    def edit_head(block, _, args):
        edit(block, None, args[0][0, :, HEAD * component : HEAD * (component + 1)])

    with ExitStack() as stack:
        for block in blocks:
            if isinstance(component, int):
                projection = model.model.layers[block].self_attn.o_proj
                stack.enter_context(projection.register_forward_pre_hook(partial(edit_head, block)))
            else:
                stack.enter_context(editing(model, block, component, partial(edit, block)))
        return model(torch.tensor([[*prompt, *reply]]), use_cache=False).logits[0]


def assert_greedy(model, replies, *hook):
    for prompt, reply in zip(PROMPTS, replies, strict=True):
        assert by_hand(model, prompt, reply[:-1], *hook)[len(prompt) - 1 :].argmax(-1).tolist() == list(reply)


@torch.no_grad()
def logits_of(host, model, ids, mask):
    if host == "nnsight":
        with model.trace({"input_ids": ids, "attention_mask": mask}):
            logits = model.lm_head.output.save()
        return logits  # noqa: RET504 (a trace's body cannot return)
    out = model(ids, attention_mask=mask)
    return out if host == "lens" else out.logits


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_checkpoint(tmp_path_factory.mktemp("four-blocks"), num_hidden_layers=4)


@pytest.mark.parametrize("host", HOSTS)
def test_decoding_a_padded_batch_equals_a_hook(host, folder):
    model, plain = load(host, folder), load("transformers", folder)
    clean = generate(host, model, PROMPTS)
    before, known = fingerprint(model), set(_VECTORS)
    sought = {"graft": "zero", "layer": "0..1", "at": f"token:{clean[0][0]}><{clean[0][1]}>", "tokenizer": NUMERALS}
    for arguments, *hook in [*CASES, (sought, [0, 1], "block", token(*clean[0][:2]), lambda h, *_: 0 * h)]:
        with graft.grafted(model, **arguments):
            got = generate(host, model, PROMPTS)
            assert got == generate(host, model, PROMPTS, cached=False) != clean, arguments
        assert_greedy(plain, got, *hook)
    assert fingerprint(model) == before and set(_VECTORS) == known


@pytest.mark.parametrize("host", HOSTS)
def test_a_finished_text_equals_a_hook_with_padding_on_either_side(host, folder):
    model, plain = load(host, folder), load("transformers", folder)
    texts = [(*prompt, *reply) for prompt, reply in zip(PROMPTS, REPLIES, strict=True)]
    left = padded(texts)
    right = tuple(part.flip(1) for part in padded([text[::-1] for text in texts]))
    sought = {"graft": "avg@1/token:6><7", "strength": 0.5, "tokenizer": NUMERALS}
    for arguments, *hook in [
        *CASES,
        (sought, [1], "block", token(6, 7), lambda h, _, states: (h + states.mean(0)) / 2),
    ]:
        for ids, mask in (left, right):
            with graft.grafted(model, **arguments, prompt_length=torch.tensor([12, 7])):
                logits = logits_of(host, model, ids, mask)
            for row in range(2):
                want = by_hand(plain, PROMPTS[row], REPLIES[row], *hook)
                torch.testing.assert_close(logits[row, mask[row].bool()], want, atol=5e-4, rtol=0)


def test_generate_goes_on_from_part_of_a_reply():
    model, (arguments, *hook) = tiny_model(), CASES[6]
    ids, mask = padded([(*prompt, 5, 6) for prompt in PROMPTS])
    options = {"do_sample": True, "num_return_sequences": 2, "output_logits": True, "return_dict_in_generate": True}
    with graft.grafted(model, **arguments, prompt_length=[12, 7]):
        out = model.generate(ids, attention_mask=mask, max_new_tokens=3, eos_token_id=[], **options)
    for row, got in enumerate(torch.stack(out.logits, 1)):
        want = by_hand(model, PROMPTS[row // 2], out.sequences[row, 12:-1].tolist(), *hook)
        torch.testing.assert_close(got, want[-3:], atol=5e-4, rtol=0)


def test_a_token_is_found_through_rejected_drafts():
    model, ids = tiny_model(), torch.tensor([PROMPTS[1] * 2])

    def generated(**options):
        return model.generate(ids, max_new_tokens=8, eos_token_id=[], **options)

    for sought in {*generated()[0, 14:18].tolist(), *PROMPTS[1][:3]}:
        with graft.grafted(model, "zero", layer=0, at=f"token:<{sought}>", tokenizer=NUMERALS):
            assert torch.equal(generated(prompt_lookup_num_tokens=3), generated())


def test_a_token_in_the_prompt_alone_is_not_applied():
    model = tiny_model()
    context = graft.grafted(model, "zero@1/token:<5>", prompt_length=2, tokenizer=NUMERALS)
    with context:
        model(torch.tensor([[4, 5, 6, 7], [4, 6, 5, 7]]))
    assert context.applied == [False, True]
    with pytest.raises(graft.GraftError, match="num_beams=1"), context:
        model.generate(torch.tensor([[4, 5]]), num_beams=2, max_new_tokens=2)


@torch.no_grad()
def test_an_arm_takes_its_vector_from_a_file_and_contexts_nest(tmp_path):
    model, ids = tiny_model(), torch.tensor(PROMPTS[:1])
    np.save(tmp_path / "rows.npy", ROWS.numpy())
    with graft.grafted(model, "add:feature-2*2@1", vectors=f"{tmp_path}/rows.npy:2"):
        with graft.grafted(model, V, layer=1, operation="add"), graft.grafted(model, {1: -V}, layer=1, operation="add"):
            logits = model(ids).logits[0]
    want = by_hand(model, PROMPTS[0], (), [1], "block", last, lambda h, *_: h + 2 * ROWS[2])
    torch.testing.assert_close(logits, want, atol=5e-4, rtol=0)


@torch.no_grad()
def test_each_hosts_own_reading_sees_a_heads_edit(folder):
    bridge, traced, ids = load("lens", folder), load("nnsight", folder), torch.tensor(PROMPTS[:1])
    with graft.grafted(bridge, "zero@0..1.head:2"):
        heads = bridge.run_with_cache(ids)[1]["blocks.1.attn.hook_z"]
    with traced.trace({"input_ids": ids}):
        with graft.grafted(traced, "zero@0..1.head:2"):
            joined = traced.model.layers[1].self_attn.o_proj.input.save()
    assert heads[0, -1].any(-1).tolist() == [True, True, False, True]
    torch.testing.assert_close(joined, heads.flatten(2), atol=5e-4, rtol=0)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"graft": V[:47]}, "width of 47"), ({"graft": V, "component": "head:0"}, "width of 48.* 16"),
     ({"graft": ROWS[:3]}, "each of the model's 4 blocks"), ({"graft": {0: V}, "layer": 1}, "nothing for block 1"),
     ({"graft": V / 0}, "NaN"), ({"graft": lambda h: h.sum()}, r"shape \(\)"), ({"operation": "push"}, "Bad operation"),
     ({"graft": "add:avg", "operation": "clamp"}, "operation of its own"),
     ({"graft": "avg@1", "at": "every"}, "Leave out"), ({"layer": "all"}, "Bad layer"), ({"vectors": V}, "Bad vectors"),
     ({"graft": "avg@2..4"}, "out of range"), ({"layer": range(-1, 2)}, "out of range"),
     ({"at": "token:x"}, "pass tokenizer="), ({"prompt_length": 0}, "Bad prompt_length"),
     ({"prompt_length": 8}, "row 1 has only 7"), ({"prompt_length": [3] * 3}, "3 numbers for 2 rows")],
)  # fmt: skip
def test_a_fault_is_named_and_leaves_nothing_behind(wrong, message):
    model, known = tiny_model(), set(_VECTORS)
    with pytest.raises(graft.GraftError, match=message), graft.grafted(model, **{"graft": "avg", **wrong}):
        logits_of("transformers", model, *padded(PROMPTS))
    assert set(_VECTORS) == known
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())
