"""The success rate along a wrong chain, and what grafts do where it falls."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from graft.analyses.locating.numbers import Fall, Located, Turning
from graft.report.style import GRAFT_COLOUR, GREY, INK, PALE, SAMPLE_COLOUR, as_percent, encode, short, styled, subplots
from graft.report.words import p_value

NAMES = ("rate", "blocks")
_MOST_TICKS = 32


def figures(found: Located) -> dict[str, dict[str, bytes]]:
    """By name, then as "png" and "pdf"."""
    with styled():
        drawn = {"rate": along(found)}
        if found.fall and found.turning:
            drawn["blocks"] = by_block(found.fall, found.turning)
    return {name: {kind: encode(figure, kind) for kind in ("png", "pdf")} for name, figure in drawn.items()}


def along(found: Located) -> Figure:
    figure, axes = subplots(3.6)
    steps, rates = zip(*((b.step, b.success) for b in found.boundaries if b.success), strict=True)
    axes.vlines(steps, [r.low for r in rates], [r.high for r in rates], color=SAMPLE_COLOUR, linewidth=1.2, alpha=0.5)
    axes.plot(steps, [r.rate for r in rates], marker="o", color=SAMPLE_COLOUR, label="Samples, with 95% intervals")
    axes.plot([steps[-1], found.tokens], [rates[-1].rate, 0], color=GREY, linestyle=":")
    axes.plot([found.tokens], [0], marker="X", markersize=7, linestyle="", color=INK, label="The chain's wrong end")
    title = "No sample is right, so there is no fall to locate"
    if fall := found.fall:
        colour, reading = (GRAFT_COLOUR, "beyond chance") if fall.beyond_chance else (GREY, "could be chance")
        label = f"Largest fall: {reading} ({p_value(fall.p)})"
        axes.axvspan(fall.start, fall.end, color=colour, alpha=0.18, linewidth=0, label=label)
        title = f"“{short(fall.text, 85)}”"
    axes.set(xlabel="Tokens of the chain that are kept", ylabel="Continuations that are right", ylim=(-0.04, 1.04))
    axes.set_title(f"Problem {short(found.problem)}, {short(found.arm)}\n{title}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    as_percent(axes.yaxis)
    axes.grid(True, axis="y")
    figure.legend(loc="outside lower center", ncols=3, columnspacing=1.2, handletextpad=0.4)
    return figure


def by_block(fall: Fall, turning: Turning) -> Figure:
    layers = sorted({turn.layer for turn in turning.grafts})
    names = list(dict.fromkeys(turn.graft for turn in turning.grafts))
    right = np.ma.masked_all((len(names), len(layers)))
    for turn in turning.grafts:
        if turn.correct is not None:
            right[names.index(turn.graft), layers.index(turn.layer)] = turn.correct
    heights = [1.5, 0.2 + 0.22 * len(names)]
    figure, (shares, grid) = subplots(1.3 + sum(heights), 2, sharex=True, height_ratios=heights)
    shares.bar(range(len(layers)), right.mean(0).filled(0), color=GRAFT_COLOUR, label="Graft is right")
    if samples := turning.samples:
        shares.axhspan(samples.low, samples.high, color=SAMPLE_COLOUR, alpha=0.15, linewidth=0, zorder=0)
        shares.axhline(samples.rate, color=SAMPLE_COLOUR, label="Fresh samples from there, with 95% interval")
    plain = {True: "right", False: "wrong", None: "ungraded"}[turning.ungrafted]
    shares.set(ylim=(-0.02, 1.02), ylabel="Share right")
    shares.set_title(f"Grafts at step {fall.start}, from where greedy alone is {plain}")
    as_percent(shares.yaxis)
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
    handles = [*shares.get_legend_handles_labels()[0], Patch(color=PALE, label="Graft is wrong")]
    figure.legend(handles=handles, loc="outside lower center", ncols=3)
    return figure
