"""Compiles each kernel for real cards, with no GPU, as its own wrapper launches it.

Prints the shared memory of each build, by kernel and card.
"""

import json
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import JITFunction, create_function_from_signature

from graft.engine.base import Decoding
from graft.engine.kernels.cuda import attention, elementwise, matmul, recurrence, sampler, writes
from graft.engine.kernels.mixer import AttentionParams
from graft.engine.kernels.packing import Packing

BUILT = {}  # by kernel, card and specialisation: its shared memory


def compile_only(kernel, *args, grid, warmup, **kwargs):
    for capability in (80, 89, 90):
        target = GPUTarget("cuda", capability, 32)
        backend = make_backend(target)
        bound, specialised, options = create_function_from_signature(kernel.signature, kernel.params, backend)(
            *args, **kwargs
        )
        builds = BUILT.setdefault(kernel.fn.__name__, {}).setdefault(capability, {})
        if repr(specialised) in builds:
            continue
        options, signature, constants, attributes = kernel._pack_args(backend, kwargs, bound, specialised, options)
        built = triton.compile(ASTSource(kernel, signature, constants, attributes), target, options.__dict__)
        assert built.asm["cubin"]
        builds[repr(specialised)] = built.metadata.shared


def launch_all(dtype, width):
    def new(*shape, dtype=dtype):
        return torch.empty(shape, dtype=dtype)

    rows, wide = new(128, dtype=torch.long), {"dtype": torch.float32}
    packing, pool = Packing(rows, rows, rows, rows, rows, new(128, 40, dtype=torch.long)), new(2, 99, 32 * width)
    attention.store(pool, new(2, 128, width), packing)
    for tokens, pages in ((16, 1), (128, 40), (5120, 1024)):  # a lone chain, a batch, and a prefill of long chains
        step = packing._replace(pages=new(128, pages, dtype=torch.long))
        attention.attend(new(16, tokens, width), pool, pool, step, AttentionParams(0.1, 4096, 50.0, new(16)))
    keys, gates = new(128, 16, 128, **wide), new(128, 32, **wide)
    recurrence.recur(new(9, 32, 128, 128, **wide), keys, keys, new(128, 32, 128, **wide), gates, gates, packing)
    matmul.tiled(new(11_008, 2048), None)(new(128, 2048))
    matmul.grouped(new(32, 2880, 5760).mT, new(32, 5760))(new(128, 2880), new(33, dtype=torch.long))
    elementwise.normalise(new(2048, **wide), 1e-6, new(128, 2048))
    elementwise.gate(new(128, 11_008), new(128, 11_008))
    writes.write_rows(new(128, 2048), rows, new(128, 2051, **wide))
    decoding, seen = (
        Decoding(1, top_k=20, presence_penalty=1.5, repetition_penalty=1.1),
        new(128, 151_936, dtype=torch.int8),
    )
    sampler.pick(new(128, 151_936), decoding, seen, rows, rows, new(128, **wide), rows, rows)


if __name__ == "__main__":
    JITFunction.run = compile_only
    with torch.device("meta"):
        launch_all(getattr(torch, sys.argv[1]), int(sys.argv[2])) if sys.argv[1:] else launch_all(torch.bfloat16, 128)
    print(json.dumps(BUILT))
