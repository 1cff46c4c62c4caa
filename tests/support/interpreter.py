"""Triton's interpreter, for machines with no GPU. Import this before triton, which reads the variable once."""

import os
from functools import cache

import numpy as np
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@cache
def hasten():
    """It spends much of its time patching its language again, and on overflow checks that it then ignores."""
    from triton.runtime import interpreter

    patch, patched = interpreter._patch_lang, set()

    def once(fn):
        if fn.__module__ not in patched:
            patched.add(fn.__module__)
            patch(fn)
        return interpreter._LangPatchScope()

    def dot(a, b, d, *_):
        """On some processors numpy's product rounds a row by its place in the tile, which a GPU's does not."""
        product = np.einsum("...ik,...kj->...ij", a.data.astype(d.data.dtype), b.data.astype(d.data.dtype))
        return interpreter.TensorHandle(product + d.data, d.dtype.scalar)

    if os.environ.get("TRITON_INTERPRET"):
        interpreter.interpreter_builder.create_dot = dot
        interpreter._patch_lang = once
        interpreter.interpreter_builder.options = interpreter.InterpreterOptions(sanitize_overflow=False)
