"""What the twins show, in plain sentences and cells."""

from collections.abc import Iterator

from graft.report.words import count, p_value, points, rate
from graft.stats.fragility import FragilitySummary, RewriteRates
from graft.stats.invariance import ALL, Change
from graft.stats.proportions import ALPHA
from graft.stats.robustness import NON_ROBUST

ENDPOINTS = {
    "accuracy": "Accuracy",
    "stratum": "In stratum",
    "recovery": "Recovered",
    "length": "Tokens",
    "cut_off": "Cut off",
}
MARKS = "M marks a comparison that is unavailable, and NM one that is present but not measurable."
MEASURES = {
    "frail_pi": "Frail-π",
    "frail_pi_partial": "Frail-π, baselines partialled out",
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


def rewrite_name(row: RewriteRates) -> str:
    return row.rewrite + " (unverified)" * row.unverified


def change(row: Change) -> str:
    if not (gap := row.difference):
        return str(row.mark)
    scale = 1 if row.endpoint == "length" else 100
    return f"{gap.value * scale:+.1f} ({gap.low * scale:+.1f} to {gap.high * scale:+.1f})"


def moved(row: Change, corrected: bool = False) -> bool:
    gap, p = row.difference, row.p_holm if corrected else row.p
    return bool(gap and p is not None and p < ALPHA and gap.low * gap.high > 0)


def finding(found: FragilitySummary) -> Iterator[str]:
    solver = "Greedy" if found.label == "greedy" else "The first sample"
    solves = f"{solver} solves {count(found.solvable, 'original')}"
    if not found.ccd or not found.fragile:
        yield f"{solves}, and none of those has a graded twin, so CCD is unknown."
    else:
        yield (
            f"{solves}. It fails their twins at a rate (CCD) of {rate(found.ccd)}; "
            f"{found.fragile.hits:,} of {found.fragile.n:,} are fragile ({rate(found.fragile)})."
        )
    net = next(row for row in found.invariance if (row.endpoint, row.rewrite) == ("accuracy", ALL))
    if net.difference:
        detail = f"{points(net.difference)}, {p_value(net.p)}"
        if moved(net):
            verb = "lowers" if net.difference.value < 0 else "raises"
            yield f"Over all originals, rewriting {verb} accuracy: {detail}."
        else:
            yield f"Over all originals, these data show no effect of rewriting on accuracy: {detail}."


def cautions(found: FragilitySummary) -> Iterator[str]:
    if found.missing:
        yield f"Left out of CCD: {count(found.missing, 'twin')} lacking a chain or a grade."
    if names := [row.rewrite for row in found.rewrites if row.unverified]:
        yield f"Nothing has checked that these twins keep the answer: {', '.join(names)}."
    if found.label != "greedy":
        yield "Twins are labelled by one sample, so CCD includes sampling noise. Read its excess over fresh samples."
    if found.robustness and found.robustness.accuracy < NON_ROBUST / 2:
        yield "The originals are so rarely solved that accuracy has no room to drop. They only look robust."
    if found.solvable_only:
        yield (
            "Twins ran on solvable originals only, which gives CCD and nothing paired. --twin-scope all adds the rest."
        )
