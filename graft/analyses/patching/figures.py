"""A patching map as a heat map."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from graft.analyses.patching.numbers import Patched
from graft.report.style import GREY, PALE, add_key, drawn_token, short, subplots

_ROW_INCHES = 0.14
_MOST_LABELS = 160
_RANGE = 25  # colours are logarithmic from the largest effect down to this part of it
_CONTEXT = 2  # positions that are drawn before the first one with an effect


def patch_figure(patched: Patched) -> Figure:
    """Blocks run across, so that each token has a level label of its own."""
    effects = np.array(patched.effects, float).T
    first = _first_shown(effects) if patched.over == "position" else 0
    effects = effects[first:]
    height = min(len(effects), _MOST_LABELS) * _ROW_INCHES
    figure, axes = subplots(max(height + 1.9, 3.8))
    most = float(np.nan_to_num(np.abs(effects)).max(initial=0)) or 1
    colours = colormaps.get_cmap("RdBu").with_extremes(bad=PALE)
    # The answer's own positions would wash out all the others on a linear scale.
    scale: Normalize = SymLogNorm(most / _RANGE, linscale=0.5, vmin=-most, vmax=most)
    if patched.over == "head":  # no head stands out so, and a logarithm would make noise look like structure
        scale = Normalize(-most, most)
    image = axes.imshow(effects, cmap=colours, norm=scale, aspect="auto", interpolation="nearest")
    unit = "share of the donor's lead" if patched.scaled else "nats of the gold's log-probability"
    bar = figure.colorbar(image, ax=axes, location="bottom", shrink=0.8, aspect=40, pad=0.01, label=f"Effect: {unit}")
    ticks = most * np.array([-1, -0.2, -1 / _RANGE, 0, 1 / _RANGE, 0.2, 1])
    if patched.over == "head":
        ticks = np.linspace(-most, most, 5)
    bar.set_ticks(ticks.tolist(), labels=[f"{tick:.2g}".replace("-", "−") for tick in ticks], fontsize="small")
    bar.minorticks_off()
    note = f"From {short(patched.donor, 26)} into {short(patched.problem, 26)}. Each cell is one exact pass on this"
    note += " one pair, so another pair may differ. White is no effect."
    if np.isnan(effects).any():
        note += " Grey has no state to copy."
    add_key(figure, note)
    axes.set_xlabel("Block")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if patched.over == "head":
        axes.set_ylabel("Query head")
        _label_rows(axes, [str(head) for head in range(len(effects))])
    else:
        axes.set_ylabel(f"Position (0 to {first - 1} have no effect)" if first else "Position")
        _label_rows(axes, [_label(patched, position) for position in range(first, len(patched.tokens))])
        axes.axhline(patched.prompt_length - first - 0.5, color=GREY, linewidth=0.8)  # where the cue starts
    return figure


def _first_shown(effects: np.ndarray) -> int:
    return max(int(np.argmax((effects != 0).any(1))) - _CONTEXT, 0)


def _label(patched: Patched, position: int) -> str:
    own, theirs = patched.tokens[position], patched.donor_positions[position]
    donated = own if theirs is None else patched.donor_tokens[theirs]
    swap = "" if donated == own else f" ← {drawn_token(donated, 12)}"
    return f"{drawn_token(own, 12)}{swap} {position:>3}"


def _label_rows(axes: Axes, labels: Sequence[str]) -> None:
    stride = math.ceil(len(labels) / _MOST_LABELS)
    axes.set_yticks(range(0, len(labels), stride), labels[::stride], fontsize="small", fontfamily="monospace")
