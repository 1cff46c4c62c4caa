"""What ranking by disagreement finds."""

import numpy as np
from matplotlib.figure import Figure

from graft.analyses.label_free.numbers import Budget
from graft.report import style
from graft.report.style import GRAFT_COLOUR, GREY, INK, as_percent


def lift(budgets: list[Budget]) -> Figure:
    figure, axes = style.subplots(3)
    shares = [budget.percent / 100 for budget in budgets]
    for lifts, label, colour, line in (
        ([budget.lift for budget in budgets], "In the stratum and recovered", GRAFT_COLOUR, "o-"),
        ([budget.stratum_lift for budget in budgets], "In the stratum", INK, "D-"),
    ):
        if lifts[0] is not None:
            axes.plot(shares, np.array(lifts), line, color=colour, label=label, clip_on=False)
    axes.axhline(1, color=GREY, linestyle=":", label="Random order")
    axes.set(
        xlabel="Top share of problems, by disagreement among three chains", ylabel="Lift", xlim=(0, 1), ylim=(0, None)
    )
    axes.grid(axis="y")
    as_percent(axes.xaxis)
    figure.legend(loc="outside upper center", ncols=3)
    return figure
