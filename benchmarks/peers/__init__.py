"""The scripts that one would write instead of graft. Each decodes one padded batch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from benchmarks.workload import Chains, Workload
from graft.arms.base import Arm
from graft.arms.sample import SampleArm
from graft.models.anatomy import bos_states
from graft.models.taps import Tap
from graft.vectors.definitions import replacement


class Row(NamedTuple):
    prompt: int
    arm: Arm


def batches(workload: Workload, size: int, chosen: Iterable[int] | None = None) -> Iterator[list[Row]]:
    """Even batches of like prompt length, sampled rows apart from greedy ones. By default all are `chosen`."""
    indices = range(len(workload.prompts)) if chosen is None else chosen
    order = sorted(indices, key=lambda index: len(workload.prompts[index]))
    for sampled in (False, True):
        rows = [Row(i, arm) for i in order for arm in workload.arms if (isinstance(arm, SampleArm)) == sampled]
        count = -(-len(rows) // size)
        for part in range(count):
            yield rows[part * len(rows) // count : (part + 1) * len(rows) // count]


class Peer(ABC):
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.model = workload.load()
        self.bos = bos_states(self.model, workload.bos_token, [workload.layer]).get(Tap(workload.layer))
        self.pad = min(workload.decoding.end_tokens, default=0)
        self.head = self.model.get_output_embeddings()

    @abstractmethod
    def generate(self, rows: Sequence[Row], ids: Tensor, mask: Tensor, cap: int) -> Tensor:
        """The padded prompts `ids`, continued."""

    def decode(self, rows: Sequence[Row], cap: int | None = None) -> Chains:
        """A padded batch runs until its longest chain ends, unless it is given a `cap`."""
        cap = cap or max(self.workload.length(row.prompt) for row in rows)
        prompts = [self.workload.prompts[row.prompt] for row in rows]
        width, device = max(map(len, prompts)), self.model.device
        ids = torch.tensor([[self.pad] * (width - len(p)) + list(p) for p in prompts], device=device)
        mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=device)
        with torch.no_grad():
            continued = self.generate(rows, ids, mask, cap)[:, width:].tolist()
        chains = {}
        for row, tokens in zip(rows, continued, strict=True):
            ends = (i + 1 for i, token in enumerate(tokens) if token in self.workload.decoding.end_tokens)
            chains[row.prompt, row.arm.name] = tuple(tokens[: next(ends, None)][: self.workload.length(row.prompt)])
        return chains

    def graft(self, rows: Sequence[Row], inputs: Tensor, outputs: Tensor) -> None:
        """Edit the graft block's `outputs` for a batch of whole prompts, each row with its own vector."""
        for index, row in enumerate(rows):
            if row.arm.edit:
                prompt = self.workload.prompts[row.prompt]
                states = outputs[index, -len(prompt) :]
                outputs[index, -1] = replacement(row.arm.edit, prompt, 0, states, inputs[index, -1], self.bos)

    def options(self, rows: Sequence[Row], cap: int) -> dict[str, Any]:
        """Arguments of transformers' `generate`."""
        decoding = self.workload.decoding
        options = {
            "max_new_tokens": cap,
            "eos_token_id": sorted(decoding.end_tokens) or None,
            "pad_token_id": self.pad,
        }
        if rows[0].arm.kind != "sample":
            return {**options, "do_sample": False}
        return {
            **options,
            "do_sample": True,
            "temperature": decoding.temperature,
            "top_p": decoding.top_p,
            "top_k": 0,
        }
