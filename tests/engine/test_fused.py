"""Torch's own attention, as an accelerator without Triton calls it."""

from dataclasses import replace

import torch

from graft.arms.greedy import GREEDY
from graft.engine.base import Decoding
from graft.engine.fast import FastEngine
from graft.engine.kernels.fused import FusedMixer
from graft.engine.runner import Runner
from tests.support.models import assert_exact, decode, random_prompts, tiny_model


def test_cudnn_is_left_out_and_then_put_back(monkeypatch):
    attention, allowed = torch.nn.functional.scaled_dot_product_attention, []

    def noting(*args, **kwargs):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attention(*args, **kwargs)

    model = tiny_model("llama")
    runner = Runner(model, [])
    runner.suite = replace(runner.suite, mixer=FusedMixer)
    with monkeypatch.context() as patch:
        patch.setattr(torch.nn.functional, "scaled_dot_product_attention", noting)
        chains = decode(FastEngine(runner, Decoding(3), 2, {}, 256), random_prompts([5]), [GREEDY])
    assert set(allowed) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()
    assert_exact(model, chains)
