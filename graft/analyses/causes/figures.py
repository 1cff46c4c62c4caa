"""How many stratum problems have each cause."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.report import style
from graft.report.words import count, percent


def causes(problems: Mapping[str, int]) -> Figure:
    """`problems` has a count for each cause's name, in the order to draw."""
    total = sum(problems.values())
    figure, axes = style.subplots(1.1 + 0.32 * len(problems))
    bars = axes.barh(list(problems), list(problems.values()), color=style.GREY)
    axes.bar_label(bars, [f"{n:,} ({percent(n / total)})" for n in problems.values()], padding=4)
    axes.set(xlabel="Problems")
    axes.set_xlim(0, 1.3 * max(problems.values()))  # which leaves room for the longest bar's label
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.invert_yaxis()
    style.add_key(figure, f"n = {count(total, 'stratum problem')}, by cause.")
    return figure
