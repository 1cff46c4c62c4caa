"""One forward pass of transformers' own modules over many sequences packed into one."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graft.engine.cache import PagedCache, PageTable
from graft.engine.kernels.packing import Packing, bucket
from graft.engine.kernels.suite import Suite, torch_suite
from graft.engine.patched_model import PatchedModel
from graft.engine.sites import Sites
from graft.models.anatomy import blocks_of, hooked_joints, joint_of, private_copy
from graft.models.hardware import upload
from graft.models.taps import Tap, as_taps
from graft.vectors.writes import Write, Writes


@dataclass(slots=True)
class Segment:
    """Tokens that continue one sequence."""

    table: PageTable
    tokens: Sequence[int]
    wants_logits: int = 0  # for how many of its last tokens
    write: Write | None = None
    sites: Sites | None = None  # which keep its states


def on_device(device: torch.device) -> AbstractContextManager[Any]:
    """Make `device` the current one. Triton launches there, wherever its tensors are."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


class Runner:
    def __init__(self, model: Any, taps: Iterable[int | Tap], fit: Callable[[Any], Suite] = torch_suite) -> None:
        """`taps` are where chains may be grafted; a number is a block. `fit` gives a private copy its kernels."""
        self.taps = as_taps(taps)
        self.joints = [joint_of(model, tap) for tap in self.taps]
        self.model = private_copy(model)
        self.patched = PatchedModel(self.model)
        self.blocks = blocks_of(self.model)
        self.device: torch.device = self.model.device
        with on_device(self.device):
            self.suite = fit(self.model)
            with torch.inference_mode(), self.suite.switches(), self.suite.function_mode or nullcontext():
                few = torch.arange(2)
                logits = self.patched.forward(None, few, few, few)
        self.vocabulary: int = logits.shape[-1]
        self.logits_dtype = logits.dtype
        self.shape = self.patched.shape()
        # That pass skips the recurrent blocks, which do call such functions.
        mode = self.suite.function_mode
        needed = mode and (mode.needed or (mode.functions and self.shape.states))
        self._function_mode = mode if needed else None

    @property
    def site_bytes(self) -> int:
        """The most memory that the tapped states of one prompt token take."""
        width: int = self.model.config.get_text_config().hidden_size
        itemsize: int = self.model.dtype.itemsize
        return len(self.taps) * width * itemsize

    @torch.inference_mode()
    def __call__(self, cache: PagedCache, segments: Sequence[Segment]) -> Tensor:
        """Return the logits [tokens that want them, vocabulary]. The segments' tables are not advanced."""
        cache.flush()
        device = cache.device
        counts = [len(segment.tokens) for segment in segments]
        idle = bucket(sum(counts)) - sum(counts) if self.suite.bucketed else 0
        packing = Packing.of([segment.table for segment in segments], counts, idle)
        tokens = np.fromiter(chain(*[segment.tokens for segment in segments], [0] * idle), np.int64)
        placed = list(zip(segments, packing.starts.tolist(), strict=False))
        keep = [start + len(s.tokens) - back for s, start in placed for back in range(s.wants_logits, 0, -1)]
        spans = [span for segment, start in placed if segment.write and (span := _written(segment, start))]
        fixed = [(write, span) for write, span in spans if not write.live]
        live = [(write, span) for write, span in spans if write.live]
        writes = Writes(*(upload(x, device) for x in Writes.of(self.taps, fixed, len(tokens)))) if fixed else None
        readers = [(s.sites, s.table.length, slice(start, start + len(s.tokens))) for s, start in placed if s.sites]

        def read(tap: Tap, inputs: Tensor, outputs: Tensor) -> None:
            for sites, position, span in readers:
                sites.keep(tap, position, inputs[span], outputs[span])
            for write, span in live:
                for i in range(span.start, span.stop) if write.tap == tap else ():
                    assert write.live
                    with torch._C.DisableTorchFunction():  # a vector's own arithmetic is not the model's
                        outputs[i] = write.live(int(packing.positions[i]), inputs[i], outputs[i])

        if self.suite.bucketed:  # the output matrix, like every other, was tried for invariance on buckets alone
            kept = upload(np.array(keep + [0] * (bucket(len(keep)) - len(keep))), device)
        else:  # on the host, the index suits a model that is spread over cards
            kept = torch.tensor(keep or [0])
        visit = read if readers or live else None
        logits = self.forward(cache, packing, upload(tokens, device), kept, writes, visit)
        return logits[: len(keep)]

    def forward(
        self,
        cache: PagedCache,
        packing: Packing,
        tokens: Tensor,
        keep: Tensor,
        writes: Writes | None,
        read: Callable[[Tap, Tensor, Tensor], None] | None = None,
    ) -> Tensor:
        """The pass itself. With Triton's kernels and tensors on the device, it never waits for the host."""

        def tap(index: int, inputs: Tensor, outputs: Tensor) -> None:
            if read:
                read(self.taps[index], inputs[0], outputs[0])
            if writes:
                writes.apply(index, outputs[0])

        mixer = self.suite.mixer(cache, packing)
        joints = self.joints if read or writes else []
        hooks = hooked_joints(self.blocks, joints, tap)
        with on_device(self.device), hooks, self.suite.switches(), self._function_mode or nullcontext():
            return self.patched.forward(mixer, tokens, mixer.packing.positions, keep)


def _written(segment: Segment, start: int) -> tuple[Write, slice] | None:
    """The segment's write, and the tokens of the pass that it covers."""
    assert segment.write
    at, positions = segment.table.length, segment.write.positions
    first, end = max(positions.start - at, 0), min(positions.stop - at, len(segment.tokens))
    return (segment.write, slice(start + first, start + end)) if first < end else None
