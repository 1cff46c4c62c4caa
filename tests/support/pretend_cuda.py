"""Two pretend CUDA cards on the CPU, so that the CUDA path's own code runs where there is no GPU.

A tensor's storage is noted as lying on a card, and torch's calls keep CUDA's rules:

- An operation takes its tensors from one device, and Triton launches on the current card alone.
- A graph replays the captured calls on the captured tensors, and nothing may wait for the card during a capture.
- A failed capture spoils the other graphs of its stream.
- A copy to the host that does not block has not arrived until something has waited for it.
- A card's memory runs out. Graphs that share a pool take the memory of the largest.
- A product of fewer than 16 rows rounds differently, as a library's may.

Triton's interpreter runs the kernels, so models must be in float32. Nothing here shows speed, the real kernels'
rounding, races between streams, or the allocator's fragmentation.
"""

import gc
import weakref
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

HOST = None
_as_it_is = torch._C.DisableTorchFunction
_WAITING = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose", "nonzero", "unique"}
_ABOUT_SHAPE = {"size", "dim", "stride", "numel", "__len__", "is_contiguous", "is_floating_point", "untyped_storage"}
_ACROSS_DEVICES = {"copy_", "view_as", "expand_as"}


def tensors_in(*values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found += [] if value.is_mkldnn else [value]  # packed weights have no storage
        elif isinstance(value, list | tuple | dict):
            found += tensors_in(*(value.values() if isinstance(value, dict) else value))
    return found


class Pool:
    def __init__(self, card):
        self.card = card
        self.bytes = 0


class Graph:
    def __init__(self):
        self.calls = []  # each with the new tensors that it gave during the capture
        self.bytes = 0
        self.spoiled = False

    def replay(self):
        assert not self.spoiled, "this graph's workspace was freed by a capture that failed"
        self.cards.replays += 1
        with _as_it_is():
            for call, outputs in self.calls:
                results = call()
                for output, result in zip(outputs, tensors_in(results) if outputs else [], strict=True):
                    output.copy_(result)


class Event:
    def __init__(self, cards):
        self.cards = cards

    def record(self, stream=None):
        self.card = stream.card if stream else self.cards.current

    def synchronize(self):
        self.cards.synchronize(self.card)


class Cards(TorchFunctionMode):
    def __init__(self, memory):
        super().__init__()
        self.memory = memory  # bytes on each card
        self.current = 0
        self.captures = 0
        self.replays = 0
        self.capturing = None  # the graph
        self._homes = {}  # the card of each storage, by its id
        self._held = [0, 0]
        self._pools = weakref.WeakSet()
        self._graphs = weakref.WeakSet()
        self._arriving = []  # (card, tensor on the host, its values)

    def place(self, model, card=0):
        with _as_it_is():
            for tensor in (*model.parameters(), *model.buffers()):
                self._put(tensor, card)
        return model

    def used(self, card=0):
        return self._held[card] + sum(pool.bytes for pool in self._pools if pool.card == card)

    def _card_of(self, tensor):
        return self._homes.get(id(tensor.untyped_storage()), HOST)

    def _card_named(self, device):
        device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
        if device.type != "cuda":
            return HOST
        return self.current if device.index is None else device.index

    def _put(self, tensor, card):
        storage = tensor.untyped_storage()
        if card is HOST or id(storage) in self._homes:
            return tensor
        size = storage.nbytes()
        if graph := self.capturing:
            graph.bytes += size
            graph.pool.bytes = max(graph.pool.bytes, graph.bytes)
            size = 0
        if self.used(card) + size > self.memory:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        self._homes[id(storage)] = card
        self._held[card] += size
        weakref.finalize(storage, self._free, id(storage), size)
        return tensor

    def _free(self, storage_id, size):
        self._held[self._homes.pop(storage_id)] -= size

    def _refuse_in_capture(self, what):
        if self.capturing:
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({what})")

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(func, "__name__", "")
        if name == "__get__":
            return self._attribute(func, args[0])
        if name in _ABOUT_SHAPE or func is torch.device:
            return func(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, *args, **kwargs)
        inputs = tensors_in(args, kwargs)
        card = self._card_for(name, args, inputs)
        if name == "pin_memory":
            assert card is HOST, "only the host's memory can be pinned"
            return args[0].clone()
        if name in ("numpy", "__array__") and card is not HOST:
            raise TypeError("can't convert cuda tensor to numpy")
        if kwargs.get("device") is not None and str(kwargs["device"]) != "meta":
            card = self._card_named(kwargs["device"])
            kwargs["device"] = "cpu"
            if name in ("tensor", "as_tensor") and card is not HOST:
                self._refuse_in_capture("a copy from the host")
                return self._put(func(*args, **kwargs).clone(), card)
        if card is HOST:
            return func(*args, **kwargs)
        if kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        if name in _WAITING:
            self._refuse_in_capture(name)
        func = _linear if func is F.linear else func
        return self._run(lambda: func(*args, **kwargs), inputs, card)

    def _attribute(self, getter, tensor):
        card, name = self._card_of(tensor), getattr(getter.__self__, "__name__", "")
        if card is not HOST and name in ("device", "is_cuda", "is_cpu"):
            return {"device": torch.device("cuda", card), "is_cuda": True, "is_cpu": False}[name]
        return getter(tensor)

    def _card_for(self, name, args, inputs):
        """Return where an operation runs, or refuse its mix of devices. A scalar on the host goes with any card."""
        places = {self._card_of(tensor) for tensor in inputs if tensor.dim() or self._card_of(tensor) is not HOST}
        if places <= {HOST}:
            return HOST
        allowed = name in _ACROSS_DEVICES
        if name in ("__getitem__", "__setitem__"):
            indices = tensors_in(args[1])
            if isinstance(args[1], list) or any(index.dtype == torch.bool for index in indices):
                self._refuse_in_capture("an index that the host must read")
            home = self._card_of(args[0])
            allowed = all(self._card_of(index) in (HOST, home) for index in indices)
            if indices:  # with slices alone, an assignment is a copy
                allowed &= all(self._card_of(value) == home for value in tensors_in(args[2:]) if value.dim())
        if len(places) == 1:
            return places.pop()
        if not allowed:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")
        self._refuse_in_capture("a copy between devices")
        return self._card_of(args[0])

    def _run(self, call, inputs, card):
        result = call()
        old = {id(tensor.untyped_storage()) for tensor in inputs}
        new = [self._put(tensor, card) for tensor in tensors_in(result) if id(tensor.untyped_storage()) not in old]
        if self.capturing:
            assert card == self.capturing.stream.card, "a graph holds only the work of its stream's card"
            self.capturing.calls.append((call, new))
        return result

    def _move(self, name, tensor, *args, non_blocking=False, copy=False, **kwargs):
        source, dtype = self._card_of(tensor), tensor.dtype
        target = {"cpu": HOST, "cuda": self.current}.get(name, source)
        for value in (*args, *kwargs.values()):
            if isinstance(value, Tensor):
                target, dtype = self._card_of(value), value.dtype
            elif isinstance(value, torch.dtype):
                dtype = value
            elif isinstance(value, str | torch.device):
                target = self._card_named(value)
        if target == source:
            convert = lambda: tensor.to(dtype, copy=copy)  # noqa: E731
            return convert() if source is HOST else self._run(convert, [tensor], source)
        self._refuse_in_capture("a copy between devices")
        moved = tensor.to(dtype, copy=True)
        if target is HOST and non_blocking:
            self._arriving.append((source, torch.full_like(moved, -1), moved))
            return self._arriving[-1][1]
        return self._put(moved, target)

    def synchronize(self, device="cuda"):
        self._refuse_in_capture("synchronize")
        card = self._card_named(device)
        with torch.inference_mode():
            for source, tensor, values in self._arriving:
                if source == card:
                    tensor.copy_(values)
        self._arriving = [copy for copy in self._arriving if copy[0] != card]

    @contextmanager
    def device(self, device):
        before, self.current = self.current, self._card_named(device)
        try:
            yield
        finally:
            self.current = before

    def stream(self, device="cuda"):
        return SimpleNamespace(card=self._card_named(device))

    def pool(self):
        pool = Pool(self.current)
        self._pools.add(pool)
        return pool

    @contextmanager
    def graph(self, graph, pool, stream, capture_error_mode="global"):
        graph.cards, graph.pool, graph.stream = self, pool, stream
        self.capturing = graph
        try:
            yield
        except BaseException:
            for other in self._graphs:
                other.spoiled |= other.stream is stream
            raise
        finally:
            self.capturing = None
        self._graphs.add(graph)
        self.captures += 1

    def launch(self, interpret, kernel, args, kwargs):
        with _as_it_is():
            for tensor in tensors_in(args, kwargs):
                if (card := self._card_of(tensor)) != self.current:
                    raise ValueError(f"{kernel.fn.__name__} was launched on card {self.current} with data on {card}")
            self._run(lambda: interpret(kernel, *args, **kwargs), [], self.current)


def _linear(x, weight, bias=None):
    terms = x[..., None, :] * weight
    few_rows = x.numel() < 16 * x.shape[-1]
    out = (terms.flip(-1) if few_rows else terms).sum(-1)
    return out if bias is None else out + bias


@contextmanager
def pretend_cuda(monkeypatch, memory=1 << 26):
    """Yield the cards. Put a model on one with `place`."""
    from triton.runtime.interpreter import GridExecutor

    cards, interpret = Cards(memory), GridExecutor.__call__
    stand_ins = {
        "CUDAGraph": Graph,
        "Event": lambda: Event(cards),
        "Stream": cards.stream,
        "current_device": lambda: cards.current,
        "current_stream": cards.stream,
        "device": cards.device,
        "empty_cache": gc.collect,  # the interpreter leaves cycles that hold tensors
        "get_device_capability": lambda device=None: (9, 0),
        "get_device_name": lambda device=None: "A pretend card",
        "graph": cards.graph,
        "graph_pool_handle": cards.pool,
        "is_current_stream_capturing": lambda: cards.capturing is not None,
        "mem_get_info": lambda device: (cards.memory - cards.used(cards._card_named(device)), cards.memory),
        "stream": nullcontext,
        "synchronize": cards.synchronize,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(GridExecutor, "__call__", lambda kernel, *a, **k: cards.launch(interpret, kernel, a, k))
    monkeypatch.setattr(torch._C, "DisableTorchFunction", nullcontext)  # or a live vector would escape the rules
    monkeypatch.setattr("graft.engine.kernels.cuda.matmul.without_split_sums", nullcontext)  # there is no cuBLAS
    monkeypatch.setattr("graft.engine.build.check_in_subprocess", lambda *_: None)  # a child would have no cards
    for module in ("fast", "bursts"):
        monkeypatch.setattr(f"graft.engine.{module}.prefill_chunk", lambda _: 48)
    with cards:
        yield cards
