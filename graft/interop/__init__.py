"""Models that users have loaded themselves, in transformers, TransformerLens or nnsight."""

from typing import Any

from graft.errors import GraftError
from graft.interop.host import Host


def host_of(model: Any) -> Host:
    """Imports a library only if `model` comes from it."""
    model = getattr(model, "__dict__", {}).get("_modules", {}).get("_orig_mod", model)  # inside torch.compile's wrapper
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "transformer_lens" in packages and hasattr(model, "original_model"):
        from graft.interop.lens import LensHost

        return LensHost(model)
    if "nnsight" in packages and hasattr(model, "_module"):
        from graft.interop.traced import TracedHost

        return TracedHost(model)
    if hasattr(model, "get_decoder") and hasattr(model, "generate"):
        return Host(model)
    raise GraftError(
        f"A {type(model).__name__} cannot be grafted. "
        "Give a transformers causal language model, a TransformerBridge or an nnsight model."
    )
