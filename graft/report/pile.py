"""The stratum's causes and the rarity test, in words."""

from graft.report.words import about, cell, count, p_value
from graft.stats.causes import Cause, Pile
from graft.stats.conversation import Conversation
from graft.stats.proportions import ALPHA
from graft.stats.rarity import GAP, Rarity

ADVICE: dict[Cause, tuple[str, str]] = {
    "unreadable_gold": ("No answer could match the gold", "Mend the gold, or drop the problem."),
    "cut_off": ("Half or more of the samples are unfinished, mostly at the cap", "Raise --max-new-tokens."),
    "loop": ("Half or more are unfinished, mostly in a loop", "Try another prompt, or a repetition penalty."),
    "no_answer": ("Half or more give no answer", "Check the prompt's answer format."),
    "suspect_gold": ("The samples agree on another answer", "Check the gold against majority_answer."),
    "wrong": ("The samples are simply wrong", "Spend more tries here."),
}


def cause_rows(found: Pile) -> list[list[str]]:
    rows = [[cause, f"{n:,}", f"{found.recovered[cause]:,}", *ADVICE[cause]] for cause, n in found.causes.items() if n]
    return [["Cause", "Problems", "Recovered", "Meaning", "What to do"], *rows]


def without_faults(found: Pile) -> str | None:
    recovery = found.only_wrong.recovery
    if not recovery.grafts or found.only_wrong.stratum == sum(found.causes.values()):
        return None
    control = f", and more samples {cell(recovery.resample)}" if recovery.resample else ""
    problems = count(recovery.grafts.n, "problem")
    return f"On the {problems} whose cause is 'wrong', grafts recover {cell(recovery.grafts)}{control}."


def rarity_answer(found: Rarity) -> str:
    deep = count(found.depth, "fresh sample")
    if not found.n:
        return f"The rarity test awaits its {deep} of each problem."
    if found.stratum_needed is None:
        return "The rarity test needs both grafts and the resample control."
    size = f"Finding a gap of {100 * GAP:.0f} points would take about {about(found.stratum_needed)} stratum problems"
    grafts, resample = map(found.rare.get, ("grafts", "resample"))
    if not grafts or not resample:
        return f"Too few recoveries to test for a blind spot. {size}, and this run has {found.n:,}."
    shares = (
        f"{grafts.hits:,} of {grafts.n:,} recovered by grafts, and {resample.hits:,} of {resample.n:,} recovered by "
        f"more samples, are never reached by {deep} ({p_value(found.p)})"
    )
    if found.blind_spot:
        return f"Grafts reach into a blind spot of sampling: {shares}."
    if found.n >= found.stratum_needed:
        return f"Grafts show no blind spot of sampling: {shares}."
    return f"These data show no blind spot, and cannot rule one out: {shares}. {size}, and this run has {found.n:,}."


def conversation_answer(found: Conversation) -> str:
    at, wins, losses = found.by_try[found.tries - 1], found.only_conversation, found.only_afresh
    unknown = f" Left out for a turn that is unknown: {count(found.unknown, 'problem')}." if found.unknown else ""
    if found.tries == 1:
        solved = cell(found.by_try[-1].conversation)
        return f"Told when it is wrong, it solves {solved}. A higher --k adds a control.{unknown}"
    reading = (
        "the data cannot tell them apart" if found.p >= ALPHA else f"being told {'helps' if wins > losses else 'hurts'}"
    )
    return (
        f"In {found.tries} tries, one conversation that is told each verdict solves {cell(at.conversation)}, and fresh "
        f"samples {cell(at.afresh)}: {reading} ({p_value(found.p)}).{unknown}"
    )
