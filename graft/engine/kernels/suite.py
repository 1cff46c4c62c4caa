"""One choice of kernels, fitted to a private copy of a model."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from graft.engine.kernels.batch_invariant import ACTIVATIONS, BatchInvariantMode
from graft.engine.kernels.elementwise import swap_activations, swap_products
from graft.engine.kernels.fused import FusedMixer
from graft.engine.kernels.matmul import cpu_products
from graft.engine.kernels.mixer import Mixer
from graft.engine.kernels.norms import swap_norms
from graft.engine.kernels.ragged import RaggedMixer
from graft.vectors.writes import write_rows


@dataclass(frozen=True)
class Suite:
    name: str  # as `--kernels` has it
    mixer: type[Mixer]
    invariant: bool  # whether each part is built, or was tried, to give a row the same bits in any batch
    function_mode: BatchInvariantMode | None = None
    switches: Callable[[], AbstractContextManager[Any]] = nullcontext  # process-wide ones, held for a pass
    bucketed: bool = False  # whether a pass is filled up to its bucket
    write_rows: Callable[[Tensor, Tensor, Tensor], None] = write_rows


def torch_suite(model: Any) -> Suite:
    """Swaps the model's leaf modules in place."""
    if model.device.type != "cpu":
        return fused_suite(model)
    products = cpu_products(model, model.dtype)
    routers = swap_products(model, products)
    swap_activations(model)
    swap_norms(model)
    return Suite("torch", RaggedMixer, products.invariant, BatchInvariantMode(ACTIVATIONS, routers))


def fused_suite(model: Any) -> Suite:
    return Suite("torch", FusedMixer, invariant=False)
