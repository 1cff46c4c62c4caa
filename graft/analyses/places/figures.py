"""Where to graft."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from graft.analyses.places.numbers import AtPlace
from graft.records import Estimate
from graft.report import style
from graft.report.words import cell as with_interval
from graft.stats.proportions import ALPHA
from graft.study.layers import span_order

_MOST_INTERVALS = 6  # columns, up to which a cell has room for its interval
_MOST_RATES = 12  # and up to which it has room for its rate


def label(cell: AtPlace) -> str:
    return cell.place if cell.component == "block" else f"{cell.component}, {cell.place}"


def block_by_place(cells: list[AtPlace], resample: Estimate | None) -> Figure:
    """Colour is the distance from plain samples, on a scale that leaves what chance could give pale."""
    blocks = [f"Block {layer}" for layer in sorted({cell.layer for cell in cells}, key=span_order)]
    places = list(dict.fromkeys(map(label, cells)))
    turned = len(places) > max(len(blocks), _MOST_INTERVALS)
    rows, columns = (places, blocks) if turned else (blocks, places)
    known = [cell.grafts for cell in cells if cell.grafts]
    centre = resample.rate if resample else float(np.mean([found.rate for found in known]))
    margin = max(found.high - found.low for found in known)
    reach = max(1.5 * margin, *(abs(found.rate - centre) for found in known))

    figure, axes = style.subplots(1.8 + (0.42 if len(columns) <= _MOST_INTERVALS else 0.26) * len(rows))
    gaps = np.full((len(rows), len(columns)), np.nan)
    for cell in cells:
        down, across = (label(cell), f"Block {cell.layer}") if turned else (f"Block {cell.layer}", label(cell))
        row, column = rows.index(down), columns.index(across)
        gaps[row, column] = cell.grafts.rate - centre if cell.grafts else np.nan
        if len(columns) <= _MOST_RATES:
            ink = "w" if abs(gaps[row, column]) > 0.6 * reach else style.INK
            weight = "bold" if cell.p_holm is not None and cell.p_holm < ALPHA else "normal"
            text = _text(cell, len(columns) <= _MOST_INTERVALS)
            axes.text(column, row, text, ha="center", va="center", fontsize=9, color=ink, weight=weight)
    axes.imshow(gaps, cmap=colormaps["RdBu_r"].with_extremes(bad=style.PALE), vmin=-reach, vmax=reach, aspect="auto")
    names = [style.short(name, 24) for name in columns]
    if len(names) * max(map(len, names)) > 50:
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(rows)), [style.short(name, 24) for name in rows])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    style.add_key(figure, _note(known, resample, len(columns), margin))
    return figure


def _text(cell: AtPlace, with_bounds: bool) -> str:
    if not cell.grafts:
        return "–"
    star = "*" if 2 * cell.not_applied > cell.chains else ""
    bounds = f"\n({100 * cell.grafts.low:.0f} to {100 * cell.grafts.high:.0f})" if with_bounds else ""
    return f"{cell.grafts.rate:.0%}{star}{bounds}"


def _note(known: list[Estimate], resample: Estimate | None, columns: int, margin: float) -> str:
    note = f"The share right, of {style.sizes((found.n for found in known), 'stratum problem')}"
    if columns <= _MOST_INTERVALS:
        note += ", with 95% intervals."
    else:
        note += f"; 95% intervals are up to {100 * margin:.0f} points wide."
    if not resample:
        return f"{note} Red is above the cells' mean, and blue below. No plain samples ran to show what luck gives."
    note += f" As many plain samples get {with_interval(resample)}: red is above that, and blue below."
    return f"{note} Only a cell in bold differs by more than chance." if columns <= _MOST_RATES else note
