"""Results in plain sentences and cells, shared by the terminal and the page."""

from collections.abc import Sequence

from graft.records import Estimate
from graft.stats.bootstrap import Interval
from graft.stats.proportions import Rate
from graft.stats.recovery import Best, OrderRange
from graft.stats.sampling import MeasuredPassRate
from graft.stats.summary import BatchNoise, Summary

KINDS = {"grafts": "Grafts", "resample": "More samples", "branch": "Branching"}
ENDPOINTS = {
    "accuracy": "Accuracy",
    "stratum": "In stratum",
    "recovery": "Recovered",
    "length": "Tokens",
    "cut_off": "Unfinished",
}
MARKS = "M marks a comparison that is unavailable, and NM one that is present but not measurable."
MEASURES = {
    "frail_pi": "Frail-π",
    "frail_pi_partial": "Frail-π, baselines partialled out",
    "frail_pi_beyond_reroll": "Frail-π, beyond a re-roll",
    "first_token_entropy": "First-token entropy",
    "prompt_surprisal": "Surprise at the prompt",
    "answer_entropy": "Answer entropy",
    "miss_rate": "1 − pass rate",
    "solution_length": "Solution length",
    "gold_steps": "Gold steps",
    "declared_level": "Declared level",
    "solver_difficulty": "Other solvers' miss rate",
    "base_incorrect": "Other solvers' greedy misses",
    "all_baselines": "All baselines, linear",
    "first_token_kl": "First-token KL",
}


def kind_name(kind: str) -> str:
    if kind.startswith("hint:"):
        return f"Hint of {float(kind[5:]):.0%} (no recovery)"
    return (KINDS | {"fork": "Forking", "hot": "Hotter samples"})[kind]


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {verb(n, noun, plural or noun + 's')}"


def verb(n: int, one: str, many: str) -> str:
    return one if n == 1 else many


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def about(value: float) -> str:
    """To two figures."""
    return f"{float(f'{value:.2g}'):,.0f}"


def duration(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return f"{about(seconds / size)} {unit}s"
    return count(int(about(seconds)), "second")


def number(value: float | None, digits: int = 0) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def percent(rate: float | None) -> str:
    if rate is None:
        return "–"
    # A rare event must not read as 0%, nor a near-certain one as 100%.
    if 0 < rate < 0.0005 or 0.9995 <= rate < 1 - 1e-12:
        return "<0.1%" if rate < 0.5 else ">99.9%"
    return f"{rate:.1%}" if 0 < rate < 0.0995 or 0.99 < rate < 0.9995 else f"{rate:.0%}"


def points(change: Interval) -> str:
    return f"{100 * change.value:+.1f} points (95% interval {100 * change.low:+.1f} to {100 * change.high:+.1f})"


def bare(estimate: Estimate | None) -> str:
    """Without its interval."""
    return percent(estimate.rate if estimate else None)


def cell(estimate: Estimate | Rate | None) -> str:
    return f"{percent(estimate.rate)} ({interval(estimate)})" if estimate else "–"


def interval(estimate: Estimate | Rate | Interval | MeasuredPassRate | OrderRange) -> str:
    return f"{percent(estimate.low)} to {percent(estimate.high)}"


def rate(estimate: Estimate | Rate) -> str:
    return f"{percent(estimate.rate)}, 95% interval {interval(estimate)}"


def signed(found: Interval | None) -> str:
    return f"{found.value:+.2f} ({found.low:+.2f} to {found.high:+.2f})" if found else "–"


def p_value(p: float | None) -> str:
    return "–" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def held_out(kind: str, best: Best) -> str:
    control = f", and as many samples {cell(best.resample)} ({p_value(best.p)})" if best.resample else ""
    return (
        f"The best {kind} on one half of the stratum is {'block ' * (kind != 'graft')}{best.choice}, "
        f"at {bare(best.chosen_on)}; "
        f"on the other half it recovers {cell(best.held_out)}{control}."
    )


def spot(layer: int | None, component: str, place: str) -> str:
    part = {"attn": "'s attention", "mlp": "'s MLP"}.get(component, "")
    return f"block {layer}{part}" + ("" if place == "last" else f" ({place})")


def batch_noise(noise: BatchNoise) -> str:
    changed, recovered = noise.changed, noise.recovered
    return (
        f"With no graft, another batch alone changes {changed.hits:,} of {count(changed.n, 'greedy chain')} "
        f"({rate(changed)}), and turns {recovered.hits:,} right ({rate(recovered)})."
    )


def recovery_rows(summary: Summary) -> list[list[str]]:
    """The headline as a table, with its header first."""
    rows = [["Retry", "Chains", "Recovered", "Rate", "95% interval", "Chance", "Tokens"]]
    points = {kind: summary.recovery.point(kind) for kind in KINDS}
    for kind, point in (
        points | {rival.kind: rival.curve[-1] for rival in summary.rivals or () if rival.curve}
    ).items():
        if point:
            rest = interval(point), percent(point.chance), number(point.tokens)
            hits = f"{point.hits:,} of {point.n:,}"
            rows.append([kind_name(kind), str(point.chains), hits, percent(point.rate), *rest])
    if noise := summary.batch_noise:
        return [[*rows[0], "Changed by batch"], *([*row, percent(noise.changed.rate)] for row in rows[1:])]
    return rows
