"""Where and how hard to graft."""

import numpy as np
from matplotlib.figure import Figure

from graft.analyses.places.numbers import AtPlace, DoseResponse
from graft.records import Estimate
from graft.report import style
from graft.report.style import GRAFT_COLOUR, GREY, INK, as_percent, heat_map, short

MOST_CURVES = 12


def label(cell: AtPlace) -> str:
    return cell.place if cell.component == "block" else f"{cell.component}, {cell.place}"


def block_by_place(cells: list[AtPlace], resample: Estimate | None) -> Figure:
    layers, places = sorted({cell.layer for cell in cells}), list(dict.fromkeys(map(label, cells)))
    rates, texts = np.full((len(layers), len(places)), np.nan), [["–"] * len(places) for _ in layers]
    for cell in cells:
        if cell.grafts:
            row, column = layers.index(cell.layer), places.index(label(cell))
            rates[row, column] = cell.grafts.rate
            texts[row][column] = f"{cell.grafts.rate:.0%}" + "*" * (2 * cell.not_applied > cell.chains)
    figure, axes = style.subplots(max(1.3 + 0.34 * len(layers), 2.4))
    most = max(float(np.nan_to_num(rates).max()), resample.high if resample else 0, 0.1)
    bar = figure.colorbar(heat_map(axes, rates, texts if len(places) <= 20 else (), most), label="Stratum recovered")
    as_percent(bar.ax.yaxis)
    if resample:
        bar.ax.axhline(resample.rate, color=GRAFT_COLOUR, linewidth=2.5)
        bar.set_label(f"Recovered\n(line: more samples, {resample.rate:.0%})", fontsize="small")
    axes.set_xticks(range(len(places)), places, rotation=30 * (len(places) > 6), ha="right" if places[6:] else "center")
    axes.set_yticks(range(len(layers)), [f"Block {layer}" for layer in layers])
    return figure


def dose_response(curves: list[DoseResponse]) -> Figure:
    curves = curves[:MOST_CURVES]
    columns = min(len(curves), 3)
    rows = -(-len(curves) // columns)
    figure, panels = style.subplots(0.7 + 2.3 * rows, rows, columns, sharey=True, squeeze=False)
    for axes, curve in zip(panels.flat, curves, strict=False):
        for name, colour, marker, points in (
            ("The vector", GRAFT_COLOUR, "o", {dose.strength: dose.steered for dose in curve.doses}),
            ("A random direction of its norm", GREY, "s", {dose.strength: dose.random for dose in curve.doses}),
        ):
            if any(points.values()):
                known = sorted((x, y) for x, y in ({0.0: curve.greedy} | points).items() if y)
                x = [strength for strength, _ in known]
                axes.plot(x, [y.rate for _, y in known], marker=marker, color=colour, label=name, clip_on=False)
                band = [y.low for _, y in known], [y.high for _, y in known]
                axes.fill_between(x, *band, color=colour, alpha=0.12, linewidth=0)
        if curve.greedy:
            axes.plot(0, curve.greedy.rate, "D", color=INK, label="Greedy", clip_on=False)
        axes.set(title=short(f"{curve.vector}@{curve.where}", 36), xlabel="Strength")
        axes.grid(axis="y")
    for axes in panels.flat[len(curves) :]:
        axes.remove()
    for axes in panels[:, 0]:
        axes.set_ylabel("Accuracy" if curves[0].all_problems else "Stratum recovered")
    panels[0, 0].set_ylim(0, None)
    as_percent(panels[0, 0].yaxis)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
