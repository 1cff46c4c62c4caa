"""The fast engine on Triton's kernels: the device decodes several steps between looks from the host."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from graft.engine.base import Decoding, Finished
from graft.engine.cache import PAGE, PagedCache
from graft.engine.fast import FastEngine, prefill_chunk
from graft.engine.graphs import POINT_SCALE, Orders, Stepper, buckets
from graft.engine.kernels.cuda.suite import triton_suite
from graft.engine.kernels.packing import bucket, page_matrix
from graft.engine.runner import Runner
from graft.engine.sampler import Picker, not_finite, uniforms
from graft.engine.sequences import BatchRow, Prefill, Work
from graft.models.hardware import free_memory, is_out_of_memory
from graft.models.taps import Tap

BURST = 8  # steps


def triton_runner(model: Any, taps: Iterable[int | Tap], batch_size: int) -> Runner:
    return Runner(model, taps, partial(triton_suite, most_rows=batch_size + prefill_chunk(model.device)))


class _Flight(NamedTuple):
    rows: list[BatchRow]
    counts: np.ndarray
    wait: Callable[[], tuple[np.ndarray, list[Tensor]]]


class BurstEngine(FastEngine):
    """`step` returns the last burst's chains and leaves the next running, so the caller's work overlaps with it."""

    def __init__(self, runner: Runner, decoding: Decoding, *args: Any, **kwargs: Any) -> None:
        super().__init__(runner, decoding, *args, **kwargs)
        self.setup = replace(self.setup, sampler="device")
        self.stepper = Stepper(runner, self.cache, decoding, self.batch_size)
        self._seats: dict[BatchRow, int] = {}
        # By seat: a sample's stream; and the rest of a chain's rule, as `_rule` lists it.
        self._streams = np.zeros(self.batch_size, np.uint64)
        self._rules = np.zeros((self.batch_size, 6), np.int64)
        self._flight: _Flight | None = None
        # A burst may have to land between steps. The next step hands over its chains, and counts its tokens.
        self._landed: list[Finished] = []
        self._landed_tokens = 0

    def _spare_memory(self, decoding: Decoding, batch_size: int) -> int:
        """A graph holds its cache's address, so the largest is first captured on a cache of one page."""
        shape = self.runner.shape
        if shape.device.type != "cuda":
            return free_memory(shape.device)
        trial = Stepper(self.runner, PagedCache(shape, PAGE), decoding, batch_size)
        while not trial.graphs:
            try:
                trial.capture([bucket(batch_size)])
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or batch_size == 1:
                    raise
                batch_size //= 2
        return free_memory(shape.device)

    def capture(self) -> None:
        """Capture every graph now, so that no step pays for it. Otherwise the first step does."""
        while self.cache.device.type == "cuda" and not self.stepper.graphs:
            try:
                self.stepper.capture(buckets(self.batch_size))
            except (RuntimeError, MemoryError) as error:
                self._recover(error)

    @property
    def pending(self) -> int:
        return self._pending + len(self._landed)

    @torch.inference_mode()
    def step(self) -> list[Finished]:
        finished = self._landed + self._land()
        self.generated += self._landed_tokens
        self._landed, self._landed_tokens = [], 0
        work = self.scheduler.schedule(self._stride)
        ready: dict[BatchRow, int] = {}
        rest: Work = []
        for item, count in work:
            if type(item) is BatchRow and item.missing == 1 and item.until_host:
                ready[item] = count
            else:
                rest.append((item, count))
        try:
            self.cache.flush()
            if ready:
                self._launch(list(ready), np.array(list(ready.values())))
            # The host queues the rest while the device works on the burst. Only a live write makes it wait.
            segments = [item.segment(count) for item, count in rest]
            live = [row for row, count in rest if type(row) is BatchRow and row.missing == count]
            tokens = self._pick(live, self.runner(self.cache, segments)) if rest else []
        except (RuntimeError, MemoryError) as error:
            self._flight = None
            self._seats.clear()  # their marks on seen tokens may have run ahead
            self.scheduler.abandon(work)
            self._recover(error)
        else:
            self._settle(rest)
            for row in live:  # its seat has no mark on the token that the host picked
                self._seats.pop(row, None)
            self.scheduler.running = self._extend(live, tokens)
        return finished

    def _make_room(self, text: Prefill, count: int) -> None:
        """No row may lose its pages while a burst is extending it."""
        before = self.generated
        self._landed += self._land()
        self._landed_tokens += self.generated - before
        self.generated = before
        super()._make_room(text, count)

    def _rows(self, pickers: list[Picker]) -> list[list[Picker]]:
        """Sharing a row would need the host at every step, unless all its chains are greedy's so far."""
        greedy, rows = [], []
        for picker in pickers:
            if not picker.arm.sampled and not picker.arm.first_rank and picker.arm.first is None:
                greedy.append(picker)
            else:
                rows.append([picker])
        return [greedy, *rows] if greedy else rows

    def _stride(self, row: BatchRow) -> int:
        """The steps until the row's cap, or until the host must decide something."""
        decoding = self.decoding
        waiting = self.scheduler.waiting
        running = self.scheduler.running
        if waiting and 2 * len(running) < self.batch_size and not waiting[0].can_start:
            return 1  # prefills are filling a thin batch, and steps are better spent once it is full
        if row.seeking and self.cache.recurrent:
            return 1  # its state could not be wound back to the token that is sought
        made = len(row.tokens)
        steps = min(BURST, row.until_host, decoding.max_new_tokens - made)
        if decoding.context:
            steps = min(steps, decoding.context - row.table.length - 1)
        if decoding.thinking and made < decoding.thinking.budget:
            steps = min(steps, decoding.thinking.budget - made)
        return max(steps, 1)

    def _launch(self, rows: list[BatchRow], counts: np.ndarray) -> None:
        seats = self._seat(rows)
        made = np.array([len(row.tokens) for row in rows])
        sampled, heat, rank, first, start, stop = self._rules[seats].T
        ahead = np.arange(counts.max())[:, None]
        active = ahead < counts
        step = made + ahead
        position = np.array([row.table.length for row in rows]) + ahead
        orders = Orders(
            position=np.where(active, position, -1),
            slot=np.where(active, [row.table.slot for row in rows], 0) if self.cache.recurrent else 0,
            seat=seats,
            edited=(start <= position) & (position < stop),
            point=np.where(sampled, (uniforms(self._streams[seats], step).numpy() * POINT_SCALE).astype(np.int64), -1),
            rank=np.where(step == 0, rank, 0),
            forced=self._closing(rows, step, np.where(step == 0, first, -1)),
            heat=heat,
        )
        tokens = np.array([(row.tokens or row.prefill.prompt)[-1] for row in rows])
        pages = page_matrix([row.table for row in rows])
        wait = self.stepper.launch(orders, len(ahead), tokens, pages, bool(self.observer), self.batch_size)
        self._flight = _Flight(rows, counts, wait)

    def _seat(self, rows: Sequence[BatchRow]) -> np.ndarray:
        """A chain keeps its seat for as long as it is in every burst."""
        old = self._seats
        self._seats = seats = {row: old[row] for row in rows if row in old}
        if new := [row for row in rows if row not in seats]:
            free = list(set(range(len(self._rules))).difference(seats.values()))[: len(new)]
            seats.update(zip(new, free, strict=True))
            self._streams[free] = np.array([row.pickers[0].stream for row in new], np.uint64)
            self._rules[free] = [self._rule(row) for row in new]
            texts = [row.prefill.prompt for row in new], [row.tokens for row in new]
            self.stepper.seat(free, [row.writes for row in new], *texts)
        return np.array([seats[row] for row in rows])

    def _rule(self, row: BatchRow) -> tuple[int, ...]:
        arm, writes = row.pickers[0].arm, row.writes
        rank = min(arm.first_rank, self.runner.vocabulary) - 1 if arm.first_rank else 0
        first = -1 if arm.first is None or arm.first_rank else arm.first
        edited = writes.positions if writes and writes.fixed else range(0)
        return arm.sampled, arm.heat, rank, first, edited.start, edited.stop

    def _closing(self, rows: Sequence[BatchRow], step: np.ndarray, forced: np.ndarray) -> np.ndarray:
        """Add the tokens that close a think block. A burst stops at the budget, so the host knows if one is open."""
        if thinking := self.decoding.thinking:
            over = step - thinking.budget
            closing = (over[0] >= 0) & (over < len(thinking.closing))
            for i in np.flatnonzero(closing[0]).tolist():
                if thinking.forced(rows[i].prefill.prompt, rows[i].tokens) is not None:
                    forced[closing[:, i], i] = np.array(thinking.closing)[over[closing[:, i], i]]
        return forced

    def _land(self) -> list[Finished]:
        """Take the burst's tokens, and drop those after an end, or after a token at which a graft is due."""
        if not self._flight:
            return self._sort(self.scheduler.running)
        (rows, counts, wait), self._flight = self._flight, None
        picked, logits = wait()
        ends = np.isin(picked, list(self.decoding.end_tokens)) | (picked < 0)
        kept = np.minimum(counts, np.where(ends.any(0), ends.argmax(0) + 1, BURST))
        if (picked[kept - 1, np.arange(len(rows))] < 0).any():
            raise not_finite(self.runner.model.dtype)
        for i, (row, tokens, count) in enumerate(zip(rows, picked.T.tolist(), kept.tolist(), strict=True)):
            if not row.seeking:
                row.tokens += tokens[:count]
            elif (count := self._append_until_fork(row, tokens[:count])) < kept[i]:
                self._seats.pop(row, None)  # its marks on seen tokens have run ahead
            row.table.length += count
            self.generated += count * len(row.pickers)
            if self.observer:
                for seen, picker in product(logits[:count], row.pickers):
                    self.observer(row.prefill.problem, picker.arm, seen[i])
        self.computed += int(counts.sum())
        return self._sort(self.scheduler.running)

    def _append_until_fork(self, row: BatchRow, tokens: Sequence[int]) -> int:
        """Append tokens to a row until one completes a text that a chain seeks. Returns how many it took."""
        for count, token in enumerate(tokens, 1):
            row.tokens.append(token)
            row.seek(self.decoding)
            if row.fork_step == len(row.tokens):
                return count
        return len(tokens)
