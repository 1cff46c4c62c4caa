"""What grafts do, block by block."""

from collections.abc import Mapping

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.analyses.mechanism.divergence import (
    ArmDivergence,
    AttentionChange,
    LensExample,
    MechanismSummary,
    PooledDivergence,
)
from graft.analyses.recovery.curves import AtLayer
from graft.analyses.recovery.headline import Rates
from graft.arms.design import RESAMPLE
from graft.arms.registry import parse_graft
from graft.report import style
from graft.report.style import GRAFT_COLOUR, INK, SAMPLE_COLOUR, arm_colour, as_percent, forest, heat_map, short
from graft.report.words import count, kind_name
from graft.study.layers import span_order

_L2, _RELATIVE_L2, _COSINE = "L2 distance", "Relative L2", "Cosine"
_LENS_ROWS, _LENS_RANKS = 12, 3


def first_layer(found: MechanismSummary) -> list[ArmDivergence]:
    return [arm for arm in found.arms if parse_graft(arm.arm).edit.layer == found.layer]


def sweep(layers: list[AtLayer], recovery: Rates) -> Figure:
    layers = sorted(layers, key=lambda row: span_order(row.layer))
    grafts = list(layers[0].by_graft)
    figure, (left, right) = style.subplots(2 + 0.3 * len(layers), 1, 2, sharey=True, width_ratios=[2, 3.4])
    rates = np.array([[found.rate if found else np.nan for found in row.by_graft.values()] for row in layers])
    cells = [[f"{rate:.0%}" if rate >= 0 else "–" for rate in row] for row in rates]
    heat_map(right, rates, cells, max(np.nanmax(rates), 0.5))
    right.set_xticks(range(len(grafts)), [short(name, 18) for name in grafts], rotation=35, ha="right")
    right.set_title("Each graft alone")
    forest(left, [row.grafts for row in layers], color=GRAFT_COLOUR)
    if control := recovery.resample:
        left.axvline(control.rate, color=SAMPLE_COLOUR, linestyle="--", label=kind_name(RESAMPLE))
        left.axvspan(control.low, control.high, color=SAMPLE_COLOUR, alpha=0.1, linewidth=0)
    left.set_yticks(range(len(layers)), [f"Block {row.layer}" for row in layers])
    left.set(title=f"All {recovery.chains} tries", xlim=(0, None))
    left.locator_params("x", nbins=3)
    problems = style.sizes((row.grafts.n for row in layers if row.grafts), "stratum problem")
    style.add_key(figure, f"The share right, of {problems}. Lines and the band are 95% intervals.")
    return figure


def divergence(found: MechanismSummary) -> Figure:
    arms = first_layer(found)
    lines = {(short(arm.arm, 40), arm_colour(arm.arm)): arm for arm in arms}
    return _curves(found.layer, lines, style.sizes((arm.n for arm in arms), "problem"))


def outcomes(layer: int, good: PooledDivergence, bad: PooledDivergence) -> Figure:
    sizes = f"n = {count(good.problems, 'problem')} with a graft that is right, {bad.problems:,} with one that does not"
    if min(good.problems, bad.problems) == 1:
        sizes += "; a line of one problem has no interval"
    return _curves(layer, {("Right", GRAFT_COLOUR): good, ("Wrong", INK): bad}, sizes)


def _curves(layer: int, lines: Mapping[tuple[str, str], ArmDivergence | PooledDivergence], sizes: str) -> Figure:
    figure, panels = style.subplots(3 + 0.06 * len(lines), 1, 3)
    for i, (axes, title) in enumerate(zip(panels, (_L2, _RELATIVE_L2, _COSINE), strict=True)):
        bands = [(line.l2, line.relative_l2, line.cosine)[i] for line in lines.values()]
        for (label, colour), band in zip(lines, bands, strict=True):
            blocks = range(layer, layer + len(band.value))
            axes.plot(blocks, band.value, ".-", color=colour, label=label)
            axes.fill_between(blocks, band.low, band.high, color=colour, alpha=0.15, linewidth=0)
        values = np.array([band.value for band in bands])
        if title != _COSINE and values.min() > 0 and values.max() > 20 * values.min():  # as `bos` often is
            axes.set_yscale("log")
            style.label_log(axes.yaxis, *axes.get_ylim())
        axes.set(title=title, xlabel="Block")
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
        axes.grid(axis="y")
    unchanged = "With no graft, the distances are 0 and the cosine is 1."
    style.add_key(figure, f"{sizes}. Bands are 95% intervals. {unchanged}")
    return figure


