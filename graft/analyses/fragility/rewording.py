"""What twins show, in words."""

from collections.abc import Iterator

from graft.analyses.fragility.ccd import FragilitySummary, RewriteRates
from graft.analyses.fragility.invariance import ALL, Change
from graft.report.words import count, higher_or_lower, p_value, percent, points, rate, verb
from graft.stats.bootstrap import Interval
from graft.stats.proportions import ALPHA, Rate

ENDPOINTS = {
    "accuracy": "Accuracy",
    "stratum": "In stratum",
    "recovery": "Right by grafts",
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
WITHHELD = {
    "solvable_only": "Twins ran on solvable originals only, which gives CCD and nothing paired. "
    "--twin-scope all adds the rest.",
    "unfinished": "Paired results are withheld, and CCD may be too low: some problems' twins are only partly finished, "
    "and the chains that end first are more often right. Finish the run.",
    "uneven": "Paired results are withheld: how many twins a problem has goes with how it was answered, so a change in "
    "accuracy could come from that choice alone. Give every problem its twins.",
}


def gap(found: Rate | None) -> str:
    """In points, for a cell."""
    return f"{100 * found.rate:+.1f} ({100 * found.low:+.1f} to {100 * found.high:+.1f})" if found else "–"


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


def _wording(beyond: Rate) -> str:
    """Says what the twins' misses beyond a re-roll allow one to conclude, as a clause."""
    if beyond.low > 0:
        return "the wording matters"
    return "no harm is shown" if beyond.high < 0 else "these data cannot tell the wording from luck"


def beyond_reroll(found: FragilitySummary) -> str | None:
    if not (beyond := found.beyond_reroll) or not found.reroll:
        return None
    twins, own = percent(beyond.rate + found.reroll.rate), percent(found.reroll.rate)
    size = higher_or_lower(Interval(beyond.rate, beyond.low, beyond.high))
    return (
        f"Where {_solver(found)} is right, twins fail {twins} of the time (CCD), and a re-roll {own}. "
        f"The twins' miss rate is {size}: {_wording(beyond)}."
    )


def _solver(found: FragilitySummary) -> str:
    return "greedy" if found.label == "greedy" else "the first sample"


def lead(found: FragilitySummary) -> list[str]:
    """Gives the twins' finding in one sentence."""
    where = f"Where {_solver(found)} is right, twins fail"
    if not (beyond := found.beyond_reroll) or not found.reroll:
        return [f"{where} {percent(found.ccd.rate)} of the time."] if found.ccd else []
    twins, own = percent(beyond.rate + found.reroll.rate), percent(found.reroll.rate)
    return [f"{where} {twins} of the time, and samples of the unchanged problem {own}: {_wording(beyond)}."]


def twin_finding(found: FragilitySummary) -> Iterator[str]:
    solves = f"{_solver(found).capitalize()} solves {count(found.solvable, 'original')}"
    if not found.ccd or not (fragile := found.fragile):
        yield f"{solves}, and no solved original has a graded twin, so CCD is unknown."
    else:
        if leading := beyond_reroll(found):
            yield leading
        luck = f" For {found.within_reroll:,} of those, twins fail no more often than samples." * bool(
            found.within_reroll
        )
        yield (
            f"{solves}, and fails their twins at a rate (CCD) of {rate(found.ccd)}; "
            f"{fragile.hits:,} of {fragile.n:,} {verb(fragile.hits, 'is', 'are')} fragile ({rate(fragile)}).{luck}"
            + " No samples of the originals say how much of that is luck."
            * (not leading)
        )
    if neutral := found.beyond_neutral:
        size = higher_or_lower(Interval(neutral.rate, neutral.low, neutral.high))
        yield (
            f"Against the miss rate of the neutral twin, CCD is {size}. "
            "Greedy may not notice so small a change, so this comparison errs toward an effect."
        )
    net = next(row for row in found.invariance if (row.endpoint, row.rewrite) == ("accuracy", ALL))
    if net.difference:
        detail = f"{points(net.difference)}, {p_value(net.p)}"
        if moved(net):
            does = "lowers" if net.difference.value < 0 else "raises"
            yield f"Over all originals, rewriting {does} accuracy: {detail}."
        else:
            yield f"Over all originals, these data show no effect of rewriting on accuracy: {detail}."
