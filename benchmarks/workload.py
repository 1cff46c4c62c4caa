"""The chains that every contestant decodes."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, Self

import torch
from transformers import AutoConfig, AutoModelForCausalLM

import graft
from graft.arms.base import Arm
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.arms.sample import SampleArm, samples
from graft.edits import DEFAULT_GRAFTS, Edit, resolve_layer
from graft.engine.base import Decoding
from graft.messages import DEFAULT_PROMPT
from graft.models.anatomy import blocks_of
from graft.models.checkpoints import open_checkpoint
from graft.models.hardware import choose_dtype
from graft.models.prompts import Prompter
from graft.models.tokens import Prompt

_SMALL = {"vocab_size": 8192, "hidden_size": 384, "num_hidden_layers": 4, "num_attention_heads": 6, "head_dim": 64}
# Shapes to fill with random weights, which need no download.
RANDOM: dict[str, dict[str, Any]] = {
    "random:qwen2.5-3b": {
        "model_type": "qwen2",
        "vocab_size": 151_936,
        "hidden_size": 2048,
        "intermediate_size": 11_008,
        "num_hidden_layers": 36,
        "num_attention_heads": 16,
        "num_key_value_heads": 2,
        "tie_word_embeddings": True,
    },
    "random:tiny": {
        "model_type": "qwen2",
        "vocab_size": 256,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
    },
    "random:qwen3.5": {
        **_SMALL,
        "model_type": "qwen3_5_text",
        "intermediate_size": 1024,
        "num_key_value_heads": 2,
        "linear_num_key_heads": 3,
        "linear_num_value_heads": 6,
        "linear_key_head_dim": 64,
        "linear_value_head_dim": 64,
    },
    "random:gpt-oss": {
        **_SMALL,
        "model_type": "gpt_oss",
        "intermediate_size": 384,
        "num_key_value_heads": 2,
        "num_local_experts": 8,
        "num_experts_per_tok": 2,
    },
}
Chains = dict[tuple[int, str], tuple[int, ...]]  # tokens, by prompt index and arm name
_MEDIAN_SHARE, _SPREAD = 0.2, 0.8  # of mixed lengths: their median over the cap, and their logarithm's deviation
_WARM_UP_TOKENS = 2


@dataclass(frozen=True)
class Workload:
    model: str
    device: str
    prompts: list[Prompt]
    arms: list[Arm]
    layer: int
    bos_token: int | None
    decoding: Decoding
    dtype: str = "auto"
    kernels: str = "auto"
    lengths: dict[Prompt, int] = field(default_factory=dict)  # at which a prompt's chains stop, if before the cap

    def length(self, index: int) -> int:
        """Return the most tokens that a chain of this prompt may have."""
        cap = self.decoding.max_new_tokens
        return min(self.lengths.get(self.prompts[index], cap), cap)

    def mixed(self) -> Self:
        """Give each prompt's chains a set length, which no end token cuts short, so that all contestants do one job."""
        lengths = mixed_lengths(len(self.prompts), self.decoding.max_new_tokens)
        unending = replace(self.decoding, end_tokens=frozenset())
        return replace(self, decoding=unending, lengths=dict(zip(self.prompts, lengths, strict=True)))

    def samples_only(self) -> Self:
        return replace(self, arms=[arm for arm in self.arms if isinstance(arm, SampleArm)])

    def warm_up(self) -> Self:
        """Return a few short chains. Their prompts are reversed, so that no cache keeps anything for the timed ones."""
        prompts = [prompt[::-1] for prompt in self.prompts[: 1 if self.device == "cpu" else 16]]
        return replace(self, prompts=prompts, lengths=dict.fromkeys(prompts, _WARM_UP_TOKENS))

    def config(self) -> Any:
        if self.model in RANDOM:
            return AutoConfig.for_model(**RANDOM[self.model])
        return open_checkpoint(self.model).config

    def load(self) -> Any:
        device = torch.device(self.device)
        dtype = choose_dtype(self.dtype, device)
        if self.model not in RANDOM:
            return open_checkpoint(self.model).load(device, dtype)
        torch.manual_seed(0)
        with device:
            return AutoModelForCausalLM.from_config(self.config(), dtype=dtype).eval()

    def matrix_parameters(self) -> tuple[int, int]:
        """That a token meets in the blocks, and in the output matrix."""
        config = self.config()
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config)
        matrices = [p for name, p in blocks_of(model).named_parameters() if "bias" not in name]
        chosen = getattr(config, "num_experts_per_tok", 0)
        body = sum(p.numel() if p.dim() == 2 else chosen * p[0].numel() for p in matrices if p.dim() > 1)
        return body, model.get_output_embeddings().weight.numel()


def mixed_lengths(count: int, cap: int) -> Sequence[int]:
    """Return a log-normal's quantiles in a seeded order. The longest is a straggler that runs to the cap."""
    logarithm = NormalDist(math.log(cap * _MEDIAN_SHARE), _SPREAD)
    quantiles = [math.exp(logarithm.inv_cdf((rank + 0.5) / count)) for rank in range(count - 1)]
    lengths = [*(min(math.ceil(quantile), cap) for quantile in quantiles), cap]
    random.Random(0).shuffle(lengths)
    return lengths


def usual_arms(layer: int, k: int = 6) -> list[Arm]:
    """Made without a study, since a machine with a GPU may lack pydantic."""
    return [*samples(k), GREEDY, *(GraftArm(Edit(vector, layer)) for vector in DEFAULT_GRAFTS)]


def build(model: str, data: str, problems: int, cap: int, device: str, k: int = 6) -> Workload:
    """Each problem gets k samples, greedy and seven grafts."""
    if shape := RANDOM.get(model):
        rng = torch.Generator().manual_seed(0)
        lengths = torch.randint(60, 180, (problems,), generator=rng).tolist()
        prompts = [tuple(torch.randint(1, shape["vocab_size"], (n,), generator=rng).tolist()) for n in lengths]
        depth, bos_token, ends = shape["num_hidden_layers"], None, frozenset({0})
    else:
        checkpoint = open_checkpoint(model)
        prompter = Prompter(checkpoint.tokenizer, DEFAULT_PROMPT)
        prompts = [prompter.encode(problem) for problem in graft.load_problems(data, limit=problems)]
        depth, bos_token, ends = checkpoint.depth, checkpoint.tokenizer.bos_token_id, checkpoint.end_tokens
    layer = resolve_layer(None, depth)
    return Workload(model, device, prompts, usual_arms(layer, k), layer, bos_token, Decoding(cap, ends))
