"""A progress bar on standard error; in a log file, a line now and then."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from graft.backends import Update
from graft.pipeline.forecast import WorkForecast
from graft.records import Chain
from graft.util.progress import LOG_SECONDS

_SHOW_SECONDS = 0.1
_FORESIGHT = 0.01  # of the time, at most, goes to forecasting


class Spent(Exception):
    """The call's budget has run out, with work left."""


@dataclass
class Meter:
    """What one call may still spend."""

    tokens: float = math.inf
    seconds: float = math.inf
    started: float = field(default_factory=time.monotonic)

    @property
    def bounded(self) -> bool:
        return min(self.tokens, self.seconds) < math.inf

    @property
    def seconds_left(self) -> float:
        return self.seconds - (time.monotonic() - self.started)

    def is_spent(self) -> bool:
        return self.tokens <= 0 or self.seconds_left <= 0


class Progress:
    """Covers every round of a piece of work. `foresee` is given the tokens of the chains under way."""

    def __init__(self, foresee: Callable[[int], WorkForecast], meter: Meter, show: bool) -> None:
        self.foresee, self.meter, self.show = foresee, meter, show
        self.chains = self.tokens = self._finished_tokens = 0
        self._total = (0, 0)  # chains and tokens, by the last forecast
        self.started = self._logged = self._shown = self._next_forecast = time.monotonic()
        self.console = Console(stderr=True, highlight=False)
        self.live = self.console.is_terminal or self.console.is_jupyter
        columns = bars.BarColumn(), bars.TextColumn("{task.description}")
        self.bar = bars.Progress(
            *columns, console=self.console, disable=not (show and self.live), redirect_stdout=False
        )
        self.line = self.bar.add_task("starting", total=1)
        self.bar.start()

    def close(self) -> None:
        elapsed = _clock(time.monotonic() - self.started)
        self._display(f"{self.chains:,} chains, {self._rate():,.0f} tokens/s, {elapsed} in all", None, always=True)
        if self.live:
            self.bar.stop()

    def advance(self, update: Update) -> None:
        chains = [record for record in update.records if isinstance(record, Chain)]
        self.tokens, self.chains = self.tokens + update.tokens, self.chains + len(chains)
        self._finished_tokens += sum(len(chain.tokens) if chain.tokens else chain.length or 0 for chain in chains)
        now = time.monotonic()
        if self.show and (now - self._shown > _SHOW_SECONDS if self.live else now - self._logged > LOG_SECONDS):
            self._estimate()
            self._shown = now

    def _estimate(self) -> None:
        if (began := time.monotonic()) >= self._next_forecast:
            ahead = self.foresee(max(self.tokens - self._finished_tokens, 0))
            self._total = self.chains + ahead.chains, self.tokens + ahead.tokens
            self._next_forecast = began + (time.monotonic() - began) / _FORESIGHT
        left = max(min(self._total[1] - self.tokens, self.meter.tokens, self.meter.seconds_left * self._rate()), 0)
        known = self.chains and self.tokens
        eta = f"about {_clock(left / self._rate())} left" if known else "estimating time left"
        text = f"{self.chains:,} of ~{max(self._total[0], self.chains):,} chains, {self._rate():,.0f} tokens/s, {eta}"
        self._display(text, self.tokens / (self.tokens + left) if known else 0)

    def _rate(self) -> float:
        return self.tokens / max(time.monotonic() - self.started, 1e-9)

    def _display(self, text: str, done: float | None, always: bool = False) -> None:
        self.bar.update(self.line, description=text, completed=done)
        if self.show and not self.live and (always or time.monotonic() - self._logged > LOG_SECONDS):
            self.console.print(text, soft_wrap=True)
            self._logged = time.monotonic()


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
