"""transformers' `generate`, with a forward hook."""

from collections.abc import Sequence

from torch import Tensor

from benchmarks.peers import Peer, Row
from graft.models.anatomy import blocks_of, hooked


class Generate(Peer):
    def generate(self, rows: Sequence[Row], ids: Tensor, mask: Tensor, cap: int) -> Tensor:
        def hook(layer: int, inputs: Tensor, outputs: Tensor) -> None:
            if outputs.shape[1] > 1:
                self.graft(rows, inputs, outputs)

        with hooked(blocks_of(self.model), [self.workload.layer], hook):
            return self.model.generate(ids, attention_mask=mask, **self.options(rows, cap))
