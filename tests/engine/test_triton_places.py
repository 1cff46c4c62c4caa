"""Places and components on the Triton kernels, in one batch with ordinary chains."""

from dataclasses import replace

import pytest

from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from graft.engine.forks import openings
from tests.engine.test_triton import BurstEngine, small, triton_runner
from tests.support.models import assert_identical, decode, random_prompts
from tests.support.places import PLACES, assert_hooked, some_arms, taps_of


@pytest.mark.parametrize(("kind", "first"), [("llama", 0), ("qwen3", 1), ("qwen3_5_text", 2)])
def test_each_place_equals_a_hook(kind, first):
    """The models share the arms out, so that each has every place and every component."""
    model, prompts = small(kind), random_prompts([6])
    share = [arm for number, arm in enumerate(some_arms([0])) if (number + number // len(PLACES)) % 3 == first]
    arms = [GREEDY, *share, replace(parse_arm("zero@0/step:3"), opening=(9, 8))]
    runner = triton_runner(model, taps_of(arms), 32)
    together = decode(BurstEngine(runner, Decoding(6), 32, {}, 4096), prompts, arms)
    assert_hooked(model, together, atol=5e-4)
    assert_identical(decode(BurstEngine(runner, Decoding(6), 1, {}, 4096), prompts, arms[-2:]), together)


def test_forks_open_where_torchs_kernels_open_them():
    model, (prompt, greedy) = small("llama"), random_prompts([6, 7])
    engines = (
        BurstEngine(triton_runner(model, [], 4), Decoding(9), 4, {}, 4096),
        build_engine(model, Decoding(9), [], None),
    )
    assert openings(engines[0], prompt, greedy, 3) == openings(engines[1], prompt, greedy, 3)
