"""Forecasts the pages that running chains will need, from the lengths of the chains seen so far."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from graft.engine.cache import PAGE
from graft.engine.sequences import BatchRow

_REMEMBERED = 1024  # of the chains that ended last
_HORIZONS = 64  # future steps at which the need is worked out
_MARGIN = 1.0  # standard deviations of the need, which are kept free
# The first few problems may all be easy, so the estimate includes some imagined chains that are longer than any seen.
_IMAGINED = 12
_REACH = 8  # they are this many times as long as the longest
_KIN = 8  # the most rows that are taken to be long or short together


class Lengths:
    """The lengths of the chains that ended last."""

    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.ended: deque[int] = deque(maxlen=_REMEMBERED)
        self.horizons = np.unique(np.geomspace(1, cap, _HORIZONS).round().astype(int))

    def survival(self, running: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return sorted lengths, and the share of chains that outlive the first 0, 1, 2... of them.

        This is the Kaplan-Meier estimate. Short chains end first, so the `running` chains' lengths must count too.
        Until a chain has ended, every chain is expected to reach the cap.
        """
        if not self.ended:
            return np.array([], int), np.ones(1)
        ended = np.sort(np.array(self.ended))
        at_risk = np.arange(len(ended), 0, -1) + len(running) - np.searchsorted(np.sort(running), ended)
        with_imagined = np.cumprod(1 - 1 / (at_risk + _IMAGINED))
        lasting = np.prod(1 - 1 / at_risk)
        reach = _REACH * max(ended[-1], running.max(initial=0))
        return np.append(ended, reach), np.concatenate([[1.0], with_imagined, [lasting]])


class Forecast:
    """The mean and variance, at each horizon, of the pages that rows will hold beyond those that they hold now."""

    def __init__(self, lengths: Lengths, running: Sequence[BatchRow]) -> None:
        self._cap = lengths.cap
        self._horizons = lengths.horizons
        made = np.array([len(row.tokens) for row in running], int)
        chains = np.array([len(row.pickers) for row in running], int)
        prompts = np.array([len(row.prefill.prompt) for row in running], int)
        held = np.array([len(row.table.pages) for row in running], int)
        shared = (prompts - 1) // PAGE  # a prefill's full pages outlast its rows
        self._ended, self._outliving = lengths.survival(made.repeat(chains))
        mean, variance = self._need(made[:, None], (prompts - shared * PAGE + made)[:, None], chains[:, None])
        self._mean = mean.sum(0) - (held - shared).sum()
        self._variance = np.array([_kin(row) for row in running]) @ variance

    def add(self, row: BatchRow, chains: int, shared: int) -> None:
        """Count `chains` of a row that starts from `shared` tokens of its prefill."""
        made = len(row.tokens)
        own = len(row.prefill.prompt) - shared // PAGE * PAGE + made
        mean, variance = self._need(made, own, chains)
        self._mean = self._mean + mean
        self._variance = self._variance + _kin(row) * variance

    @property
    def peak(self) -> float:
        """The most free pages that the rows are likely to need at once."""
        return float((self._mean + _MARGIN * np.sqrt(self._variance)).max())

    def _need(
        self, made: np.ndarray | int, own: np.ndarray | int, chains: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row has `made` tokens, and `own` tokens in pages of its own. Each of its chains may go its own way."""
        left = np.maximum(self._cap - made, 1)
        # A chain that is running at one horizon is given the pages that take it to the next.
        previous = np.concatenate([[0], self._horizons[:-1]])
        running = np.where(previous < left, self._share_past(made + previous) / self._share_past(made), 0)
        growth = np.minimum(self._horizons, left)
        pages = np.ceil((own + growth) / PAGE) + (chains - 1) * np.ceil((own % PAGE + growth) / PAGE)
        return running * pages, running * (1 - running) * pages**2

    def _share_past(self, length: np.ndarray | int) -> np.ndarray:
        share: np.ndarray = self._outliving[np.searchsorted(self._ended, length, side="right")]
        return share


def _kin(row: BatchRow) -> float:
    """The rows of one problem tend to be long together, which multiplies their variance by up to their number."""
    return min(row.prefill.chains / len(row.pickers), _KIN)
