"""One forward pass of transformers' own modules over many sequences packed into one."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graft.engine.cache import PagedCache, PageTable
from graft.engine.chain_writes import ChainWrites
from graft.engine.kernels.packing import Packing, bucket
from graft.engine.kernels.suite import Suite, torch_suite
from graft.engine.patched_model import PatchedModel
from graft.engine.sites import Sites
from graft.models.anatomy import blocks_of, hooked_joints, joint_of, private_copy, width_of
from graft.models.hardware import upload
from graft.models.taps import Tap, as_taps
from graft.vectors.writes import NOWHERE, NUMBERS, Write, Writes


@dataclass(slots=True)
class Segment:
    """Tokens that continue one sequence."""

    table: PageTable
    tokens: Sequence[int]
    wants_logits: int = 0  # for how many of its last tokens
    writes: ChainWrites | None = None
    sites: Sites | None = None  # which keep its states; with `writes`, which hold its prompt's clean ones


class _Edited(NamedTuple):
    """A segment of which some tokens are edited."""

    segment: Segment
    writes: ChainWrites
    start: int  # the segment's first token in the pass
    tokens: slice  # those of the pass that are edited


def on_device(device: torch.device) -> AbstractContextManager[Any]:
    """Make `device` the current one. Triton launches there, wherever its tensors are."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


class Runner:
    def __init__(self, model: Any, taps: Iterable[int | Tap], fit: Callable[[Any], Suite] = torch_suite) -> None:
        """`taps` are where chains may be grafted; a number is a block. `fit` gives a private copy its kernels."""
        self.taps = as_taps(taps)
        self.joints = [joint_of(model, tap) for tap in self.taps]
        self.widths = [width_of(model, tap) for tap in self.taps]
        self.table_width = NUMBERS + max(self.widths, default=0)
        self._tap_indices = {tap: index for index, tap in enumerate(self.taps)}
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
        itemsize: int = self.model.dtype.itemsize
        return sum(self.widths) * itemsize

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
        edited = [found for segment, start in placed if segment.writes and (found := _edited(segment, start))]
        fixed = [found for found in edited if found.writes.fixed]
        readers = [(s.sites, s.table.length, start, len(s.tokens)) for s, start in placed if s.sites and not s.writes]
        on_host: dict[Tap, list[_Edited]] = {}
        for found in edited:
            for tap in (*found.writes.live, *found.writes.unresolved):
                on_host.setdefault(tap, []).append(found)
        writes, written = self._writes(fixed, len(tokens), device) if fixed else (None, [])

        def read(tap: Tap, inputs: Tensor, outputs: Tensor) -> None:
            for sites, position, start, count in readers:
                sites.keep(tap, position, inputs[start : start + count], outputs[start : start + count])
            for found in on_host.get(tap, ()):
                self._write_on_host(found, tap, inputs, outputs)

        if self.suite.bucketed:  # the output matrix, like every other, was tried for invariance on buckets alone
            kept = upload(np.array(keep + [0] * (bucket(len(keep)) - len(keep))), device)
        else:  # on the host, the index suits a model that is spread over cards
            kept = torch.tensor(keep or [0])
        visit = read if readers or on_host else None
        logits = self.forward(cache, packing, upload(tokens, device), kept, writes, visit, written)
        return logits[: len(keep)]

    def tap_indices(self, writes: ChainWrites) -> list[int]:
        """Return the index in `taps` of each row of the chain's table."""
        return [self._tap_indices[tap] for tap in writes.fixed]

    def joined_tables(self, chains: Sequence[ChainWrites]) -> Tensor:
        """Return the chains' tables as one. A head's rows are narrower than a block's, and are filled up."""
        tables = [writes.table() for writes in chains]
        width = self.table_width
        return torch.cat([t if t.shape[1] == width else F.pad(t, (0, width - t.shape[1])) for t in tables])

    def _writes(self, edited: Sequence[_Edited], tokens: int, device: torch.device) -> tuple[Writes, list[int]]:
        """Return the pass's fixed writes, and the indices of the taps that have some."""
        rows, taken = np.full((len(self.taps), tokens), NOWHERE), 0
        for found in edited:
            indices = self.tap_indices(found.writes)
            rows[indices, found.tokens] = np.arange(taken, taken + len(indices))[:, None]
            taken += len(indices)
        table = self.joined_tables([found.writes for found in edited])
        written = np.flatnonzero((rows != NOWHERE).any(1)).tolist()
        return Writes(upload(rows, device), upload(table, device)), written

    def _write_on_host(self, found: _Edited, tap: Tap, inputs: Tensor, outputs: Tensor) -> None:
        """Carry out a write whose vector reads the states of this very pass."""
        segment, writes, start, tokens = found
        assert segment.sites
        position = segment.table.length
        with torch._C.DisableTorchFunction():  # a vector's own arithmetic is not the model's
            write: Write = writes.resolve(segment.sites, tap, position, inputs[start:], outputs[start:])
            if write.live:
                positions = range(position + tokens.start - start, position + tokens.stop - start)
                outputs[tokens] = write.result(positions, inputs[tokens], outputs[tokens])
                return
        # The same kernel as in later passes, so that a chain which starts again gets the same bits.
        rows = upload(np.zeros(tokens.stop - tokens.start, np.int64), outputs.device)
        self.suite.write_rows(outputs[tokens], rows, upload(write.row[None], outputs.device))

    def forward(
        self,
        cache: PagedCache,
        packing: Packing,
        tokens: Tensor,
        keep: Tensor,
        writes: Writes | None,
        read: Callable[[Tap, Tensor, Tensor], None] | None = None,
        written: Sequence[int] | None = None,
    ) -> Tensor:
        """The pass itself. With Triton's kernels and tensors on the device, it never waits for the host.

        `written` are the indices of the taps at which `writes` change something, if that is known.
        """
        every = range(len(self.taps))
        changed = set(every if written is None else written) if writes else set()
        visited = every if read else sorted(changed)

        def tap(number: int, inputs: Tensor, outputs: Tensor) -> None:
            index = visited[number]
            if read:
                read(self.taps[index], inputs[0], outputs[0])
            if writes and index in changed:
                self.suite.write_rows(outputs[0], writes.rows[index], writes.table)

        mixer = self.suite.mixer(cache, packing)
        hooks = hooked_joints(self.blocks, [self.joints[index] for index in visited], tap)
        with on_device(self.device), hooks, self.suite.switches(), self._function_mode or nullcontext():
            return self.patched.forward(mixer, tokens, mixer.packing.positions, keep)


def _edited(segment: Segment, start: int) -> _Edited | None:
    assert segment.writes
    at, positions = segment.table.length, segment.writes.positions
    first, end = max(positions.start - at, 0), min(positions.stop - at, len(segment.tokens))
    return _Edited(segment, segment.writes, start, slice(start + first, start + end)) if first < end else None