def steps(found: MechanismSummary) -> Figure:
    arms, layer = first_layer(found), found.layer
    columns = min(len(arms), 2)
    rows = -(-len(arms) // columns)
    figure, panels = style.subplots(1.1 + 1.05 * rows, rows, columns, sharey=True, squeeze=False)
    scale = LogNorm(1e-4, max(1, *(np.max(arm.by_step) for arm in arms)))
    for axes, arm in zip(panels.flat, arms, strict=False):
        values = np.ma.masked_equal(arm.by_step, 0)
        extent = -0.5, values.shape[1] - 0.5, layer - 0.5, layer + len(values) - 0.5
        image = axes.imshow(values, norm=scale, cmap="cividis_r", aspect="auto", origin="lower", extent=extent)
        axes.set_title(short(arm.arm, 26))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
    for axes in panels.flat[len(arms) :]:
        axes.remove()
    figure.supxlabel("Step of greedy's chain (0 is the last prompt token)", fontsize="medium")
    figure.supylabel("Block", fontsize="medium")
    figure.colorbar(image, ax=figure.axes, label=_RELATIVE_L2, aspect=12 * rows, extend="min", format="%g")
    problems = style.sizes((arm.n for arm in arms), "problem")
    style.add_key(figure, f"Means over {problems}, or those whose chain is so long. White is no change.")
    return figure


def attention(blocks: list[AttentionChange], n: int | None = None) -> Figure:
    figure, (left, right) = style.subplots(1.8 + 0.2 * len(blocks), 1, 2, sharey=True, width_ratios=[1, 2.6])
    heads = max(len(row.heads) for row in blocks)
    image = heat_map(right, np.array([row.heads + [np.nan] * (heads - len(row.heads)) for row in blocks]))
    right.set(title="Total variation, in the rows\nthat can change", xlabel="Head")
    right.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    as_percent(figure.colorbar(image, ax=right).ax.yaxis)
    left.barh(range(len(blocks)), [row.change for row in blocks], 0.7, color=GRAFT_COLOUR)
    left.set_yticks(range(len(blocks)), [str(row.layer) for row in blocks])
    left.set(title="Mean over\nthe whole map", ylabel="Block")
    left.ticklabel_format(axis="x", scilimits=(0, 0))
    over = style.sizes([n], "problem") if n else "the probed problems"
    style.add_key(figure, f"Means over {over}. With no graft, every value is 0.")
    return figure


def lens(example: LensExample) -> Figure:
    every = example.layers
    rows = [every[i] for i in sorted(set(np.linspace(0, len(every) - 1, _LENS_ROWS).round().astype(int)))]
    figure, panels = style.subplots(1.3 + 0.36 * len(rows), 1, 2, sharey=True)
    for axes, grafted in zip(panels, (False, True), strict=True):
        tops = [(row.grafted if grafted else row.clean)[:_LENS_RANKS] for row in rows]
        labels = [[f"{style.drawn_token(token.text, 10)}\n{token.p:.0%}" for token in top] for top in tops]
        heat_map(axes, np.array([[token.p for token in top] for top in tops]), labels, most=1)
        axes.set_xticks(range(_LENS_RANKS), ["Likeliest", "Second", "Third"])
        axes.set_title(f"With {short(example.arm, 24)}" if grafted else "With no graft")
    panels[0].set_yticks(range(len(rows)), [str(row.layer) for row in rows])
    panels[0].set_ylabel("Block")
    style.add_key(figure, f"The first token of one problem, {short(example.problem_id)}, as an example. ␣ is a space.")
    return figure
