"""nnsight: grafts apply round a trace, or inside one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from nnsight.intervention.interleaver import Mediator
from nnsight.intervention.source import STATE
from nnsight.tracing.tracer import ExitTracingException
from torch import Tensor

from graft.errors import GraftError
from graft.interop.host import Host, wrapped
from graft.models.anatomy import BlockHook, JointHook, blocks_of, joint_of, through_hook
from graft.models.taps import Tap


class TracedHost(Host):
    def __init__(self, envoy: Any) -> None:
        if not getattr(envoy, "dispatched", True):
            envoy.dispatch()
        super().__init__(envoy._module)
        self.envoy = envoy

    @contextmanager
    def hooked(self, tap: Tap, hook: BlockHook) -> Iterator[None]:
        if tap.head is not None:  # torch's pre-hook runs before nnsight serves the projection's `.input`
            with super().hooked(tap, hook):
                yield
            return
        joint = joint_of(self.model, tap)
        block, at_joint = blocks_of(self.model)[tap.block], JointHook(joint, hook)

        def branch(forward: Callable[..., Any], module: Any, *args: Any, **kwargs: Any) -> Any:
            at_joint.enter(module, args, kwargs)
            return forward(module, *args, **kwargs)

        # A torch hook would run after nnsight has served `.output`, and hide the graft from the user.
        def last(forward: Callable[..., Any], module: Any, *args: Any, **kwargs: Any) -> Tensor:
            output = forward(module, *args, **kwargs)
            new = through_hook(at_joint, tap.block, module, args, kwargs, output)
            return output if new is None else new

        with ExitStack() as stack:
            if joint.branch != joint.last:
                stack.enter_context(wrapped(vars(block.get_submodule(joint.branch))[STATE], "body", branch))
            stack.enter_context(wrapped(vars(block.get_submodule(joint.last))[STATE], "body", last))
            yield

    @contextmanager
    def call_in_progress(self, tap: Tap | None, fired: Callable[[], bool]) -> Iterator[range | None]:
        try:
            mediator = Mediator.current("a graft")
        except ValueError:
            mediator = None
        if mediator is None or mediator.interleaver is not self.envoy.interleaver:
            try:
                yield None
            except ExitTracingException:  # nnsight is skipping the body, to run it after this context has ended
                raise GraftError("Put graft.grafted before the trace, or in a `with` of its own inside it.") from None
            return
        start, size = (
            mediator.batch_group if mediator.interleaver.batcher.batching and mediator.batch_group else (0, sys.maxsize)
        )
        yield range(start, start + size)
        # A trace's code runs ahead of the model until it reads something, so wait for the graft's last position.
        if tap is None:
            Mediator.value("result")
        elif not fired():
            module = blocks_of(self.model)[tap.block].get_submodule(joint_of(self.model, tap).last)
            next(envoy for envoy in self.envoy.modules() if envoy._module is module).output  # noqa: B018

    def tokenizer(self) -> Any:
        return getattr(self.envoy, "tokenizer", None) or super().tokenizer()
