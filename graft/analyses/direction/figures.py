"""Each block's AUROC beside the baselines and shuffled labels."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.analyses.direction.results import Direction, side_names
from graft.report import style
from graft.report.words import p_value
from graft.stats.bootstrap import Interval

_, _RIDGE, _MEANS, _TEXT = style.SERIES_COLOURS


def by_block(found: Direction) -> Figure:
    figure, (blocks, summary) = style.subplots(4, 1, 2, sharey=True, width_ratios=[2.4, 1])
    baselines, best = found.baselines, found.best
    layers = [block.layer for block in found.layers]
    lows = [block.shuffled.low for block in found.layers]
    highs = [block.shuffled.high for block in found.layers]
    blocks.fill_between(layers, lows, highs, color=style.GREY, alpha=0.2, linewidth=0, label="95% of shuffles")
    _curve(blocks, [block.difference_of_means for block in found.layers], -0.12, _MEANS, "Difference of means", "s")
    _curve(blocks, [block.ridge for block in found.layers], 0.12, _RIDGE, "Ridge probe", "o")
    blocks.axhline(baselines.text.value, color=_TEXT, linestyle="--", label="Text alone")
    blocks.axhline(baselines.length.value, color=style.INK, linestyle=":", label="Length")
    blocks.xaxis.set_major_locator(MaxNLocator(integer=True))
    positive, negative = (style.short(name, 34) for name in side_names(found.contrast))
    blocks.set(xlabel="Block", ylabel="Held-out AUROC", title="Each block")

    points = {
        "Best block": (Interval(best.auroc, best.low, best.high), _RIDGE),
        "Text": (baselines.text, _TEXT),
        "Length": (baselines.length, style.INK),
        "Shuffled": (baselines.shuffled, style.GREY),
    }
    for place, (point, colour) in enumerate(points.values()):
        summary.vlines(place, point.low, point.high, color=colour, linewidth=1.2)
        summary.plot(place, point.value, "o", color=colour)
    summary.set_xticks(range(len(points)), list(points), rotation=40, ha="right", rotation_mode="anchor")
    summary.set(xlim=(-0.5, len(points) - 0.5), title=f"Chosen in folds:\n{p_value(best.p)}")
    for axes in (blocks, summary):
        axes.grid(True, axis="y")
    sides = f"{found.contrast.positives:,} {positive} against {found.contrast.negatives:,} {negative}"
    style.add_key(figure, f"n = {sides}. Upright lines are 95% intervals.")
    return figure


def _curve(axes: Axes, aurocs: Sequence[Interval], offset: float, colour: str, label: str, marker: str) -> None:
    places = [layer + offset for layer in range(len(aurocs))]
    lows = [auroc.low for auroc in aurocs]
    highs = [auroc.high for auroc in aurocs]
    axes.vlines(places, lows, highs, color=colour, alpha=0.5, linewidth=0.8)
    axes.plot(places, [auroc.value for auroc in aurocs], color=colour, marker=marker, markersize=3, label=label)
