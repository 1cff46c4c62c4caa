"""A history's chains, in parts that stay as they are when a step is added."""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graft.analyses.browser.chains import chain_fields
from graft.analyses.browser.parts import to_json
from graft.analyses.data import RunData
from graft.arms.registry import parse_arm
from graft.records import Problem, digest
from graft.store.history import History
from graft.store.page_files import PageFiles

_LAYOUT = 1  # raise it whenever the same visits would give another part, or the old parts will be kept
_STRETCH_BYTES = 1 << 15  # of a shard of visits: about 40 visits of 8 chains


class HistoryChains:
    """A shard of visits never changes. So a part holds one stretch of a shard, and is named for that stretch."""

    def __init__(self, run: RunData, history: History, files: PageFiles) -> None:
        self._run = run
        self._history = history
        self.parts: list[str] = []
        self._part_of = np.zeros(len(history.step), np.int64)  # for each visit, an index into `parts`
        order = np.lexsort((history.offset, history.shard))
        stretches = np.stack([history.shard[order], history.offset[order] // _STRETCH_BYTES])
        starts = np.flatnonzero(np.diff(stretches).any(0)) + 1
        for visits in np.split(order, starts):
            shard = history.files.visits[history.shard[visits[0]]]
            name = digest(_LAYOUT, shard, history.offset[visits].tolist(), bool(run.header.checker))
            self._part_of[visits] = len(self.parts)
            self.parts.append(files.add_named(name, partial(self._part, visits)))

    def record(self, problem: Problem) -> dict[str, Any]:
        """Gives a problem's visits, each with the number of the part that holds its chains."""
        history = self._history
        number = history.numbers[problem.key]
        span = slice(history.starts[number], history.starts[number + 1])
        return {
            "key": problem.key,
            "steps": history.step[span].tolist(),
            "samples": history.samples[span].tolist(),
            "right": history.right_samples[span].tolist(),
            "parts": self._part_of[span].tolist(),
        }

    def _part(self, indices: NDArray[np.intp]) -> bytes:
        visits = list(self._history.visits(indices))
        for visit in visits:
            visit.chains.sort(key=lambda chain: _sort_key(chain.arm))
        texts = self._history.texts(chain for visit in visits for chain in visit.chains)
        records = []
        for visit in visits:
            chains = [
                chain_fields(self._run, chain.arm, next(texts), chain.stop, chain.grade, chain.source_correct)
                for chain in visit.chains
            ]
            records.append({"key": visit.problem, "step": visit.step, "chains": chains})
        return to_json(records)


@cache
def _sort_key(arm: str) -> tuple[int, int, str]:
    return parse_arm(arm).sort_key
