"""What ranking by disagreement finds."""

import numpy as np
from matplotlib.figure import Figure

from graft.analyses.label_free.numbers import Budget
from graft.report import style
from graft.report.style import GRAFT_COLOUR, GREY, INK, as_percent


def lift(budgets: list[Budget]) -> Figure:
    figure, axes = style.subplots(3.3)
    shares = [budget.percent / 100 for budget in budgets]
    recovered = [(budget.lift, budget.lift_low, budget.lift_high) for budget in budgets]
    stratum = [(budget.stratum_lift, budget.stratum_lift_low, budget.stratum_lift_high) for budget in budgets]
    for points, label, colour, line in (
        (recovered, "In the stratum, and a graft is right", GRAFT_COLOUR, "o-"),
        (stratum, "In the stratum", INK, "D-"),
    ):
        if points[0][0] is not None:
            lifts, lows, highs = np.array(points, float).T
            axes.plot(shares, lifts, line, color=colour, label=label, clip_on=False)
            axes.fill_between(shares, lows, highs, color=colour, alpha=0.1, linewidth=0)
    axes.axhline(1, color=GREY, linestyle=":", label="Random order")
    axes.set(
        xlabel="Top share of problems, by disagreement among three chains", ylabel="Lift", xlim=(0, 1), ylim=(0, None)
    )
    axes.grid(axis="y")
    as_percent(axes.xaxis)
    ranked = budgets[-1].problems  # the last budget takes them all
    style.add_key(figure, f"{style.sizes([round(ranked)], 'problem')}. Bands are 95% intervals." if ranked else "")
    return figure
