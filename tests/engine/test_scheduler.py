"""The real scheduler under chains whose lengths are drawn beforehand, with the model taken out."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

from graft.engine.cache import PAGE, CacheShape, KeyShape, PagedCache, PageTable
from graft.engine.forecast import Forecast, Lengths
from graft.engine.scheduler import Scheduler
from graft.engine.sequences import BatchRow, Prefill
from graft.engine.sites import Sites

SHAPE = CacheShape((KeyShape(1, 1, 1),), (), torch.bfloat16, torch.device("cpu"))
# From a generator, one problem's lengths as shares of the cap.
LENGTHS = {
    "log-normal": lambda rng: np.exp(rng.normal(0, 0.45) + rng.normal(0, 0.4, 7)) / 4 + (rng.random(7) < 0.02),
    "uniform": lambda rng: rng.random(7),
    "exponential": lambda rng: rng.exponential(0.2, 7),
    "short or endless": lambda rng: np.where(rng.random() < 0.3, 1, rng.uniform(0.02, 0.1, 7)),
    "all endless": lambda rng: np.ones(7),
    "all alike": lambda rng: np.full(7, 0.4),
}


def simulate(draw, cap, cache_tokens, problems, batch_size=1024, burst=64, seed=0):
    """Feed a new scheduler as a run does. Tokens that are computed again are counted here, apart from its own count."""
    rng = np.random.default_rng(seed)
    scheduler = Scheduler(PagedCache(SHAPE, cache_tokens), batch_size, 4096, cap)
    left = {}  # each unfinished row's tokens
    computed = needed = steps = 0
    sizes = []
    while problems or left:
        while problems and len(left) < 1.125 * batch_size:
            problems -= 1
            prompt = (problems, *[0] * 149)
            prefill = scheduler.prefills[str(problems)] = Prefill(str(problems), prompt, Sites(prompt, 0, {}))
            lengths = np.clip(draw(rng) * cap, 1, cap).astype(int).tolist()
            rows = [BatchRow(prefill, None, [SimpleNamespace(positions=(), is_seeking=False)]) for _ in lengths]
            scheduler.add(rows)
            prefill.released = True
            left.update(zip(rows, lengths, strict=True))
            needed += len(prompt) - 1 + sum(lengths)
        work = scheduler.schedule(lambda row: min(burst, left[row]))
        decoding = [(row, count) for row, count in work if type(row) is BatchRow and row.missing == 1]
        sizes.append(len(scheduler.running))
        scheduler.settle(work)
        computed += sum(count for _, count in work)
        steps += max((count for _, count in decoding), default=1)
        for row, count in decoding:
            row.tokens += [0] * count
            left[row] -= count
            if not left[row]:
                del left[row]
                scheduler.running.remove(row)
                scheduler.finish(row)
    assert scheduler.recomputed == computed - needed
    assert scheduler.cache.free_pages * PAGE == scheduler.cache.capacity
    return SimpleNamespace(again=(computed - needed) / needed, steps=steps, sizes=sizes)


def without_forecast(monkeypatch):
    """Admit a row whenever its next page is free."""
    monkeypatch.setattr(Forecast, "peak", property(lambda forecast: forecast._mean[0]))


@pytest.mark.parametrize("kind", LENGTHS)
def test_long_chains_from_a_cold_start_are_seldom_computed_again(kind, monkeypatch):
    job = {"cap": 4096, "cache_tokens": 50_000, "problems": 30}
    careful = simulate(LENGTHS[kind], **job)
    without_forecast(monkeypatch)
    eager = simulate(LENGTHS[kind], **job)
    assert careful.again < 0.1 < 0.15 < eager.again
    assert careful.steps < 1.8 * eager.steps  # one chain at a time would take over ten times as many


def test_short_chains_under_a_high_cap_fill_the_batch():
    """The cache holds only three chains of the cap."""
    batches = simulate(lambda rng: rng.lognormal(5, 0.4, 7) / 32768, 32768, 100_000, 300, 256, burst=16)
    assert batches.again == 0
    assert batches.sizes.index(256) < len(batches.sizes) / 3  # the cold start is a few chains long
    assert np.mean(batches.sizes) > 128  # with the cold start and the last stragglers


def test_running_chains_count_towards_the_share_that_lasts():
    lengths = Lengths(100)
    lengths.ended.extend([30, 10])
    ended, outliving = lengths.survival(np.array([20, 50]))
    # Four chains reach 10, and two reach 30. Twelve imagined ones reach eight times the longest, and then end.
    assert ended.tolist() == [10, 30, 400]
    assert outliving == pytest.approx([1, 15 / 16, 15 / 16 * 13 / 14, 3 / 4 * 1 / 2])


def test_running_out_of_memory_halves_the_step_and_it_grows_back():
    scheduler = Scheduler(PagedCache(SHAPE, 4096), 1024, 4096, 100)
    assert scheduler.shrink()
    assert (scheduler.batch_size, scheduler.chunk) == (512, 2048)
    for _ in range(64):
        scheduler.settle([])
    assert (scheduler.batch_size, scheduler.chunk) == (1024, 4096)


def test_a_step_that_never_fits_is_tried_ever_more_rarely():
    scheduler, failures = Scheduler(PagedCache(SHAPE, 4096), 1024, 4096, 100), 0
    for _ in range(20_000):
        if scheduler.batch_size > 256:
            failures += scheduler.shrink()
        else:
            scheduler.settle([])
    assert scheduler.batch_size == 256 and failures <= 10


def test_a_cache_on_a_cpu_takes_memory_only_as_it_is_used():
    shape = CacheShape((KeyShape(2, 128, 128),) * 2, (), torch.float32, torch.device("cpu"))
    process, tokens = psutil.Process(), 1 << 18  # a gigabyte
    before = process.memory_info().rss
    cache = PagedCache(shape, tokens)
    for _ in range(32):  # freed pages are taken first, so the same thirty-second is used each time
        table = PageTable()
        assert cache.reserve(table, tokens // 32)
        cache.flush()
        cache.release(table)
    assert process.memory_info().rss - before < tokens * shape.bytes_per_token / 8
