"""What each kind of retry recovers, and at what cost."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.analyses.recovery.curves import Point
from graft.arms.registry import kind_of
from graft.report import style
from graft.report.style import GREY, as_percent
from graft.report.words import kind_name


def recovery(curves: Mapping[str, list[Point]]) -> Figure:
    with_tokens = any(points[0].tokens is not None for points in curves.values())
    figure, (panels,) = style.subplots(3.9, 1, 1 + with_tokens, sharey=True, squeeze=False)
    for axes, cost in zip(panels, ("chains", "tokens"), strict=False):
        for kind, points in curves.items():
            known = points if cost == "chains" else [p for p in points if p.tokens is not None]
            x, colour = [p.chains if cost == "chains" else p.tokens for p in known], kind_of(kind).look.colour
            axes.plot(
                x,
                [p.rate for p in known],
                marker=kind_of(kind).look.marker,
                color=colour,
                label=kind_name(kind),
                clip_on=False,
            )
            axes.fill_between(x, [p.low for p in known], [p.high for p in known], color=colour, alpha=0.09, linewidth=0)
            axes.plot(x, [p.chance for p in known], color=colour, linestyle=":", linewidth=1.2)
        axes.set_xlabel("Chains per problem" if cost == "chains" else "Tokens per problem")
        axes.xaxis.set_major_locator(MaxNLocator(8 if cost == "chains" else 4, integer=True))
        axes.grid(axis="y")
    panels[0].plot([], [], color=GREY, linestyle=":", label="Against other problems' golds")
    panels[0].set(ylabel="Share of the stratum right", ylim=(0, None))
    as_percent(panels[0].yaxis)
    problems = style.sizes((point.n for points in curves.values() for point in points), "stratum problem")
    style.add_key(figure, f"{problems}. Bands are 95% intervals.")
    return figure
