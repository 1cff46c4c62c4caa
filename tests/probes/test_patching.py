import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graft.probes import patching
from graft.probes.alignment import align
from graft.probes.patching import patch_map
from tests.support.models import tiny_model

RECIPIENT = (1, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49)
DONORS = {
    "same length": (1, 40, 41, 90, 43, 44, 91, 46, 47, 48, 49),
    "longer": (1, 40, 41, 90, 91, 92, 43, 44, 46, 47, 48, 49),
    "another start": (7, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49),
}
MATCHES = {"longer": [0, 1, 2, None, 6, 7, None, 8, 9, 10, 11, 12]}
ANSWER = (60, 61)


@torch.no_grad()
def loop(model, donor, matches, over):
    """One uncached pass a cell, with hooks on the model's own modules."""
    blocks = model.transformer.h if hasattr(model, "transformer") else model.model.layers
    heads = model.config.num_attention_heads

    def score(text, block=None, change=None):
        def on_block(_, __, output):
            change(output if isinstance(output, torch.Tensor) else output[0])

        if block is None:
            handle = None
        elif over == "position":
            handle = block.register_forward_hook(on_block)
        else:
            handle = projection(block).register_forward_pre_hook(lambda _, args: change(args[0]))
        logits = model(torch.tensor([[*text, ANSWER[0]]]), use_cache=False).logits[0, -2:]
        if handle:
            handle.remove()
        return logits.log_softmax(-1)[[0, 1], ANSWER].sum().item()

    def projection(block):
        names = ("self_attn.o_proj", "self_attn.out_proj", "attn.c_proj", "self_attention.dense")
        return next((module for name, module in block.named_modules() if name in names), None)

    ours = [position for position, theirs in enumerate(matches) if theirs is not None]
    expected = torch.full((len(blocks), heads if over == "head" else len(matches)), torch.nan, dtype=torch.float64)
    clean = score(RECIPIENT)
    for layer, block in enumerate(blocks):
        if over == "head" and not projection(block):
            continue
        seen = []
        score(donor, block, lambda states, seen=seen: seen.append(states.clone()))
        for column in range(heads) if over == "head" else ours:

            def change(states, column=column, donated=seen[0]):
                width = states.shape[-1] // heads
                part = slice(column * width, (column + 1) * width) if over == "head" else slice(None)
                for position in ours if over == "head" else [column]:
                    states[0, position, part] = donated[0, matches[position], part]

            expected[layer, column] = score(RECIPIENT, block, change) - clean
    return expected, clean, score(donor)


# Llama has grouped queries, and heads of width 16 in a model of width 48 with 4 heads. The window is 9 tokens.
@pytest.mark.parametrize("over", ["position", "head"])
@pytest.mark.parametrize(
    ("kind", "donor", "shared"),
    [
        ("llama", "same length", True),
        ("llama", "longer", True),
        ("gemma2", "longer", True),
        ("gpt2", "another start", True),
        ("lfm2", "longer", False),
        ("bloom", "same length", False),
    ],
)
def test_a_map_is_a_loop_of_hooked_passes(kind, donor, shared, over):
    model = tiny_model(kind)
    matches = MATCHES.get(donor, list(range(12)))
    found = patch_map(model, RECIPIENT, DONORS[donor], ANSWER, over)
    expected, clean, donors = loop(model, DONORS[donor], matches, over)
    assert (found.shared, found.aligned) == (shared, matches)
    assert expected.nan_to_num().abs().max() > 0.01
    torch.testing.assert_close(found.changes, expected, atol=1e-4, rtol=0, equal_nan=True)
    assert (found.recipient, found.donor) == pytest.approx((clean, donors), abs=1e-4)


def test_prefixes_are_shared_and_the_size_of_a_pass_changes_nothing(monkeypatch):
    model = tiny_model()
    computed = []
    for block in model.model.layers:
        block.mlp.register_forward_hook(lambda _, args, __: computed.append(args[0].shape[:2].numel()))
    whole = patch_map(model, RECIPIENT, DONORS["same length"], ANSWER, "position")
    # From each of the 9 positions that differ on, blocks 1 to 3 get the clean row and the patches under them.
    patches = sum(range(1, 10)) * (2 + 3 + 4)
    whole_passes = 7 * 4 * 12  # the donor's, the clean ones and the trial's; a loop would take 36 more
    assert patches < sum(computed) <= patches + whole_passes
    # Its last block's states at the answer's positions are all that the answer is read from.
    assert whole.changes[-1].sum() == pytest.approx(whole.donor - whole.recipient, abs=1e-4)
    assert not whole.changes[:, :3].any()
    monkeypatch.setattr(patching, "_PASS_LOGITS", 1)
    alone = patch_map(model, RECIPIENT, DONORS["same length"], ANSWER, "position")
    torch.testing.assert_close(alone.changes, whole.changes, atol=1e-4, rtol=0)


@given(st.lists(st.integers(0, 4), max_size=12), st.lists(st.integers(0, 4), max_size=12))
def test_alignment_keeps_order_and_the_cue(one, other):
    one, other = [*one, 0, 9], [*other, 0, 9]
    aligned = align(one, other)
    pairs = [(ours, theirs) for ours, theirs in enumerate(aligned) if theirs is not None]
    assert len(aligned) == len(one) and aligned[-2:] == [len(other) - 2, len(other) - 1]
    assert [theirs for _, theirs in pairs] == sorted({theirs for _, theirs in pairs})
    assert len(one) == len(other) or all(one[ours] == other[theirs] for ours, theirs in pairs)
