"""Where to graft."""

import numpy as np
from matplotlib.figure import Figure

from graft.analyses.places.numbers import AtPlace
from graft.records import Estimate
from graft.report import style
from graft.report.style import GRAFT_COLOUR, as_percent, heat_map
from graft.study.layers import span_order


def label(cell: AtPlace) -> str:
    return cell.place if cell.component == "block" else f"{cell.component}, {cell.place}"


def block_by_place(cells: list[AtPlace], resample: Estimate | None) -> Figure:
    layers = sorted({cell.layer for cell in cells}, key=span_order)
    places = list(dict.fromkeys(map(label, cells)))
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
