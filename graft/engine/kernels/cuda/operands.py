"""Tensors as the kernels take them."""

from torch import Tensor


def operand(x: Tensor) -> Tensor:
    """With its last dimension contiguous. The interpreter, which runs on a CPU, cannot compute in bfloat16."""
    x = x.float() if x.device.type == "cpu" else x
    return x if x.stride(-1) == 1 else x.contiguous()
