"""Triton's interpreter, for machines with no GPU. Import this before triton, which reads the variable once.

The interpreter runs a kernel's own source in numpy, in float32. It shows that indices, masks and the order of sums are
right. It cannot show how a card rounds: there, the check at load decides if a chain has the same bits in any batch.
"""

import os
from functools import cache

import numpy as np
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@cache
def hasten():
    """Skip work that changes no result.

    It spends most of its time patching its language again, building the same types, and on overflow checks that it
    then ignores.
    """
    from triton.runtime import interpreter

    patch, patched = interpreter._patch_lang, set()

    def once(fn):
        if fn.__module__ not in patched:
            patched.add(fn.__module__)
            patch(fn)
        return interpreter._LangPatchScope()

    if os.environ.get("TRITON_INTERPRET"):
        interpreter._patch_lang = once
        interpreter.interpreter_builder.options = interpreter.InterpreterOptions(sanitize_overflow=False)
        _remember_types()


def _remember_types():
    import triton.language as tl
    from triton.runtime import interpreter

    numpy_type, new_block, new_tensor = interpreter._get_np_dtype, tl.block_type.__init__, tl.tensor.__init__
    numpy_types, blocks, tensors = {}, {}, {}

    def numpy_type_once(dtype):
        if dtype.name not in numpy_types:
            numpy_types[dtype.name] = numpy_type(dtype)
        return numpy_types[dtype.name]

    def block_once(self, element, shape):
        key = element.name, *map(int, shape)
        if key not in blocks:
            new_block(self, element, shape)
            blocks[key] = vars(self).copy()
        vars(self).update(blocks[key])

    def tensor_once(self, handle, type):
        if type.name not in tensors:
            new_tensor(self, None, type)
            tensors[type.name] = vars(self).copy()
        vars(self).update(tensors[type.name], handle=handle)

    interpreter._get_np_dtype = numpy_type_once
    tl.block_type.__init__ = block_once
    tl.tensor.__init__ = tensor_once


def assume_rows_round_alike(monkeypatch):
    """Give the interpreter a `dot` that rounds a row alike wherever it lies in its tile.

    On some processors numpy's does not. A test that calls this assumes that a card's does, and shows only that the rest
    adds no dependence on the batch. Only `matmul`'s kernel needs it: attention never moves a row within a `dot`.
    """
    from triton.runtime import interpreter

    def dot(a, b, d, *_):
        product = np.einsum("...ik,...kj->...ij", a.data.astype(d.data.dtype), b.data.astype(d.data.dtype))
        return interpreter.TensorHandle(product + d.data, d.dtype.scalar)

    monkeypatch.setattr(interpreter.interpreter_builder, "create_dot", dot)
