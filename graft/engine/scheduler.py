"""Decides what each step computes, and who gets the cache's pages and slots."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice

from graft.edits import Edit
from graft.engine.cache import PagedCache, PageTable, pages_for
from graft.engine.chain_writes import ChainWrites
from graft.engine.forecast import Forecast, Lengths
from graft.engine.sequences import BatchRow, CleanPass, Prefill, Work
from graft.errors import GraftError
from graft.models.tokens import Prompt

_PREFIX_CANDIDATES = 8  # how many of the newest prefills a prompt is compared with
_PATIENCE = 64  # steps without running out of memory, after which a halved step doubles again
# Before lengths are known, this share of the queued chains starts whatever the forecast says. If they all prove
# long, those that are preempted lose at most that share, divided by e, of the tokens that the queue will take.
_VENTURED = 0.125


class Scheduler:
    """First come, first served, as far as the pages are forecast to last.

    When they run out all the same, idle prefills go first, and then the youngest rows.
    """

    def __init__(self, cache: PagedCache, batch_size: int, chunk: int, cap: int, site_tokens: float = math.inf) -> None:
        self.cache = cache
        self.batch_size = batch_size  # chains being decoded
        self.chunk = chunk  # prompt tokens a step
        self.site_tokens = site_tokens  # prompt tokens whose tapped states may be held at once
        self.lengths = Lengths(cap)
        self.prefills: dict[str, Prefill] = {}  # by problem
        self.waiting: deque[BatchRow] = deque()
        self.running: list[BatchRow] = []
        self.recomputed = 0  # tokens computed again, since their pages had been taken
        self.reusable: dict[Edit, ChainWrites] = {}  # the writes that are the same for every prompt
        self._venture = 0.0  # chains that may still start against the forecast
        self._lookahead = batch_size  # waiting rows whose prompts are computed before they can start
        self._larger: list[tuple[int, int]] = []  # the batch size and chunk before each halving
        self._patience = _PATIENCE
        self._calm_steps = 0
        self._has_grown = False  # since memory last ran out

    def add(self, rows: Iterable[BatchRow]) -> None:
        for row in rows:
            row.prefill.chains += len(row.pickers)
            row.prefill.released = False
            self.waiting.append(row)
            if not self.lengths.ended:
                self._venture += _VENTURED * len(row.pickers)

    def schedule(self, burst: Callable[[BatchRow], int] | None = None) -> Work:
        """This step's work, with its pages reserved.

        `burst` says how many tokens a row may decode ahead. With it, or before a fork, a row that is catching up
        stops one short.
        """
        running, reserve = self.running, self.cache.reserve
        before = len(running)
        self._admit()
        work: Work = []
        budget = self.chunk - sum([max(row.at_once - 1, 0) for row in running[before:]])
        while len(work) < len(running):
            row = running[len(work)]
            if (missing := row.missing) == 1:
                count = burst(row) if burst else 1
            elif row.at_once:
                count = row.at_once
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
            if isinstance(item, CleanPass):
                item.prefill.clean_pass_done = True
                self.cache.release(item.table)
            else:
                self.recomputed += min(max(item.lost - item.table.length, 0), count)
                item.table.length += count
        self._calm_steps += 1
        if self._larger and self._calm_steps >= self._patience:
            self.batch_size, self.chunk = self._larger.pop()
            self._calm_steps = 0
            self._has_grown = True

    def abandon(self, work: Work) -> None:
        """After a pass that failed. Keys can be written again, but a recurrent state may be half updated."""
        for item, _ in work:
            if isinstance(item, CleanPass):
                self.cache.release(item.table)
            elif isinstance(item, Prefill) and self.cache.recurrent:
                self._forget(item)
        while self.running and self.cache.recurrent:
            self._preempt()

    def finish(self, row: BatchRow) -> None:
        """Free a row whose chains have ended, and learn from their length."""
        self.lengths.ended.extend([len(row.tokens)] * len(row.pickers))
        self.cache.release(row.table)
        row.prefill.chains -= len(row.pickers)
        self.retire(row.prefill)

    def retire(self, prefill: Prefill) -> None:
        if prefill.released and not prefill.chains:
            self.cache.release(prefill.table)
            del self.prefills[prefill.problem]

    def shrink(self) -> bool:
        """Halve the step after running out of memory. False if it cannot get smaller."""
        if self.batch_size == 1 and self.chunk == 1:
            return False
        if self._has_grown:  # the larger step may never fit, so it is tried ever more rarely
            self._patience *= 2
        self._has_grown = False
        self._calm_steps = 0
        self._larger.append((self.batch_size, self.chunk))
        self.batch_size = max(self.batch_size // 2, 1)
        self.chunk = max(self.chunk // 2, 1)
        while self._decoding() > self.batch_size:
            self._preempt()
        return True

    def make_room(self, text: Prefill, count: int) -> None:
        """Reserve `count` more tokens for a text outside the batch, at the cost of the youngest rows if need be."""
        while not self._reserve(text.table, count, text):
            if not self.running:
                raise self._too_small(text)
            self._preempt()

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
        self._lookahead = min(2 * self._lookahead, self.batch_size)
        if not self.waiting or room <= 0 or not self.waiting[0].can_start:
            return
        forecast = Forecast(self.lengths, self.running) if self._may_run_out(room) else None
        idle = [prefill for prefill in self.prefills.values() if not prefill.chains] if forecast else []
        spare = self.cache.free_pages + sum(self.cache.unshared_pages(prefill.table) for prefill in idle)
        tokens_left = self.chunk  # for rows that must take the rest of their prompts in one pass
        while self.waiting and room > 0 and self.waiting[0].can_start:
            row = self.waiting[0]
            shared = self._shared(row)
            chains = min(len(row.pickers), room)
            if row.graft and row.writes is None:
                row.writes = ChainWrites.of(row.prefill.sites, row.graft, self.reusable)
            if row.at_once:
                needed = row.at_once - shared - 1
                if needed > tokens_left and tokens_left < self.chunk:
                    return
                tokens_left -= needed
            if forecast:
                forecast.add(row, chains, shared)
                if self.running and self._venture < chains and forecast.peak > spare:
                    self._lookahead = 1 + len(self.running) // 4  # more prompts would only take the rows' pages
                    return
            self._start(row, chains, shared)
            self._venture -= chains
            room -= chains

    def _may_run_out(self, room: int) -> bool:
        """Whether the free pages would be too few if every chain reached the cap. If not, no forecast is needed."""
        rows = [*self.running, *islice(self.waiting, room)]
        longest = max([len(row.prefill.prompt) for row in rows]) + self.lengths.cap
        return self.batch_size * pages_for(longest) > self.cache.free_pages

    def _start(self, row: BatchRow, chains: int, shared: int) -> None:
        """Run `chains` of the first waiting row. Any others keep its place in the queue."""
        if chains < len(row.pickers):
            rest = row
            row = BatchRow(
                row.prefill, row.graft, row.pickers[:chains], [*row.tokens], writes=row.writes, lost=row.lost
            )
            rest.keep(rest.pickers[chains:])
        else:
            self.waiting.popleft()
        row.table = self.cache.fork(row.prefill.table, shared) if shared else PageTable()
        self.running.append(row)

    def _shared(self, row: BatchRow) -> int:
        """How much of its prefill a row can use: all before its graft. A recurrent state cannot be wound back."""
        length, positions = row.prefill.table.length, row.pickers[0].positions
        if row.graft and positions.start < length:
            return 0 if self.cache.recurrent else positions.start
        return length

    def _prefill(self, budget: int, busy: bool) -> Work:
        """Work on the prompts that the next batch of waiting rows is waiting for."""
        work: Work = []
        wanted = dict.fromkeys(row.prefill for row in islice(self.waiting, self._lookahead) if not row.can_start)
        holders = {prefill for prefill in self.prefills.values() if prefill.sites.states} if wanted else set()
        site_tokens = sum(len(prefill.prompt) for prefill in holders)
        for prefill in wanted:
            if budget <= 0:
                break
            if prefill not in holders:
                site_tokens += len(prefill.prompt)
                while site_tokens > self.site_tokens and (evicted := self._evict(keep=None)):
                    site_tokens -= len(evicted.prompt)
                if site_tokens > self.site_tokens and (busy or work):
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

    def _evict(self, keep: Prefill | None) -> Prefill | None:
        """Drop and return an idle prefill; or, to make room for `keep`, one that only waiting rows need."""
        held = [prefill for prefill in self.prefills.values() if prefill.table.pages]
        victims = [prefill for prefill in held if not prefill.chains]
        if not victims and keep:
            busy = {keep, *(row.prefill for row in self.running)}
            victims = [prefill for prefill in reversed(held) if prefill not in busy]
        if not victims:
            return None
        self._forget(victims[0])
        return victims[0]

    def _forget(self, prefill: Prefill) -> None:
        prefill.lost = max(prefill.lost, prefill.table.length)
        self.cache.release(prefill.table)
        prefill.sites.clear()
        prefill.clean_pass_done = False

    def _preempt(self) -> None:
        row = self.running.pop()
        row.lost = max(row.lost, row.table.length)
        self._venture = -math.inf
        self.cache.release(row.table)
        self.waiting.appendleft(row)

    def _too_small(self, prefill: Prefill) -> GraftError:
        return GraftError(
            f"Free memory holds a cache of {self.cache.capacity:,} tokens, too few for one chain of a "
            f"{len(prefill.prompt):,}-token prompt. Free some memory, or use a smaller model."
        )


def _common(a: Prompt, b: Prompt) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
