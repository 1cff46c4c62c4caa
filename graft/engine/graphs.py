"""A decoding step that needs no host: it reads its orders from the device, and leaves its tokens there."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graft.engine.base import Decoding
from graft.engine.cache import PagedCache, pages_for
from graft.engine.chain_writes import ChainWrites
from graft.engine.kernels.cuda.sampler import GENERATED, PROMPTED, pick
from graft.engine.kernels.packing import Packing, bucket
from graft.engine.runner import Runner, on_device
from graft.models.hardware import upload
from graft.models.tokens import Prompt
from graft.vectors.writes import NOWHERE, Writes

POINT_SCALE = 2.0**53  # orders are whole numbers


class Orders(NamedTuple):
    """What each row does in one step. The defaults are an idle row's."""

    position: np.ndarray | int = -1
    slot: np.ndarray | int = 0  # of its recurrent state
    seat: np.ndarray | int = 0  # of its writes and of the tokens that it has seen
    edited: np.ndarray | int = 0  # whether its writes apply at this position
    point: np.ndarray | int = -1
    rank: np.ndarray | int = 0
    forced: np.ndarray | int = -1
    heat: np.ndarray | int = 0  # a hot sample's rung


class Stepper:
    """Holds every tensor that a step touches, so that on CUDA each bucket's step is one graph."""

    def __init__(self, runner: Runner, cache: PagedCache, decoding: Decoding, batch_size: int) -> None:
        self.runner, self.cache, self.decoding = runner, cache, decoding
        self.device, rows = cache.device, bucket(batch_size)
        self.penalises = bool(decoding.presence_penalty) or decoding.repetition_penalty != 1
        device = self.device
        self.orders = torch.tensor(Orders(), device=device)[:, None].repeat(1, rows)
        self.tokens = torch.zeros(rows, dtype=torch.long, device=device)
        self.picked = torch.zeros_like(self.tokens)
        self.ones = torch.ones_like(self.tokens)
        self.index = torch.arange(rows, device=device)
        self.pages = self.tokens.new_zeros(rows, pages_for(decoding.max_new_tokens + 4096))
        self.blocks = len({tap.block for tap in runner.taps})  # a seat has a row of the table for each
        table = torch.zeros(rows * self.blocks, runner.table_width, device=device)
        self.writes = Writes(torch.full((len(runner.taps), rows), NOWHERE, device=device), table)  # by seat
        self.seen = torch.zeros(rows, runner.vocabulary if self.penalises else 1, dtype=torch.int8, device=device)
        self.graphs: dict[int, torch.cuda.CUDAGraph] = {}  # by bucket
        self._logits: Tensor | None = None  # where the graphs leave theirs, if they were captured for an observer

    def seat(
        self, seats: list[int], writes: list[ChainWrites | None], prompts: list[Prompt], chains: list[list[int]]
    ) -> None:
        """Give seats to chains that start, or start again."""
        if grafted := [(seat, own) for seat, own in zip(seats, writes, strict=True) if own and own.fixed]:
            self._seat_writes(grafted)
        if self.penalises:
            self.seen.index_fill_(0, upload(np.array(seats), self.device), 0)
            if self.decoding.repetition_penalty != 1:
                self._mark(seats, prompts, PROMPTED)
            self._mark(seats, chains, GENERATED)

    def _seat_writes(self, grafted: Sequence[tuple[int, ChainWrites]]) -> None:
        rows = np.full((len(self.runner.taps), len(grafted)), NOWHERE)
        places = []
        for column, (seat, writes) in enumerate(grafted):
            places.append(seat * self.blocks + np.arange(len(writes.fixed)))
            rows[self.runner.tap_indices(writes), column] = places[-1]
        seats = np.array([seat for seat, _ in grafted])
        table = self.runner.joined_tables([writes for _, writes in grafted])
        self.writes.rows.index_copy_(1, upload(seats, self.device), upload(rows, self.device))
        self.writes.table.index_copy_(0, upload(np.concatenate(places), self.device), upload(table, self.device))

    def _mark(self, seats: list[int], texts: Sequence[Sequence[int]], mark: int) -> None:
        width = self.seen.shape[1]
        cells = [seat * width + np.array(text, np.int64) for seat, text in zip(seats, texts, strict=True)]
        self.seen.view(-1).index_fill_(0, upload(np.concatenate(cells), self.device), mark)

    def launch(
        self, orders: Orders, steps: int, tokens: np.ndarray, pages: np.ndarray, observed: bool, batch_size: int
    ) -> Callable[[], tuple[np.ndarray, list[Tensor]]]:
        """Queue the steps. The function returned waits for their tokens [steps, rows], and logits if `observed`."""
        rows, width = pages.shape
        if width > self.pages.shape[1]:
            self.graphs = {}  # they read the narrower table
            self.pages = self.pages.new_zeros(len(self.pages), 2 * width)
        size = bucket(rows)
        on_cuda = self.device.type == "cuda"
        if on_cuda and (size not in self.graphs or observed != (self._logits is not None)):
            self.capture(buckets(batch_size), observed)
        plan = np.empty((steps, len(orders), size), np.int64)
        plan[:, :, rows:] = np.array(Orders())[:, None]
        for field, values in enumerate(orders):
            plan[:, field, :rows] = values
        self.tokens[:rows] = upload(tokens, self.device)
        self.pages[:rows, :width] = upload(pages, self.device)
        picked, logits = self.picked.new_empty(steps, rows), []
        for current, out in zip(upload(plan, self.device), picked, strict=True):
            self.orders[:, :size] = current
            seen = self._replay(size) if on_cuda else self.advance(size)
            if observed:
                assert seen is not None
                logits.append(seen[:rows].clone())
            out.copy_(self.picked[:rows])
        if not on_cuda:
            return lambda: (picked.numpy(), logits)
        # An event, so that the wait does not include the prefill that is queued next.
        host, done = picked.to("cpu", non_blocking=True), torch.cuda.Event()
        done.record(torch.cuda.current_stream(self.device))

        def wait() -> tuple[np.ndarray, list[Tensor]]:
            done.synchronize()
            return host.numpy(), logits

        return wait

    def advance(self, size: int) -> Tensor:
        """One step of the first `size` rows. Returns their logits."""
        position, slot, seat, edited, point, rank, forced, heat = self.orders[:, :size]
        index = self.index[:size]
        packing = Packing(position, index, index, self.ones[:size], slot, self.pages)
        writes = Writes(self.writes.rows.index_select(1, seat).masked_fill(edited == 0, NOWHERE), self.writes.table)
        logits = self.runner.forward(self.cache, packing, self.tokens[:size], index, writes)
        picked = pick(logits, self.decoding, self.seen, position, seat, point.float() / POINT_SCALE, rank, forced, heat)
        self.picked[:size] = picked
        self.tokens[:size] = picked.clamp(min=0)
        return logits

    @torch.inference_mode()
    def capture(self, sizes: Sequence[int], observed: bool = False) -> None:
        """Replace all graphs with one for each of `sizes`. The largest goes first, and the rest fit in its memory.

        The graphs share a cuBLAS workspace, which destroying any one of them may free (pytorch/pytorch#193402).
        So they are kept or dropped together, and each set has its own stream, and with it its own workspace.
        """
        self.graphs = {}
        self._logits = None
        self.orders[:] = torch.tensor(Orders())[:, None]
        graphs = {}
        with on_device(self.device):
            torch.cuda.synchronize()
            if observed:
                self._logits = self.tokens.new_empty(max(sizes), self.runner.vocabulary, dtype=self.runner.logits_dtype)
            stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
            with torch.cuda.stream(stream):  # `torch.cuda.graph` alone would not leave it after a failed capture
                for size in sorted(sizes, reverse=True):
                    self._step(size)  # on idle rows, to compile the kernels and give cuBLAS its workspace
                    graphs[size] = torch.cuda.CUDAGraph()
                    with torch.cuda.graph(graphs[size], pool, stream, capture_error_mode="thread_local"):
                        self._step(size)
        self.graphs = graphs

    def _step(self, size: int) -> None:
        logits = self.advance(size)
        if self._logits is not None:
            self._logits[:size] = logits

    def _replay(self, size: int) -> Tensor | None:
        with on_device(self.device):
            self.graphs[size].replay()
        return self._logits


def buckets(batch_size: int) -> list[int]:
    """List the sizes that the steps of a batch come in."""
    return sorted({bucket(rows + 1) for rows in range(batch_size)})
