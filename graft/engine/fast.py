"""The default engine: continuous batching of many problems' chains over a paged cache."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from graft.engine.base import Decoding, Engine, Finished, Prompt, Setup
from graft.engine.cache import PAGE, CacheShape, PagedCache
from graft.engine.hardware import free_memory, is_out_of_memory
from graft.engine.interventions import Intervention
from graft.engine.runner import Runner
from graft.engine.sampler import Draw, Picker, pick
from graft.engine.scheduler import Scheduler
from graft.engine.sequences import BatchRow, Prefill, Work
from graft.engine.sites import Sites
from graft.records import Arm

_FEWEST_SLOTS = 3  # a prefill, its scout and a row


def prefill_chunk(device: torch.device) -> int:
    return 512 if device.type == "cpu" else 4096


class FastEngine(Engine):
    """The host picks each token, so chains that have agreed so far can share a row."""

    def __init__(
        self,
        runner: Runner,
        decoding: Decoding,
        batch_size: int,
        bos: Mapping[int, Tensor],
        cache_tokens: int | None = None,
        cache_slots: int | None = None,
    ) -> None:
        self.runner = runner
        self.bos = bos
        tokens, slots = _affordable(runner.shape, decoding, batch_size, cache_tokens)
        self.cache = _allocate(runner.shape, tokens, cache_slots or slots)
        batch_size = int(min(batch_size, max(self.cache.free_slots * 0.8, 1)))
        super().__init__(decoding, batch_size, Setup(runner.suite.name, "host", runner.suite.invariant))
        self.scheduler = Scheduler(self.cache, batch_size, prefill_chunk(runner.shape.device))
        self._switch = runner.wiring.switch or 1 << 62
        self._pending = 0

    @property
    def pending(self) -> int:
        return self._pending

    def submit(self, problem: str, prompt: Prompt, arms: Sequence[Arm]) -> None:
        prefill = self._prefill(problem, prompt, len(prompt) > self._switch)
        groups: dict[Intervention | None, list[Picker]] = {None: []}
        for arm in arms:
            groups.setdefault(Intervention.of(arm), []).append(Picker.of(arm, prompt, self.decoding.seed))
        self.scheduler.add(BatchRow(prefill, graft, part) for graft in groups for part in self._rows(groups[graft]))
        self._pending += len(arms)

    def release(self, problem: str) -> None:
        for long in (False, True):
            if prefill := self.scheduler.prefills.get((problem, long)):
                prefill.released = True
                self.scheduler.retire(prefill)

    @torch.inference_mode()
    def step(self) -> list[Finished]:
        work = self.scheduler.schedule()
        if not work:
            return []
        segments = [item.segment(count) for item, count in work]
        rows = [row for row, segment in zip(self.scheduler.running, segments, strict=False) if segment.wants_logits]
        draws = [Draw(i, picker, row.tokens) for i, row in enumerate(rows) for picker in row.pickers]
        try:
            logits = self.runner(self.cache, segments)
            tokens = pick(logits, draws, self.decoding) if draws else []
        except (RuntimeError, MemoryError) as error:
            self.scheduler.abandon(work)
            self._recover(error)
            return []
        self._settle(work)
        self.generated += len(draws)
        if self.observer:
            for draw in draws:
                self.observer(rows[draw.row].prefill.problem, draw.picker.arm, logits[draw.row])
        return self._sort(self._extend(rows, tokens))

    def _rows(self, pickers: list[Picker]) -> list[list[Picker]]:
        """How chains with one graft start."""
        return [pickers] if pickers else []

    def _prefill(self, problem: str, prompt: Prompt, long: bool) -> Prefill:
        prefills = self.scheduler.prefills
        if (problem, long) not in prefills:
            prefills[problem, long] = Prefill(problem, prompt, Sites(prompt, self.decoding.seed, self.bos), long)
        return prefills[problem, long]

    def _settle(self, work: Work) -> None:
        self.scheduler.settle(work)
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
            (token, row.pickers), *others = choices.items()
            forks[row] = [
                BatchRow(row.prefill, row.graft, pickers, [*row.tokens, other], self.cache.fork(row.table), row.write)
                for other, pickers in others
            ]
            row.tokens.append(token)
        running = self.scheduler.running
        return [part for row in running for part in (row, *forks.get(row, ()))] if forks else running

    def _sort(self, rows: Sequence[BatchRow]) -> list[Finished]:
        """Each row has ended, must start again past the rotary switch, or goes on."""
        finished: list[Finished] = []
        self.scheduler.running = running = []
        for row in rows:
            prefill = row.prefill
            if row.tokens and (stop := self.decoding.stop(prefill.prompt, row.tokens)):
                tokens = tuple(row.tokens)
                finished += [Finished(prefill.problem, picker.arm, tokens, stop) for picker in row.pickers]
                self.cache.release(row.table)
                self.scheduler.retire(prefill, len(row.pickers))
            elif row.table.length >= self._switch and not prefill.long:
                self.scheduler.move(row, self._prefill(prefill.problem, prefill.prompt, True))
            else:
                running.append(row)
        self._pending -= len(finished)
        return finished

    def _shrink(self) -> bool:
        shrunk = self.scheduler.shrink()
        self.batch_size = self.scheduler.batch_size
        return shrunk


def _affordable(shape: CacheShape, decoding: Decoding, batch_size: int, tokens: int | None) -> tuple[int, int]:
    """The cache's tokens and slots."""
    slots = 2 * batch_size + _FEWEST_SLOTS if shape.states else 0
    if tokens and not slots:
        return tokens, 0
    budget = int(free_memory(shape.device) * (0.5 if shape.device.type == "cpu" else 0.75))
    chain = decoding.max_new_tokens + 1024
    if slots:
        slots = max(min(slots, budget // (shape.bytes_per_slot + chain // 2 * shape.bytes_per_token)), _FEWEST_SLOTS)
    wanted = max(batch_size * chain, (decoding.context or 1 << 17) + 4 * PAGE)
    return tokens or max(min(wanted, (budget - slots * shape.bytes_per_slot) // shape.bytes_per_token), PAGE), slots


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
