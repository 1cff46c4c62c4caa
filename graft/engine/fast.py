"""The default engine: continuous batching of many problems' chains over a paged cache."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import torch
from torch import Tensor

from graft.arms.base import Arm
from graft.edits import Edit
from graft.engine.base import Decoding, Engine, Finished, Setup
from graft.engine.cache import PAGE, CacheShape, PagedCache
from graft.engine.chain_writes import ChainWrites
from graft.engine.runner import Runner, Segment
from graft.engine.sampler import Draw, Picker, pick
from graft.engine.scheduler import Scheduler
from graft.engine.sequences import BatchRow, Prefill, Work
from graft.engine.sites import Sites
from graft.models.hardware import free_memory, is_out_of_memory
from graft.models.taps import Tap
from graft.models.tokens import Prompt
from graft.vectors.surroundings import ALONE, Surroundings

_FEWEST_SLOTS = 3  # a prefill, its clean pass and a row
_USUAL_CHAIN = _USUAL_PROMPT = 1024  # tokens, at the most
_SCORED = 128  # tokens whose logits are held at once


def prefill_chunk(device: torch.device) -> int:
    return 512 if device.type == "cpu" else 4096


class FastEngine(Engine):
    """The host picks each token, so chains that have agreed so far can share a row."""

    def __init__(
        self,
        runner: Runner,
        decoding: Decoding,
        batch_size: int,
        bos: Mapping[Tap, Tensor],
        cache_tokens: int | None = None,
        cache_slots: int | None = None,
    ) -> None:
        self.runner = runner
        self.bos = bos
        shape = runner.shape
        free = free_memory(shape.device) if cache_tokens else self._spare_memory(decoding, batch_size)
        budget = int(free * (0.5 if shape.device.type == "cpu" else 0.75))  # the rest is for the passes
        site_bytes = 0 if cache_tokens else runner.site_bytes
        tokens, slots = _affordable(shape, decoding, batch_size, budget, site_bytes, cache_tokens)
        self.cache = _allocate(shape, tokens, cache_slots or slots)
        left = budget - tokens * shape.bytes_per_token - slots * shape.bytes_per_slot
        site_tokens = left // site_bytes if site_bytes else math.inf
        batch_size = int(min(batch_size, max(self.cache.free_slots * 0.8, 1)))
        super().__init__(decoding, batch_size, Setup(runner.suite.name, "host", runner.suite.invariant))
        cap = min(decoding.max_new_tokens, decoding.context or decoding.max_new_tokens)
        self.scheduler = Scheduler(self.cache, batch_size, prefill_chunk(shape.device), cap, site_tokens)
        self._pending = 0

    def _spare_memory(self, decoding: Decoding, batch_size: int) -> int:
        """Measure the bytes that the cache, the prompts' tapped states and the passes must share."""
        return free_memory(self.runner.shape.device)

    @property
    def recomputed(self) -> int:
        """How many of the `computed` tokens had been computed before, and had lost their place in the cache."""
        return self.scheduler.recomputed

    @property
    def pending(self) -> int:
        return self._pending

    def submit(self, problem: str, prompt: Prompt, arms: Sequence[Arm], around: Surroundings = ALONE) -> None:
        groups: dict[tuple[Edit | None, tuple[int, ...]], list[Picker]] = {(None, ()): []}
        for arm in arms:
            picker = Picker.starting(arm, prompt, self.decoding, around)
            graft = picker.edit if picker.positions and picker.fork_step <= 0 else None
            groups.setdefault((graft, arm.opening), []).append(picker)
        prefills = self.scheduler.prefills
        for (graft, opening), pickers in groups.items():
            if not pickers:
                continue
            if problem not in prefills:
                sites = Sites(prompt, self.decoding.seed, self.bos, around)
                prefills[problem] = Prefill(problem, prompt, sites)
            self.scheduler.add(BatchRow(prefills[problem], graft, part, list(opening)) for part in self._rows(pickers))
        if problem in prefills:
            prefills[problem].sites.around = around
        self._pending += len(arms)

    def release(self, problem: str) -> None:
        if prefill := self.scheduler.prefills.get(problem):
            prefill.released = True
            self.scheduler.retire(prefill)

    @torch.inference_mode()
    def step(self) -> list[Finished]:
        work = self.scheduler.schedule()
        if not work:
            return []
        segments = [item.segment(count) for item, count in work]
        rows = [row for row, segment in zip(self.scheduler.running, segments, strict=False) if segment.wants_logits]
        try:
            tokens = self._pick(rows, self.runner(self.cache, segments))
        except (RuntimeError, MemoryError) as error:
            self.scheduler.abandon(work)
            self._recover(error)
            return []
        self._settle(work)
        return self._sort(self._extend(rows, tokens))

    @torch.inference_mode()
    def _states(self, text: Prompt) -> dict[Tap, Tensor]:
        """The pass runs on the engine's own kernels, so that the states have the same bits on any worker."""
        whole = Prefill("", text, Sites(text, 0, self.bos))
        try:
            while left := len(text) - whole.table.length:
                count = self.scheduler.portion(whole.table, left, self.scheduler.chunk)
                self._pass_apart(whole, whole.segment(count))
        finally:
            self.cache.release(whole.table)
        return whole.sites.states

    def _logits(self, text: Prompt, start: int) -> Iterator[Tensor]:
        whole = Prefill("", text, Sites(text, 0, self.bos))
        table = whole.table
        try:
            while table.length < len(text):
                tokens = text[table.length : table.length + _SCORED]
                wanted = min(max(table.length + len(tokens) - start, 0), len(tokens))
                logits = self._pass_apart(whole, Segment(table, tokens, wanted))
                if wanted:
                    yield logits
        finally:
            self.cache.release(table)

    def _pass_apart(self, text: Prefill, segment: Segment) -> Tensor:
        """Extend a text that is no part of the batch. It borrows pages, since there is no room for a second cache."""
        count = len(segment.tokens)
        if not self.cache.reserve(text.table, count):
            self._make_room(text, count)
        logits = self.runner(self.cache, [segment])
        text.table.length += count
        self.computed += count
        return logits

    def _make_room(self, text: Prefill, count: int) -> None:
        self.scheduler.make_room(text, count)

    def _pick(self, rows: Sequence[BatchRow], logits: Tensor) -> list[int]:
        """A token for each chain of each row."""
        draws = [Draw(i, picker, row.tokens) for i, row in enumerate(rows) for picker in row.pickers]
        tokens = pick(logits, draws, self.decoding) if draws else []
        self.generated += len(draws)
        if self.observer:
            for draw in draws:
                self.observer(rows[draw.row].prefill.problem, draw.picker.arm, logits[draw.row])
        return tokens

    def _rows(self, pickers: list[Picker]) -> list[list[Picker]]:
        """How chains with one graft start."""
        return [pickers]

    def _settle(self, work: Work) -> None:
        self.scheduler.settle(work)
        self.batch_size = self.scheduler.batch_size
        self.computed += sum([count for _, count in work])

    def _extend(self, rows: Sequence[BatchRow], tokens: Sequence[int]) -> list[BatchRow]:
        """Append each row's token, and return the running rows. A row splits where its chains chose differently."""
        forks, chosen = {}, iter(tokens)
        for row in rows:
            if len(row.pickers) == 1:
                row.tokens.append(next(chosen))
                continue
            choices: dict[int, list[Picker]] = {}
            for picker in row.pickers:
                choices.setdefault(next(chosen), []).append(picker)
            (token, staying), *others = choices.items()
            if others:
                row.keep(staying)
            forks[row] = [
                BatchRow(row.prefill, row.graft, pickers, [*row.tokens, other], self.cache.fork(row.table), row.writes)
                for other, pickers in others
            ]
            row.tokens.append(token)
        for row in (*rows, *chain.from_iterable(forks.values())):
            if row.seeking:
                row.seek(self.decoding)
        running = self.scheduler.running
        return [part for row in running for part in (row, *forks.get(row, ()))] if forks else running

    def _sort(self, rows: Sequence[BatchRow]) -> list[Finished]:
        """Return the chains that have ended. Every other row forks or goes on."""
        finished: list[Finished] = []
        running: list[BatchRow] = []
        self.scheduler.running = running
        for row in rows:
            prefill = row.prefill
            row.watcher = row.watcher or self.decoding.watch(prefill.prompt)
            if row.tokens and (stop := self.decoding.stop(prefill.prompt, row.tokens, row.watcher)):
                tokens = tuple(row.tokens)
                finished += [picker.finished(prefill.problem, tokens, stop) for picker in row.pickers]
                self.scheduler.finish(row)
            elif row.fork_step and row.fork_step == len(row.tokens) and row.missing == 1:
                running += self._fork(row)
            else:
                running.append(row)
        self._pending -= len(finished)
        return finished

    def _fork(self, row: BatchRow) -> Iterable[BatchRow]:
        """The chains whose graft is due go on from the row's cache."""
        leaving = [picker for picker in row.pickers if picker.fork_step == row.fork_step]
        row.keep([picker for picker in row.pickers if picker.fork_step != row.fork_step])
        forks = []
        for picker in leaving:
            assert picker.edit
            writes = ChainWrites.of(row.prefill.sites, picker.edit, self.scheduler.reusable)
            table = self.cache.fork(row.table)
            forks.append(BatchRow(row.prefill, picker.edit, [picker], [*row.tokens], table, writes))
        if row.pickers:
            return [row, *forks]
        self.cache.release(row.table)
        return forks

    def _shrink(self) -> bool:
        shrunk = self.scheduler.shrink()
        self.batch_size = self.scheduler.batch_size
        return shrunk


