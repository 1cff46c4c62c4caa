"""Triton's interpreter, for machines with no GPU. Import this before triton, which reads the variable once.

The interpreter runs a kernel's own source in numpy, in float32. It shows that indices, masks and the order of sums are
right. It cannot show how a card rounds, so whether a chain has the same bits in any batch there is for the check at load.
"""

import os
from functools import cache

import numpy as np
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@cache
def hasten():
    """It spends much of its time patching its language again, and on overflow checks that it then ignores.

    No result changes.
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


def assume_rows_round_alike(monkeypatch):
    """Give the interpreter a `dot` that rounds a row alike wherever it lies in its tile.

    On some processors numpy's does not. A test that calls this assumes that a card's does, and shows only that the rest
    adds no dependence on the batch. Only the experts' product needs it, since no other kernel moves a row within a `dot`.
    """
    from triton.runtime import interpreter

    def dot(a, b, d, *_):
        product = np.einsum("...ik,...kj->...ij", a.data.astype(d.data.dtype), b.data.astype(d.data.dtype))
        return interpreter.TensorHandle(product + d.data, d.dtype.scalar)

    monkeypatch.setattr(interpreter.interpreter_builder, "create_dot", dot)
