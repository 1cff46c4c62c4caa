"""A comparison's conclusion, in sentences."""

from collections.abc import Iterator, Sequence

from graft.analyses.comparison.results import RunPair, Side
from graft.arms.greedy import GREEDY
from graft.report.words import count, listed, p_value, verb

_MOST_NAMED = 3  # pairs, in the opening sentence


def conclusion(runs: int, pairs: Sequence[RunPair], any_shared: bool) -> str:
    """Says in one sentence what differs, and whether chance explains it."""
    if runs == 1:
        return "There is only one run, so there is nothing to set it against."
    if not any_shared:
        return "The runs share no problem, so a gap between their rates may come from the problems alone."
    if not pairs:
        return "No shared problem is finished in two of the runs, so nothing can be concluded yet."
    if len(pairs) == 1:
        return pair_sentence(pairs[0])
    by_evidence = sorted(pairs, key=lambda pair: (pair.p, -abs(pair.gap.value)))
    real = [pair for pair in by_evidence if pair.beyond_chance]
    if not real:
        opening = f"Chance could explain the gap in problems solved in each of the {len(pairs):,} pairs of runs"
        closest = by_evidence[0]
        return f"{opening}; at the clearest, {_lead(closest)}." if closest.gap.value else f"{opening}."
    named = [_lead(pair) for pair in real[:_MOST_NAMED]]
    if more := len(real) - len(named):
        named.append(f"and {more:,} more below")
    return (
        f"{len(real):,} of the {len(pairs):,} pairs of runs {verb(len(real), 'differs', 'differ')} by more than "
        f"chance, after allowing for their number: {'; '.join(named)}."
    )


def pair_sentence(pair: RunPair) -> str:
    problems = f"{count(pair.n, 'shared problem')} {tries(pair)}"
    if not pair.problems:
        return f"{pair.first} and {pair.second} solve the same {pair.first_solves:,} of {problems}, so there is no gap."
    if pair.first_solves == pair.second_solves:
        return (
            f"{pair.first} and {pair.second} each solve {pair.first_solves:,} of {problems}, "
            f"though not the same ones, so there is no gap ({p_value(pair.p_holm)})."
        )
    (ahead, most), (behind, fewest) = _ranked(pair)
    if pair.only_seed:
        chance = "they differ only by seed, so that gap is chance"
    elif pair.beyond_chance:
        chance = f"chance does not explain that gap ({p_value(pair.p_holm)})"
    else:
        chance = f"chance could explain that gap ({p_value(pair.p_holm)})"
    return f"{ahead} solves {most:,} of {problems} and {behind} solves {fewest:,}; {chance}."


def made_differently(pair: RunPair) -> str:
    if not pair.differences:
        return "No recorded setting differs between the two."
    return f"The two differ in their {listed(pair.differences)}."


def tries(pair: RunPair) -> str:
    return "with greedy" if pair.arms == [GREEDY.name] else f"in {count(len(pair.arms), 'sample')}"


def split_title(pair: RunPair, side: Side) -> str:
    solver, other = (pair.first, pair.second) if side == "first" else (pair.second, pair.first)
    return f"{solver} solves {count(len(pair.solved_only_by(side)), 'problem')} that {other} does not"


def split_lines(pairs: Sequence[RunPair], most: int) -> Iterator[str]:
    """Lists the first `most` problems that each run of a pair solves alone, by that run's ids."""
    for pair in pairs:
        for side in ("first", "second"):
            if ids := [problem.solver_id for problem in pair.solved_only_by(side)]:
                rest = f", and {len(ids) - most:,} more" if len(ids) > most else ""
                yield f"{split_title(pair, side)}: {', '.join(ids[:most])}{rest}."


def _ranked(pair: RunPair) -> list[tuple[str, int]]:
    return sorted([(pair.first, pair.first_solves), (pair.second, pair.second_solves)], key=lambda run: -run[1])


def _lead(pair: RunPair) -> str:
    (ahead, most), (behind, fewest) = _ranked(pair)
    return f"{ahead} solves more than {behind} ({most:,} against {fewest:,} of {pair.n:,}, {p_value(pair.p_holm)})"
