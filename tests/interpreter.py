"""Triton's interpreter, for machines with no GPU. Import this before triton, which reads the variable once."""

import os
from functools import cache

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

    if os.environ.get("TRITON_INTERPRET"):
        interpreter._patch_lang = once
        interpreter.interpreter_builder.options = interpreter.InterpreterOptions(sanitize_overflow=False)
