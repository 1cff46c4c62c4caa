"""A trace: each token's log-probability and entropy, and the lens at its most telling steps."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from graft.analyses.tracing.numbers import Traced, TracedPass
from graft.analyses.tracing.words import MARK
from graft.report.style import GRAFT_COLOUR, INK, SAMPLE_COLOUR, canvas, drawn_token, heat_map, short
from graft.report.words import count

_LENS_BLOCKS = 6


def trace_figure(traced: Traced) -> Figure:
    replays = (
        {"With its edit": traced.edited, "Without its edit": traced.clean} if traced.edited else {"": traced.clean}
    )
    lens_inches = 0.6 + 0.17 * len(traced.lens_steps)
    heights = [1.9, 1.3, *[lens_inches] * len(replays)]
    figure = canvas(sum(heights) + 0.6)
    shares = [sum(heights[:2]), sum(heights[2:]) + 0.4]
    upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=shares)[:, 0]
    likelihood, entropy = upper.subplots(2, 1, sharex=True, height_ratios=heights[:2])
    for name, replay in reversed(replays.items()):
        look = {"color": GRAFT_COLOUR if replay is traced.edited else SAMPLE_COLOUR, "linewidth": 0.9}
        likelihood.plot(replay.log_prob, label=name, marker=".", markersize=2, **look)
        entropy.plot(replay.entropy, marker=".", markersize=2, **look)
    if traced.marked:
        marked = [traced.clean.log_prob[step] for step in traced.marked]
        likelihood.plot(traced.marked, marked, "o", color=INK, fillstyle="none", label=f"Could not be sampled ({MARK})")
    if traced.marked or traced.edited:
        upper.legend(loc="outside lower center", ncols=3)
    title = f"{short(traced.arm, 32)} on {short(traced.problem, 26)}\nOne chain of {count(len(traced.tokens), 'token')}"
    likelihood.set(title=title, ylabel="Log-probability")
    entropy.set(xlabel="Step", ylabel="Entropy")
    entropy.xaxis.set_major_locator(MaxNLocator(integer=True))

    panels = lower.subplots(len(replays), 1, squeeze=False)[:, 0]
    for axes, (name, replay) in zip(panels, replays.items(), strict=True):
        image = _lens(axes, traced, replay)
        axes.set_title(f"{name}: the lens's likeliest token" if name else "The lens's likeliest token")
    panels[-1].set_xlabel("Block")
    lower.colorbar(image, ax=list(panels), aspect=40, pad=0.01, label="Probability of the chain's token")
    return figure


def _lens(axes: Axes, traced: Traced, replay: TracedPass) -> AxesImage:
    depth = len(replay.lens[0])
    # Most of what the lens can read happens late, so the blocks that are drawn lie closer together there.
    from_top = np.linspace(1, 0, _LENS_BLOCKS) ** 2 * 0.75 * (depth - 1)
    blocks = sorted({*(depth - 1 - np.ceil(from_top).astype(int)).tolist()} if depth > _LENS_BLOCKS else range(depth))
    labels = [[drawn_token(row[block], 8) for block in blocks] for row in replay.lens]
    image = heat_map(axes, np.exp(replay.lens_log_prob)[:, blocks], labels, most=1)
    for text in axes.texts:
        text.set(in_layout=False)
    steps = [
        f"{drawn_token(traced.tokens[step], 10)} {step:>3}{MARK if step in traced.marked else ' '}"
        for step in traced.lens_steps
    ]
    axes.set_yticks(range(len(steps)), steps, fontsize="small", fontfamily="monospace")
    axes.set_xticks(range(len(blocks)), map(str, blocks))
    return image
