"""Tiny random models, and a plain forward pass that shares no code with the engine."""

from copy import deepcopy

import torch
from tokenizers import Tokenizer, decoders, pre_tokenizers, processors
from tokenizers.models import BPE
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from graft.arms.greedy import GREEDY
from graft.records import seed_of

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY = 300
BOS = 1
COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": 48,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "max_position_embeddings": 512,
    "bos_token_id": BOS,
    "eos_token_id": 2,
    "pad_token_id": 0,
    # Large enough for attention to matter, so that a wrong cache changes the logits.
    "initializer_range": 0.15,
}
GATED = {"intermediate_size": 72, "num_key_value_heads": 2, "head_dim": 16}
EXPERTS = {"moe_intermediate_size": 24, "num_experts": 4, "num_experts_per_tok": 2}
HYBRID = {
    **GATED,
    "layer_types": ["linear_attention", "full_attention"] * 2,
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 12,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
# Blocks 2 and 3 read the keys and values of blocks 0 and 1.
SHARED = {
    **GATED,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "sliding_window": 9,
    "num_kv_shared_layers": 2,
    "vocab_size_per_layer_input": VOCABULARY,
    "hidden_size_per_layer_input": 8,
}
ARCHITECTURES = {
    "llama": GATED,
    "qwen2": {**GATED, "use_sliding_window": True, "sliding_window": 40, "max_window_layers": 2},
    "qwen3": GATED,
    "mistral": {**GATED, "sliding_window": 9},
    "gemma2": {**GATED, "sliding_window": 9, "attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 7},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "qwen3_moe": {**GATED, **EXPERTS},
    "gpt_oss": {**GATED, "num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 9},
    "qwen3_5_text": HYBRID,
    "qwen3_next": {**HYBRID, **EXPERTS, "shared_expert_intermediate_size": 20},
    "gemma4_text": {**SHARED, "global_head_dim": 32},
    "gemma3n_text": {**SHARED, "laurel_rank": 4, "activation_sparsity_pattern": [0.5, 0.0, 0.0, 0.0]},
    # Its rotary table switches past 36 tokens.
    "phi3": {
        "intermediate_size": 72,
        "num_key_value_heads": 2,
        "original_max_position_embeddings": 36,
        "rope_parameters": {"rope_type": "longrope", "short_factor": [1.0] * 6, "long_factor": [3.0] * 6},
    },
    "lfm2": {**GATED, "layer_types": ["conv", "full_attention"] * 2},
}
# What their attention or MLP module gives is not what joins the stream, or the two run side by side.
UNUSUAL_BLOCKS = {
    "bloom": {},
    "mpt": {},
    "gemma3_text": GATED,
    "olmo2": GATED,
    "granite": {**GATED, "residual_multiplier": 0.22},
    "falcon": {},
    "gpt_neox": {"intermediate_size": 72, "rotary_pct": 0.5},
}
GENERAL = {"lfm2", "phi3"}
NEW_FAMILIES = ["qwen3_5_text", "qwen3_next", "gpt_oss", "gemma4_text", "gemma3n_text"]


def tiny_model(kind="llama", seed=0, **overrides):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(kind, **deepcopy({**COMMON, **(ARCHITECTURES | UNUSUAL_BLOCKS)[kind], **overrides}))
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager", dtype=torch.float32).eval()
    for name, weight in model.named_parameters():
        if name.endswith("A_log"):
            weight.data -= 4  # or a recurrent state would fade within a token
        elif name.endswith(("_proj_bias", "router.bias", "correct_output_scale")):
            weight.data.normal_(std=0.1)  # they start at 0
    return model


def random_prompts(lengths, seed=0, opening=0):
    """Prompts that share their first `opening` tokens."""
    rng = torch.Generator().manual_seed(seed)
    shared = torch.randint(3, VOCABULARY, (opening,), generator=rng).tolist()
    return [tuple((shared + torch.randint(3, VOCABULARY, (n,), generator=rng).tolist())[:n]) for n in lengths]


@torch.no_grad()
def hooked_logits(model, ids, layer=None, edit=None):
    """Logits for `ids`, with `edit(block input, block output)` applied in place at `layer`."""
    blocks = model.transformer.h if hasattr(model, "transformer") else model.model.layers

    def hook(_, args, output):
        # Gemma 3n has several streams, of which the first is the residual one.
        edit(*(states[0, 0] if states.ndim == 4 else states[0] for states in (args[0], output)))

    handle = blocks[layer].register_forward_hook(hook) if edit else None
    try:
        return model(torch.tensor([list(ids)], device=model.device), use_cache=False).logits[0]
    finally:
        if handle:
            handle.remove()


def plain_logits(model, prompt, tokens, arm, bos=BOS, seed=0):
    """The logits behind each of `tokens`, with the vectors written out from their definitions."""

    last, bos_state = len(prompt) - 1, []
    if arm.edit and arm.edit.vector == "bos" and bos is not None:
        hooked_logits(model, [bos], arm.edit.layer, lambda _, out: bos_state.append(out[0].clone()))

    def edit(entering, out):
        h = out[last].clone()
        rng = torch.Generator().manual_seed(seed_of(seed, list(prompt), arm.edit.vector, arm.edit.layer))

        def direction():
            return torch.nn.functional.normalize(torch.randn(len(h), generator=rng), dim=0).to(h)

        new = {
            "zero": lambda: 0 * h,
            "gaussian": lambda: direction() * h.norm(),
            "avg": lambda: out[: last + 1].mean(0),
            "avg-nosink": lambda: out[1 : last + 1].mean(0),
            "bos": lambda: bos_state[0] if bos_state else out[0],
            "prev": lambda: entering[last],
            "shuf": lambda: h[torch.randperm(len(h), generator=rng)],
            "unit": direction,
            "identity": lambda: h,
        }[arm.edit.vector]()
        out[last] = arm.edit.strength * new + (1 - arm.edit.strength) * h

    ids = [*prompt, *tokens[:-1]]
    layer, change = (arm.edit.layer, edit) if arm.edit else (None, None)
    if model.config.model_type == "phi3":  # a position's logits depend on the length of the whole text
        return torch.stack([hooked_logits(model, ids[: i + 1], layer, change)[i] for i in range(last, len(ids))])
    return hooked_logits(model, ids, layer, change)[last:]


def decode(engine, prompts, arms):
    """{(prompt, arm): (tokens, logits at each step)}."""
    logits = {}
    engine.observer = lambda name, arm, row: logits.setdefault((name, arm), []).append(row.clone())
    for index, prompt in enumerate(prompts):
        engine.submit(str(index), prompt, arms)
    chains = engine.drain()
    assert len(chains) == len(prompts) * len(arms)
    return {(prompts[int(c.problem)], c.arm): (c.tokens, torch.stack(logits[c.problem, c.arm])) for c in chains}


def assert_exact(model, chains, bos=BOS, atol=2e-4):
    for (prompt, arm), (tokens, logits) in chains.items():
        want = plain_logits(model, prompt, tokens, arm, bos)
        torch.testing.assert_close(logits, want, atol=atol, rtol=0)
        likeliest = want.argmax(-1).tolist()
        if arm.kind == "branch":
            likeliest[0] = want[0].topk(arm.index).indices[-1].item()
        if arm.kind != "sample":
            assert list(tokens) == likeliest
        if arm.edit and arm.edit.vector == "identity":
            assert tokens == chains[prompt, GREEDY][0]


def assert_identical(got, want):
    for key, (tokens, logits) in got.items():
        assert tokens == want[key][0]
        assert torch.equal(logits, want[key][1])


def tiny_tokenizer(chat=True):
    """Bytes, plus tokens that each box a digit from 0 to 3, so that a random model gives answers."""
    specials = ["<pad>", "<s>", "</s>"]
    vocabulary = {token: i for i, token in enumerate(specials + sorted(pre_tokenizers.ByteLevel.alphabet()))}
    core = Tokenizer(BPE(vocabulary, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", BOS)])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", bos_token="<s>", eos_token="</s>")
    tokenizer.add_tokens([f"Try{'!' * (i // 4)}\\boxed{{{i % 4}}}" for i in range(VOCABULARY - len(vocabulary))])
    if chat:
        tokenizer.chat_template = "{{ bos_token }}{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}[you]"
    return tokenizer


def save_checkpoint(folder, kind="llama", seed=0, chat=True, **overrides):
    model = tiny_model(kind, seed, **overrides)
    model.generation_config.eos_token_id = list(range(2, 20))  # so that some chains end by themselves
    model.save_pretrained(folder)
    tiny_tokenizer(chat).save_pretrained(folder)
    return folder
