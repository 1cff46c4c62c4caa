"""Triton kernels, imported only when they are chosen. With TRITON_INTERPRET=1 they run on a CPU."""

from torch import Tensor


def operand(x: Tensor) -> Tensor:
    """With its last dimension contiguous. The interpreter cannot compute in bfloat16."""
    x = x.float() if x.device.type == "cpu" else x
    return x if x.stride(-1) == 1 else x.contiguous()
