"""The Triton kernels, fitted to a private copy of a model."""

from contextlib import nullcontext
from typing import Any

from torch import Tensor

from graft.engine.kernels.cuda import attention, products, recurrence
from graft.engine.kernels.cuda.leaves import swap_leaves
from graft.engine.kernels.leaves import swap_activations, swap_products
from graft.engine.kernels.mixer import Gaze, Mixer
from graft.engine.kernels.packing import bucket
from graft.engine.kernels.products import Products, cpu_products, plain
from graft.engine.kernels.steady import ACTIVATIONS, Steady
from graft.engine.kernels.suite import Suite


class TritonMixer(Mixer):
    """Reads the packing on the device alone, so that a step can be captured."""

    def store(self, layer: int, k: Tensor, v: Tensor) -> None:
        for pool, new in zip(self.cache.layers[layer], (k, v), strict=True):
            attention.store(pool, new, self.packing)

    def attend(self, layer: int, q: Tensor, gaze: Gaze) -> Tensor:
        keys, values = self.cache.layers[layer]
        return attention.attend(q, keys, values, self.packing, gaze)

    def recur(self, state: int, q: Tensor, k: Tensor, v: Tensor, decay: Tensor, beta: Tensor) -> Tensor:
        return recurrence.recur(self.cache.states[state], q, k, v, decay, beta, self.packing)


def triton_suite(model: Any, most_rows: int) -> Suite:
    """Swaps the model's leaves in place. No pass will have more than `most_rows` tokens."""
    on_cpu = model.device.type == "cpu"
    switches = nullcontext if on_cpu else products.without_split_sums
    if on_cpu:  # where the CPU's products stand in for cuBLAS
        chosen = cpu_products(model, model.dtype)
        swap_activations(model)
    else:
        chosen = Products([plain, products.tiled], tuple(sorted({bucket(n + 1) for n in range(most_rows)})))
    with switches():
        routers = swap_products(model, chosen, products.grouped)
    swap_leaves(model)
    steady = Steady(ACTIVATIONS if on_cpu else {}, routers)
    return Suite("triton", TritonMixer, chosen.invariant, steady, switches, bucketed=True)
