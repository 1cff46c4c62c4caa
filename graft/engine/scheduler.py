"""Decides what each step computes, and who gets the cache's pages and slots."""

from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice

from graft.engine.cache import PAGE, PagedCache, PageTable, pages_for
from graft.engine.sequences import BatchRow, CleanPass, Prefill, Work
from graft.errors import GraftError
from graft.models.tokens import Prompt

_PREFIX_CANDIDATES = 8  # how many of the newest prefills a prompt is compared with


class Scheduler:
    """First come, first served. When pages run out, idle prefills go first, then the youngest rows."""

    def __init__(self, cache: PagedCache, batch_size: int, chunk: int) -> None:
        self.cache = cache
        self.batch_size = batch_size  # chains being decoded
        self.chunk = chunk  # prompt tokens a step
        self.prefills: dict[str, Prefill] = {}  # by problem
        self.waiting: deque[BatchRow] = deque()
        self.running: list[BatchRow] = []

    def add(self, rows: Iterable[BatchRow]) -> None:
        for row in rows:
            row.prefill.chains += len(row.pickers)
            row.prefill.released = False
            self.waiting.append(row)

    def schedule(self, burst: Callable[[BatchRow], int] | None = None) -> Work:
        """This step's work, with its pages reserved.

        `burst` says how many tokens a row may decode ahead. With it, or before a fork, a row that is catching up
        stops one short.
        """
        self._admit()
        work: Work = []
        budget, running, reserve = self.chunk, self.running, self.cache.reserve
        while len(work) < len(running):
            row = running[len(work)]
            if (missing := row.missing) == 1:
                count = burst(row) if burst else 1
            else:
                count = self.portion(row.table, missing - bool(burst or row.fork_step), max(budget, 1))
                budget -= count - 1
            if reserve(row.table, count) or self._reserve(row.table, count, row.prefill):
                work.append((row, count))
            elif len(running) > 1:
                self._preempt()
            else:
                raise self._too_small(row.prefill)
        return work + self._prefill(budget, bool(work))

    def settle(self, work: Work) -> None:
        """After a pass that computed all of `work`."""
        for item, count in work:
            item.table.length += count
            if type(item) is CleanPass:
                item.prefill.clean_pass_done = True
                self.cache.release(item.table)

    def abandon(self, work: Work) -> None:
        """After a pass that failed. Keys can be written again, but a recurrent state may be half updated."""
        for item, _ in work:
            if isinstance(item, CleanPass):
                self.cache.release(item.table)
            elif isinstance(item, Prefill) and self.cache.recurrent:
                self._forget(item)
        while self.running and self.cache.recurrent:
            self._preempt()

    def retire(self, prefill: Prefill, chains: int = 0) -> None:
        prefill.chains -= chains
        if prefill.released and not prefill.chains:
            self.cache.release(prefill.table)
            del self.prefills[prefill.problem]

    def shrink(self) -> bool:
        """Halve the step after running out of memory. False if it cannot get smaller."""
        if self.batch_size == 1 and self.chunk == 1:
            return False
        self.batch_size = max(min(self.batch_size, max(self._decoding(), 2 * PAGE)) // 2, 1)
        self.chunk = max(self.chunk // 2, 1)
        while self._decoding() > self.batch_size:
            self._preempt()
        return True

    def _decoding(self) -> int:
        return sum([len(row.pickers) for row in self.running])

    def _spare_slots(self) -> float:
        """Each chain of a shared row will want a slot of its own."""
        return self.cache.free_slots - (self._decoding() - len(self.running) if self.cache.recurrent else 0)

    def portion(self, table: PageTable, missing: int, budget: int) -> int:
        # Attention's scratch memory grows with tokens times context.
        return min(missing, budget, max(self.chunk * 1024 // (table.length + 1), 1))

    def _admit(self) -> None:
        room = self.batch_size - self._decoding()
        if self.waiting and self._spare_slots() < room:
            self._evict(keep=None)
            room = max(int(min(self._spare_slots(), room)), 0 if self.running else 1)
        spare = self.cache.free_pages - len(self.running)
        while self.waiting and room > 0 and self.waiting[0].can_start:
            row = self.waiting[0]
            shared = self._shared(row)
            spare -= pages_for(row.prefill.table.length - shared + len(row.tokens)) + 2 * min(len(row.pickers), room)
            if self.running and spare < 0:
                self._evict(keep=None)
                return
            if row.graft and row.write is None:
                row.write = row.prefill.sites.write(row.graft)
            if len(row.pickers) > room:
                rest, row = row, BatchRow(row.prefill, row.graft, row.pickers[:room], list(row.tokens), write=row.write)
                rest.keep(rest.pickers[room:])
            else:
                self.waiting.popleft()
            row.table = self.cache.fork(row.prefill.table, shared) if shared else PageTable()
            self.running.append(row)
            room -= len(row.pickers)

    def _shared(self, row: BatchRow) -> int:
        """How much of its prefill a row can use: all before its graft. A recurrent state cannot be wound back."""
        length, positions = row.prefill.table.length, row.pickers[0].positions
        if row.graft and positions.start < length:
            return 0 if self.cache.recurrent else positions.start
        return length

    def _prefill(self, budget: int, busy: bool) -> Work:
        """Work on the prompts that the next batch of waiting rows is waiting for."""
        work: Work = []
        for prefill in dict.fromkeys(row.prefill for row in islice(self.waiting, self.batch_size) if not row.can_start):
            if budget <= 0:
                break
            unfinished = prefill.missing
            self._borrow(prefill)
            if unfinished and not prefill.missing and (busy or work):
                continue
            short = self.cache.free_pages <= pages_for(prefill.missing + 1) + len(self.running)
            if (busy or work) and (short or self._spare_slots() < 1):
                self._evict(keep=None)
                break
            item = prefill if prefill.missing else CleanPass(prefill, self.cache.fork(prefill.table))
            count = self.portion(item.table, max(prefill.missing, 1), budget)
            if not self._reserve(item.table, count, prefill):
                raise self._too_small(prefill)
            work.append((item, count))
            budget -= count
            # With nothing resident, one prompt goes alone, and the next ones borrow its opening.
            if not self.cache.recurrent and not any(other.table.length for other in self.prefills.values()):
                break
        return work

    def _borrow(self, prefill: Prefill) -> None:
        """Start from the longest opening, such as a system prompt, that a resident prefill has computed."""
        if prefill.table.length or self.cache.recurrent:
            return
        resident = [other for other in self.prefills.values() if other.table.length]
        donors = resident[-_PREFIX_CANDIDATES:]
        lengths = [_common(prefill.prompt[:-1], other.prompt[: other.table.length]) for other in donors]
        if length := max(lengths, default=0):
            donor = donors[lengths.index(length)]
            self.cache.release(prefill.table)
            prefill.table = self.cache.fork(donor.table, length)
            for tap, states in donor.sites.states.items():
                prefill.sites.keep(tap, 0, states[:length], states[:length])

    def _reserve(self, table: PageTable, count: int, owner: Prefill) -> bool:
        while not self.cache.reserve(table, count):
            if not self._evict(keep=owner):
                return False
        return True

    def _evict(self, keep: Prefill | None) -> bool:
        """Drop an idle prefill; or, to make room for `keep`, one that only waiting rows need."""
        held = [prefill for prefill in self.prefills.values() if prefill.table.pages]
        victims = [prefill for prefill in held if not prefill.chains]
        if not victims and keep:
            busy = {keep, *(row.prefill for row in self.running)}
            victims = [prefill for prefill in reversed(held) if prefill not in busy]
        if victims:
            self._forget(victims[0])
        return bool(victims)

    def _forget(self, prefill: Prefill) -> None:
        self.cache.release(prefill.table)
        prefill.sites.clear()
        prefill.clean_pass_done = False

    def _preempt(self) -> None:
        row = self.running.pop()
        self.cache.release(row.table)
        self.waiting.appendleft(row)

    def _too_small(self, prefill: Prefill) -> GraftError:
        return GraftError(
            f"Free memory holds a cache of {self.cache.capacity:,} tokens, too few for one chain of a "
            f"{len(prefill.prompt):,}-token prompt. Free some memory, or use a smaller model."
        )


def _common(a: Prompt, b: Prompt) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
