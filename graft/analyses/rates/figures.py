"""The counts of right samples, beside their fit."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.analyses.rates.numbers import RateFit
from graft.report import style
from graft.report.style import PALE, SAMPLE_COLOUR
from graft.stats.proportions import Z


def fit(found: RateFit) -> Figure:
    figure, axes = style.subplots(3)
    counts = range(len(found.observed))
    axes.bar(counts, found.observed, 0.8, color=PALE, edgecolor=style.GREY, linewidth=0.5, label="Observed")
    axes.plot(counts, found.expected, "o-", color=SAMPLE_COLOUR, label="By the fit", clip_on=False)
    total = sum(found.observed)
    chances = np.clip(np.divide(found.expected, max(total, 1)), 0, 1)
    spread = Z * np.sqrt(total * chances * (1 - chances))
    axes.vlines(counts, np.maximum(found.expected - spread, 0), found.expected + spread, color=SAMPLE_COLOUR)
    axes.set(xlabel=f"Right samples, of {counts[-1]}", ylabel="Problems")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(9, integer=True))
    note = "Lines show where 95% of bars end if the fit is right."
    style.add_key(figure, f"{style.sizes([total], 'problem')}. {note}")
    return figure
