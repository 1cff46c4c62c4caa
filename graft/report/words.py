"""Results in plain sentences and cells, shared by the terminal and the page."""

from collections.abc import Sequence
from typing import Protocol

from graft.arms.registry import kind_of
from graft.records import Estimate
from graft.stats.bootstrap import Interval
from graft.stats.proportions import Rate


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {verb(n, noun, plural or noun + 's')}"


def verb(n: int, one: str, many: str) -> str:
    return one if n == 1 else many


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def about(value: float) -> str:
    """To two figures."""
    return f"{float(f'{value:.2g}'):,.0f}"


def duration(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return f"{about(seconds / size)} {unit}s"
    return count(int(about(seconds)), "second")


def number(value: float | None, digits: int = 0) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def percent(rate: float | None) -> str:
    if rate is None:
        return "–"
    # A rare event must not read as 0%, nor a near-certain one as 100%.
    if 0 < rate < 0.0005 or 0.9995 <= rate < 1 - 1e-12:
        return "<0.1%" if rate < 0.5 else ">99.9%"
    return f"{rate:.1%}" if 0 < rate < 0.0995 or 0.99 < rate < 0.9995 else f"{rate:.0%}"


def points(change: Interval) -> str:
    return f"{100 * change.value:+.1f} points (95% interval {100 * change.low:+.1f} to {100 * change.high:+.1f})"


def higher_or_lower(change: Interval) -> str:
    """Says a difference with no sign, as in "6.2 points lower (95% interval 9.0 lower to 1.1 higher)"."""

    def side(value: float, unit: str = "") -> str:
        if round(100 * value, 1) == 0:
            return "the same"
        return f"{abs(100 * value):.1f}{unit} {'lower' if value < 0 else 'higher'}"

    ends = " to ".join(dict.fromkeys([side(change.low), side(change.high)]))
    return f"{side(change.value, ' points')} (95% interval {ends})"


def bare(estimate: Estimate | None) -> str:
    """Without its interval."""
    return percent(estimate.rate if estimate else None)


def cell(estimate: Estimate | Rate | None) -> str:
    return f"{percent(estimate.rate)} ({interval(estimate)})" if estimate else "–"


class Bounded(Protocol):
    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...


def interval(estimate: Bounded) -> str:
    return f"{percent(estimate.low)} to {percent(estimate.high)}"


def rate(estimate: Estimate | Rate) -> str:
    return f"{percent(estimate.rate)}, 95% interval {interval(estimate)}"


def signed(found: Interval | None) -> str:
    return f"{found.value:+.2f} ({found.low:+.2f} to {found.high:+.2f})" if found else "–"


def p_value(p: float | None) -> str:
    return "–" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def spot(layer: int | str | None, component: str, place: str) -> str:
    part = {"attn": "'s attention", "mlp": "'s MLP"}.get(component, "")
    if component.startswith("head:"):
        part = f"'s {component.replace(':', ' ')}"
    blocks = f"blocks {layer}" if isinstance(layer, str) else f"block {layer}"
    return f"{blocks}{part}" + ("" if place == "last" else f" ({place})")


def kind_name(key: str) -> str:
    """Gives the title of a ladder, such as `resample` or `hint:0.5`."""
    return kind_of(key).title(key)
