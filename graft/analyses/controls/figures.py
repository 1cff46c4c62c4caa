"""What each kind of retry gets for its tokens."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from graft.analyses.recovery.curves import Point
from graft.arms.registry import kind_of
from graft.report import style
from graft.report.style import as_percent
from graft.report.words import kind_name


def spending(curves: Mapping[str, list[Point]]) -> Figure:
    figure, axes = style.subplots(4.1)
    for kind, points in curves.items():
        arm = kind_of(kind)
        colour = arm.look.colour
        known = [point for point in points if point.tokens is not None]
        x = [0, *(point.tokens or 0 for point in known)]
        look = {"marker": arm.look.marker, "markevery": slice(1, None), "linestyle": "--" if arm.told else "-"}
        axes.plot(x, [0, *(point.rate for point in known)], color=colour, label=kind_name(kind), **look)
        axes.vlines(x[-1], known[-1].low, known[-1].high, color=colour, linewidth=1, alpha=0.6)
    axes.set(xlabel="Tokens spent per problem", ylabel="Share of the stratum right", xlim=(0, None), ylim=(0, None))
    axes.grid(axis="y")
    as_percent(axes.yaxis)
    problems = style.sizes((point.n for points in curves.values() for point in points), "stratum problem")
    style.add_key(figure, f"{problems}. Each line ends in its 95% interval. Plain samples show what luck gets right.")
    return figure
