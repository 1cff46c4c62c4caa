"""A trace in words."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from graft.analyses.base import Summary
from graft.analyses.tracing.numbers import SamplerRule, Traced, TracingResults
from graft.report.section import Rows, Section
from graft.report.tokens import token_label
from graft.report.words import count, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARK = "*"
_CELL = 8  # characters of a token in the table, which then fits a terminal
_LENS_DEPTHS = (0.7, 0.9, 1.0)  # earlier blocks seldom read as words


def sections(summary: Summary) -> Iterator[Section]:
    for number, traced in enumerate(summary.of(TracingResults).traces, 1):
        yield section(traced, "trace" if number == 1 else f"trace_{number}")


def section(traced: Traced, name: str = "trace") -> Section:
    title = f"What happened in the chain {traced.arm} of {traced.problem}?"
    return Section(name, title, _reading(traced), partial(_draw, traced), list(_notes(traced)), _steps(traced))


def _draw(traced: Traced) -> "Figure":
    from graft.analyses.tracing.figures import trace_figure

    return trace_figure(traced)


def _reading(traced: Traced) -> str:
    sampler = f"The unmodified sampler ({_settings(traced.sampler)})"
    tokens = count(len(traced.tokens), "token")
    if traced.marked:
        first = traced.marked[0]
        drawn = (
            f"{sampler} could not have drawn {len(traced.marked):,} of this chain's {tokens}, "
            f"beginning with {token_label(traced.tokens[first])} at step {first:,}."
        )
    else:
        drawn = f"{sampler} could have drawn each of this chain's {tokens}."
    total = f"The chain's log-probability is {sum(traced.own.log_prob):.2f}"
    if traced.edited:
        return f"{drawn} {total} with its edit, and {sum(traced.clean.log_prob):.2f} without."
    return f"{drawn} {total}."


def _settings(rule: SamplerRule) -> str:
    settings = [f"temperature {rule.temperature:g}", f"top-p {rule.top_p:g}"]
    if rule.top_k:
        settings.append(f"top-k {rule.top_k}")
    if rule.repetition_penalty != 1:
        settings.append(f"repetition penalty {rule.repetition_penalty:g}")
    if rule.presence_penalty:
        settings.append(f"presence penalty {rule.presence_penalty:g}")
    return listed(settings)


def _notes(traced: Traced) -> Iterator[str]:
    if traced.marked and traced.edited:
        yield "Nearly every graft changes the first token, so a marked token is no evidence of a blind spot."
    if traced.sampler.assumed:
        yield "The import did not say how its chains were drawn, so the sampler's settings are the run's own."
    if traced.retokenised:
        yield "The chain was stored as text. Its tokens are this tokenizer's, and may not be those that were drawn."


def _steps(traced: Traced) -> Rows:
    own = traced.own
    depth = len(own.lens[0])
    blocks = list(dict.fromkeys(max(round(share * depth) - 1, 0) for share in _LENS_DEPTHS))
    without = ["Unedited"] if traced.edited else []
    rows = [["Step", "Token", "Log p", "Entropy", *(f"Lens {block}" for block in blocks), *without]]
    for index, step in enumerate(traced.lens_steps):
        row = [f"{step}{MARK if step in traced.marked else ''}", token_label(traced.tokens[step], _CELL)]
        row += [f"{own.log_prob[step]:.2f}", f"{own.entropy[step]:.2f}"]
        row += [token_label(own.lens[index][block], _CELL) for block in blocks]
        if traced.edited:
            row.append(f"{traced.clean.log_prob[step]:.2f}")
        rows.append(row)
    return rows
