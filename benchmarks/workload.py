"""The chains that every contestant decodes."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

import graft
from graft.arms.base import Arm
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.arms.sample import samples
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

    def load(self) -> Any:
        device = torch.device(self.device)
        dtype = choose_dtype(self.dtype, device)
        if self.model not in RANDOM:
            return open_checkpoint(self.model).load(device, dtype)
        torch.manual_seed(0)
        with device:
            return AutoModelForCausalLM.from_config(AutoConfig.for_model(**RANDOM[self.model]), dtype=dtype).eval()

    def matrix_parameters(self) -> tuple[int, int]:
        """That a token meets in the blocks, and in the output matrix."""
        config = (
            AutoConfig.for_model(**RANDOM[self.model]) if self.model in RANDOM else open_checkpoint(self.model).config
        )
        with torch.device("meta"):
            model = AutoModelForCausalLM.from_config(config)
        matrices = [p for name, p in blocks_of(model).named_parameters() if "bias" not in name]
        chosen = getattr(config, "num_experts_per_tok", 0)
        body = sum(p.numel() if p.dim() == 2 else chosen * p[0].numel() for p in matrices if p.dim() > 1)
        return body, model.get_output_embeddings().weight.numel()


def usual_arms(layer: int) -> list[Arm]:
    """Made without a study, since a machine with a GPU may lack pydantic."""
    return [*samples(6), GREEDY, *(GraftArm(Edit(vector, layer)) for vector in DEFAULT_GRAFTS)]


def build(model: str, data: str, problems: int, cap: int, device: str) -> Workload:
    """Six samples, greedy and seven grafts of each problem."""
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
    return Workload(model, device, prompts, usual_arms(layer), layer, bos_token, Decoding(cap, ends))
