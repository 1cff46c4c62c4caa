"""The Triton kernels, fitted to a private copy of a model."""

from contextlib import nullcontext
from typing import Any

from torch import Tensor

from graft.engine.kernels.batch_invariant import ACTIVATIONS, BatchInvariantMode
from graft.engine.kernels.cuda import attention, matmul, recurrence, writes
from graft.engine.kernels.cuda.elementwise import swap_elementwise
from graft.engine.kernels.elementwise import swap_activations, swap_products
from graft.engine.kernels.matmul import Products, cpu_products, plain
from graft.engine.kernels.mixer import AttentionParams, Mixer
from graft.engine.kernels.packing import bucket
from graft.engine.kernels.suite import Suite


class TritonMixer(Mixer):
    """Reads the packing on the device alone, so that a step can be captured."""

    def store(self, layer: int, k: Tensor, v: Tensor) -> None:
        for pool, new in zip(self.cache.layers[layer], (k, v), strict=True):
            attention.store(pool, new, self.packing)

    def attend(self, layer: int, q: Tensor, params: AttentionParams) -> Tensor:
        keys, values = self.cache.layers[layer]
        return attention.attend(q, keys, values, self.packing, params)

    def recur(self, state: int, q: Tensor, k: Tensor, v: Tensor, decay: Tensor, beta: Tensor) -> Tensor:
        return recurrence.recur(self.cache.states[state], q, k, v, decay, beta, self.packing)


def triton_suite(model: Any, most_rows: int) -> Suite:
    """Swaps the model's leaf modules in place. No pass will have more than `most_rows` tokens."""
    on_cpu = model.device.type == "cpu"
    switches = nullcontext if on_cpu else matmul.without_split_sums
    if on_cpu:  # where the CPU's products stand in for cuBLAS
        chosen = cpu_products(model, model.dtype)
        swap_activations(model)
    else:
        chosen = Products([plain, matmul.tiled], tuple(sorted({bucket(n + 1) for n in range(most_rows)})))
    with switches():
        routers = swap_products(model, chosen, matmul.grouped)
    swap_elementwise(model)
    function_mode = BatchInvariantMode(ACTIVATIONS if on_cpu else {}, routers)
    return Suite(
        "triton", TritonMixer, chosen.invariant, function_mode, switches, bucketed=True, write_rows=writes.write_rows
    )
