"""What a graft needs from the library that holds a model. This one is transformers itself."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import torch

from graft.models import adapters
from graft.models.anatomy import BlockHook, private_copy, tapped, width_of
from graft.models.checkpoints import has_vocabulary, load_tokenizer
from graft.models.taps import Tap

_ABSENT = object()


class Host:
    silent_pad: int | None = None  # a token that the host pads with on the right, with no mask to say so

    def __init__(self, model: Any) -> None:
        self.model = model  # the transformers module that every call of the host goes through

    @property
    def entrance(self) -> Any:
        """The module whose call starts a pass. A PeftModel only hands its calls on to this one."""
        return adapters.inside(self.model)

    @property
    def decoder(self) -> Any:
        return self.model.get_decoder()

    @property
    def generators(self) -> list[Any]:
        """The objects whose `generate` starts a chain."""
        return list(dict.fromkeys((self.model, self.entrance)))

    def hooked(self, tap: Tap, hook: BlockHook) -> AbstractContextManager[None]:
        return tapped(self.model, [tap], lambda _, inputs, outputs: hook(tap.block, inputs, outputs))

    def width(self, tap: Tap) -> int:
        return width_of(self.model, tap)

    def setting(self, options: Mapping[str, Any], name: str) -> Any:
        """Return the value that `generate(**options)` uses for one of its settings, or None."""
        configs = options.get("generation_config"), getattr(self.model, "generation_config", None)
        stated = (options.get(name), *(getattr(config, name, None) for config in configs))
        return next((value for value in stated if value is not None), None)

    def end_tokens(self, options: Mapping[str, Any]) -> frozenset[int]:
        """Those at which `generate(**options)` ends a row."""
        return token_set(self.setting(options, "eos_token_id"))

    def call_in_progress(self, tap: Tap | None, fired: Callable[[], bool]) -> AbstractContextManager[range | None]:
        """If this code runs as part of a call of the model, the batch rows that it may graft.

        The context then lasts until `tap` has `fired`, or with no tap, to the end of the call.
        """
        return nullcontext()

    def plain(self, device: torch.device | None = None, dtype: torch.dtype | None = None) -> Any:
        """A private transformers model with the host's weights and none of its hooks."""
        return private_copy(self.model, device, dtype, hooks=False)

    def unhooked(self) -> Any:
        """A model to run on the side, without disturbing the user's hooks."""
        return self.plain()

    @property
    def has_hooks(self) -> bool:
        hooks = (h for m in self.model.modules() for h in (*m._forward_hooks.values(), *m._forward_pre_hooks.values()))
        return any(not (getattr(hook, "__module__", None) or "").startswith("transformers.") for hook in hooks)

    def tokenizer(self) -> Any:
        """The one saved beside the model, or None."""
        if self.model.name_or_path:
            with suppress(OSError, ValueError, TypeError):
                name, kind = self.model.name_or_path, self.model.config.model_type
                saved = load_tokenizer(name, kind, local_files_only=True, trust_remote_code=False)
                return saved if has_vocabulary(saved) else None
        return None


def token_set(tokens: Any) -> frozenset[int]:
    """From None, one id or several."""
    return frozenset(() if tokens is None else torch.as_tensor(tokens).flatten().tolist())


class _Wrapper:
    def __init__(self, inner: Callable[..., Any], own: Any, around: Callable[..., Any]) -> None:
        self.inner, self.own = inner, own
        self.around: Callable[..., Any] | None = around

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.around(self.inner, *args, **kwargs) if self.around else self.inner(*args, **kwargs)

    def __deepcopy__(self, memo: Any) -> "_Wrapper":
        return self


@contextmanager
def wrapped(owner: Any, name: str, around: Callable[..., Any]) -> Iterator[None]:
    """Route `owner.name(...)` through `around(inner, ...)`. Contexts may end in any order, as nnsight's invokes do."""
    inner = getattr(owner, name)
    own = vars(owner).get(name, _ABSENT) if hasattr(owner, "__dict__") else inner
    wrapper = _Wrapper(inner, own, around)
    object.__setattr__(owner, name, wrapper)
    try:
        yield
    finally:
        wrapper.around = None
        while isinstance(top := getattr(owner, name), _Wrapper) and not top.around:
            if top.own is _ABSENT:
                object.__delattr__(owner, name)
            else:
                object.__setattr__(owner, name, top.own)
