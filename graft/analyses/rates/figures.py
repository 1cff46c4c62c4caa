"""The counts of right samples, beside their fit."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.analyses.rates.numbers import RateFit
from graft.report import style
from graft.report.style import PALE, SAMPLE_COLOUR


def fit(found: RateFit) -> Figure:
    figure, axes = style.subplots(2.8)
    counts = range(len(found.observed))
    axes.bar(counts, found.observed, 0.8, color=PALE, edgecolor=style.GREY, linewidth=0.5, label="Observed")
    axes.plot(counts, found.expected, "o-", color=SAMPLE_COLOUR, label="By the fit", clip_on=False)
    axes.set(xlabel=f"Right samples, of {counts[-1]}", ylabel="Problems")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(9, integer=True))
    figure.legend(loc="outside upper center", ncols=2)
    return figure
