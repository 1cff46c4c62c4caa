"""The success rate along a wrong chain, and what grafts do where it falls."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from graft.analyses.locating.numbers import Fall, Located, Turning
from graft.report import style
from graft.report.style import GRAFT_COLOUR, GREY, INK, PALE, SAMPLE_COLOUR, as_percent, short, styled, subplots
from graft.report.words import p_value
from graft.stats.proportions import wilson

NAMES = ("rate", "blocks")
_MOST_TICKS = 20


def figures(found: Located) -> dict[str, dict[str, bytes]]:
    """By name, then as "png" and "pdf"."""
    with styled():
        drawn = {"rate": along(found)}
        if found.fall and found.turning:
            drawn["blocks"] = by_block(found.fall, found.turning)
    return {name: style.encoded(figure) for name, figure in drawn.items()}


def along(found: Located) -> Figure:
    figure, axes = subplots(4.2)
    steps, rates = zip(*((b.step, rate) for b in found.boundaries if (rate := found.rate_at(b))), strict=True)
    axes.vlines(steps, [r.low for r in rates], [r.high for r in rates], color=SAMPLE_COLOUR, linewidth=1.2, alpha=0.5)
    axes.plot(steps, [r.rate for r in rates], marker="o", color=SAMPLE_COLOUR, label="Samples")
    axes.plot([steps[-1], found.tokens], [rates[-1].rate, 0], color=GREY, linestyle=":")
    axes.plot([found.tokens], [0], marker="X", markersize=7, linestyle="", color=INK, label="The chain's wrong end")
    title = "No sample is right, so there is no fall to locate"
    if fall := found.fall:
        colour, reading = (GRAFT_COLOUR, "beyond chance") if fall.beyond_chance else (GREY, "could be chance")
        label = f"Largest fall: {reading} ({p_value(fall.p)})"
        axes.axvspan(fall.start, fall.end, color=colour, alpha=0.18, linewidth=0, label=label)
        title = style.wrapped(f"“{short(fall.text, 105)}”", 58)
        if found.turning and found.turning.samples and found.turning.samples.rate != fall.before.rate:
            look: Any = {"color": GREY, "fillstyle": "none", "markersize": 7}
            axes.plot(fall.start, fall.before.rate, "o", label="The draw that chose the step", **look)
    axes.set(xlabel="Tokens of the chain that are kept", ylabel="Continuations that are right", ylim=(-0.04, 1.04))
    axes.set_title(title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    as_percent(axes.yaxis)
    axes.grid(True, axis="y")
    samples = style.sizes((rate.n for rate in rates), "sample")
    style.add_key(figure, f"Problem {short(found.problem)}, {short(found.arm)}. {samples} a step, with 95% intervals.")
    return figure


def by_block(fall: Fall, turning: Turning) -> Figure:
    layers = sorted({turn.layer for turn in turning.grafts})
    names = list(dict.fromkeys(turn.graft for turn in turning.grafts))
    right = np.ma.masked_all((len(names), len(layers)))
    for turn in turning.grafts:
        if turn.correct is not None:
            right[names.index(turn.graft), layers.index(turn.layer)] = turn.correct
    heights = [0.9, 0.2 + 0.22 * len(names)]
    figure, (shares, grid) = subplots(2.1 + sum(heights), 2, height_ratios=heights)
    # A block has so few grafts that a share of its own would make one lucky hit look like a peak.
    grafted = wilson(int(right.filled(0).sum()), int(right.count()))
    pooled = {"Grafts": grafted, "Samples": turning.samples}
    style.forest(shares, [grafted], color=GRAFT_COLOUR)
    style.forest(shares, [None, turning.samples], color=SAMPLE_COLOUR, marker="s")
    labels = [f"{name}: {found.hits:,} of {found.n:,}" if found else name for name, found in pooled.items()]
    shares.set_yticks(range(len(labels)), labels)
    shares.set(xlim=(0, 1), xlabel="Share right")
    edges = np.arange(len(layers) + 1) - 0.5, np.arange(len(names) + 1) - 0.5
    grid.pcolormesh(
        *edges, right, cmap=ListedColormap([PALE, GRAFT_COLOUR]), vmin=0, vmax=1, edgecolors="w", linewidth=1
    )
    every = -(-len(layers) // _MOST_TICKS)
    grid.set_xticks(range(0, len(layers), every), map(str, layers[::every]), fontsize="small")
    grid.set_yticks(range(len(names)), [short(name, 20) for name in names])
    grid.set(xlabel="Block", xlim=(-0.5, len(layers) - 0.5), ylim=(len(names) - 0.5, -0.5))
    grid.tick_params(length=0)
    grid.spines[:].set_visible(False)
    plain = {True: "right", False: "wrong", None: "ungraded"}[turning.ungrafted]
    note = f"From step {fall.start}, where greedy alone is {plain}. Lines are 95% intervals."
    if turning.samples:
        luck = turning.samples.rate * right.count()
        note += f" As many samples as grafts would fill about {luck:,.0f} cells by luck."
    cells = [Patch(color=GRAFT_COLOUR, label="Graft is right"), Patch(color=PALE, label="Graft is wrong")]
    style.add_key(figure, note, cells)
    return figure
