"""What a swap does to coverage."""

from matplotlib.figure import Figure

from graft.analyses.substitution.numbers import Substitution
from graft.report import style
from graft.report.style import GREY, arm_colour, forest


def substitution(rows: list[Substitution]) -> Figure:
    figure, axes = style.subplots(1.4 + 0.28 * len(rows))
    for row in rows:
        forest(axes, [other.difference if other is row else None for other in rows], color=arm_colour(row.arm))
    axes.axvline(0, color=GREY, linewidth=1, label="As good as a sample")
    axes.set_yticks(range(len(rows)), [style.short(row.arm, 26) for row in rows])
    axes.set_xlabel("Change in problems solved")
    problems = style.sizes((row.n for row in rows), "problem")
    style.add_key(figure, f"The graft replaces one sample. {problems}. Lines are 95% intervals.")
    return figure