def _affordable(
    shape: CacheShape, decoding: Decoding, batch_size: int, budget: int, site_bytes: int, tokens: int | None
) -> tuple[int, int]:
    """Return the cache's tokens and slots. They leave part of `budget` for prompts' tapped states."""
    slots = 2 * batch_size + _FEWEST_SLOTS if shape.states else 0
    # Enough for a cache that is full of prompts, unless many blocks are tapped.
    budget -= min(budget * site_bytes // (site_bytes + shape.bytes_per_token), budget // 4)
    if slots:
        # Few chains come near the cap, so it must not take slots away.
        usual = (min(decoding.max_new_tokens, _USUAL_CHAIN) + _USUAL_PROMPT) // 2
        slots = max(min(slots, budget // (shape.bytes_per_slot + usual * shape.bytes_per_token)), _FEWEST_SLOTS)
    longest = decoding.max_new_tokens + _USUAL_PROMPT
    wanted = max(batch_size * longest, (decoding.context or 1 << 17) + 4 * PAGE)
    if tokens and shape.device.type == "cpu":  # where a page takes no memory until it is used
        return tokens, slots
    fitting = (budget - slots * shape.bytes_per_slot) // shape.bytes_per_token
    return max(min(tokens or wanted, fitting), PAGE), slots


def _allocate(shape: CacheShape, tokens: int, slots: int) -> PagedCache:
    """Another process may have taken the memory since it was measured."""
    while True:
        try:
            return PagedCache(shape, tokens, slots)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error) or tokens <= PAGE:
                raise
            # And leave room for the steps themselves.
            tokens, slots = tokens // 4, slots and max(slots // 4, _FEWEST_SLOTS)
