"""How many problems are solved, and by what."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graft.analyses.base import Summary
from graft.analyses.overview.numbers import SEVERAL, OverviewResults
from graft.arms.greedy import GREEDY
from graft.arms.registry import kind_of
from graft.report import style
from graft.report.style import GREY, INK, PALE
from graft.report.words import count


def overview(summary: Summary) -> Figure:
    verdicts, stratum = summary.verdicts, summary.stratum
    has_recoveries = verdicts["recovered"] > 0
    figure = style.canvas(2.9 if has_recoveries else 1.4)
    bars = figure.subplots(2 if has_recoveries else 1, squeeze=False)[:, 0]
    unsolved = ("Unsolved", verdicts["unsolved"], GREY)
    everything = [("Solved", verdicts["solved"], PALE), ("Recovered", verdicts["recovered"], "#E69F00"), unsolved]
    _stack(
        figure,
        bars[0],
        f"The run's {count(summary.problems, 'problem')}",
        [*everything, ("Incomplete", verdicts["incomplete"], "w")],
    )
    if has_recoveries:
        parts = [_recovered_part(key, n) for key, n in summary.of(OverviewResults).recovered_by.items()]
        pending = ("Incomplete", stratum - verdicts["recovered"] - verdicts["unsolved"], "w")
        title = f"The {stratum:,} that every sample missed, by kind of retry"
        _stack(figure, bars[1], title, [*parts, unsolved, pending])
    return figure


def _stack(figure: Figure, axes: Axes, title: str, parts: Sequence[tuple[str, int, str]]) -> None:
    total, left = sum(size for _, size, _ in parts), 0
    for label, size, colour in parts:
        if size:
            blank = colour == "w"
            look: Any = {"color": colour, "edgecolor": GREY if blank else "w", "hatch": "////" if blank else None}
            axes.barh(0, size, left=left, label=f"{label}: {size:,}", **look)
            if size / total > 0.08 and not blank:
                ink = INK if colour in (PALE, "#E69F00") else "w"
                axes.text(left + size / 2, 0, f"{size / total:.0%}", ha="center", va="center", color=ink, weight="bold")
            left += size
    axes.set_title(title, weight="bold")
    axes.set_xlim(0, total)
    axes.set_axis_off()
    columns = style.key_columns(figure, axes.get_legend_handles_labels()[1])
    axes.legend(loc="upper left", bbox_to_anchor=(0, 0), ncols=columns, borderaxespad=0, borderpad=0.1, handlelength=1)


def _recovered_part(key: str, problems: int) -> tuple[str, int, str]:
    if key == SEVERAL:
        return "Several kinds", problems, "#CC79A7"
    look = kind_of(key).look
    label = look.title if look == GREEDY.look else f"{look.title} only"
    return label, problems, look.colour
