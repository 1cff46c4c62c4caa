"""The check at load: an engine's logits against a plain pass, and a chain alone against the same in a full batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graft.arms.base import Arm
from graft.arms.graft import GraftArm
from graft.arms.greedy import GREEDY
from graft.arms.sample import SampleArm, samples
from graft.edits import Edit
from graft.engine.base import Decoding, Engine, Unsupported
from graft.engine.cache import PAGE
from graft.engine.kernels.experts import is_experts
from graft.engine.reference import Decoded, allowance, judge, observe
from graft.engine.sampler import Draw, Picker, pick, scores_of
from graft.models.taps import Tap
from graft.models.tokens import Prompt

Maker = Callable[..., Engine]  # from a decoding, a batch size and `cache_tokens`
_STEPS = 3
_SAMPLES = [SampleArm(0)]


def check_decoding(decoding: Decoding) -> Decoding:
    """The run's own sampler settings, since the device's sampler is compiled for them."""
    unending = replace(decoding, end_tokens=frozenset(), context=None, thinking=None, watcher=None)
    return replace(unending, max_new_tokens=_STEPS, seed=0)


def check_prompts(model: Any) -> list[Prompt]:
    """The first one's chains cross into a second page."""
    known, rng = min(model.get_input_embeddings().weight.shape[0], 2000), torch.Generator().manual_seed(0)
    return [tuple(torch.randint(known, (length,), generator=rng).tolist()) for length in (PAGE - 1, 6)]


def check_arms(taps: Sequence[Tap]) -> list[Arm]:
    """`avg` reads every position, and each component's highest block is the likeliest to skip some."""
    highest = {tap.component if tap.head is None else "head": tap for tap in sorted(taps)}
    return [GREEDY, *(GraftArm(Edit("avg", tap.block, component=tap.component)) for tap in highest.values())]


def crowded(make: Maker, decoding: Decoding, prompts: Sequence[Prompt], arms: Sequence[Arm], rows: int) -> Decoded:
    crowd = samples(rows - len(arms), start=1)
    return observe(make(decoding, rows, cache_tokens=(rows + 16) * 3 * PAGE), prompts, arms, crowd)


def check_engine(
    make: Maker, plain: Any, taps: Sequence[Tap], bos: Mapping[Tap, Tensor], decoding: Decoding, rows: int
) -> bool:
    """Raises `Unsupported` if the engine is wrong. Returns whether a batch of `rows` changed no bit."""
    decoding, prompts, arms = check_decoding(decoding), check_prompts(plain), check_arms(taps)
    together = crowded(make, decoding, prompts, [*arms, *_SAMPLES], rows)
    _check_picks(together, prompts, decoding)
    # Before the plain passes, which unpack the weights.
    alone = observe(make(decoding, 1, cache_tokens=8 * PAGE), prompts[1:], arms) if rows > 1 else None
    judged = {key: chain for key, chain in together.items() if key[1] in arms and (key[0] == "0" or key[1] == arms[0])}
    results = judge(judged, plain, prompts, decoding.seed, bos)
    # In half precision, rounding can send a token to another expert, so one step proves nothing there.
    quantile = 0.5 if plain.dtype.itemsize < 4 and any(map(is_experts, plain.modules())) else 1.0
    error = np.quantile(np.concatenate([result.errors for result in results]), quantile)
    if not error <= allowance(results, plain, quantile):
        raise Unsupported(f"its logits differ from a plain forward pass by {error:.1e}")
    return alone is None or all(torch.equal(alone["0", arm][1], together["1", arm][1]) for arm in arms)


def _check_picks(decoded: Decoded, prompts: Sequence[Prompt], decoding: Decoding) -> None:
    """Against the host's sampler. They may differ among equal scores, and once at the edge of a token's share."""
    misses = 0
    for chain, logits in decoded.values():
        picker = Picker.of(chain.arm, prompts[int(chain.problem)], decoding.seed)
        draws = [Draw(step, picker, chain.tokens[:step]) for step in range(len(logits))]
        wanted = pick(logits, draws, decoding)
        for row, got, want in zip(scores_of(logits, draws, decoding), chain.tokens, wanted, strict=True):
            misses += 0 if row[got] == row[want] else 1 if chain.arm.sampled else len(logits) * len(decoded)
    if misses > len(decoded) // 2:
        raise Unsupported("its tokens differ from those that the host picks from the same logits")
