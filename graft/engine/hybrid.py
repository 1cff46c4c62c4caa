"""The gated delta nets of Qwen3.5 and Qwen3-Next, with their states in the paged cache."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graft.engine.kernels.mixer import Mixer

_KNOWN = {"Qwen3_5GatedDeltaNet", "Qwen3_5MoeGatedDeltaNet", "Qwen3NextGatedDeltaNet"}


def is_delta_net(module: nn.Module) -> bool:
    return type(module).__name__ in _KNOWN


def state_shapes(net: Any) -> tuple[tuple[int, ...], ...]:
    """Of the convolution's last inputs, and of the recurrent state."""
    return (net.conv_kernel_size - 1, net.conv_dim), (net.num_v_heads, net.head_k_dim, net.head_v_dim)


def _project(net: Any, x: Tensor) -> tuple[Tensor, ...]:
    """What is convolved, the output's gate, and the inputs to the write strength and the decay."""
    if hasattr(net, "in_proj_qkv"):
        return net.in_proj_qkv(x), net.in_proj_z(x), net.in_proj_b(x), net.in_proj_a(x)
    *qkv, z, b, a = net.fix_query_key_value_ordering(net.in_proj_qkvz(x), net.in_proj_ba(x))
    return torch.cat([part.flatten(2) for part in qkv], -1), z, b, a


def delta_net(net: Any, x: Tensor, mixer: Mixer, state: int) -> Tensor:
    """Takes and gives [1, tokens, width]. Its two states are the cache's `state` and the next."""
    home = mixer.cache.device
    qkv, z, b, a = (part[0] for part in _project(net, x))
    mixed = F.silu(mixer.convolve(state, qkv.to(home), net.conv1d.weight[:, 0].to(home)))
    q, k, v = mixed.split([net.key_dim, net.key_dim, net.value_dim], -1)
    decay = (-net.A_log.float().exp() * F.softplus(a.float() + net.dt_bias)).exp()
    heads = q.unflatten(1, (-1, net.head_k_dim)), k.unflatten(1, (-1, net.head_k_dim))
    out = mixer.recur(
        state + 1, *heads, v.unflatten(1, (-1, net.head_v_dim)), decay.to(home), b.float().sigmoid().to(home)
    )
    gated = net.norm(out.to(x).reshape(-1, net.head_v_dim), z.reshape(-1, net.head_v_dim))
    result: Tensor = net.out_proj(gated.reshape(1, len(out), -1))
    return result
