"""Doubtful golds in sentences and a table."""

import shlex

from graft.analyses.golds.numbers import DoubtfulGolds, Reason
from graft.report.section import Section
from graft.report.words import count, verb

_SHOWN = 30
_WIDEST = 40  # characters of a gold or an answer
_REASONS: dict[Reason, str] = {
    "models_agree": "models agree",
    "rounding": "the gold is a rounding",
    "one_model": "one model only",
}


def described(found: DoubtfulGolds) -> Section:
    suspects = found.suspects
    reading = f"{len(suspects):,} of {count(found.problems, 'gold')} {verb(len(suspects), 'is', 'are')} in doubt."
    if found.shared_problems:
        reading += f" Two or more different models tried {count(found.shared_problems, 'problem')}."
    else:
        reading += " No problem was tried by two named models, and one model's agreement is weak evidence."
    rows = [["Problem", "Gold", "Their answer", "Models", "For the gold", "Chains", "Why"]]
    for it in suspects[:_SHOWN]:
        models = [str(it.models), str(it.models_for_gold)]
        chains = f"{it.agreeing_chains} of {it.answered_chains}"
        rows.append([it.problem_id, it.gold[:_WIDEST], it.answer[:_WIDEST], *models, chains, _REASONS[it.reason]])
    notes = []
    if len(suspects) > _SHOWN:
        notes.append(f"These are the first {_SHOWN}; --json lists all.")
    if suspects:
        command = shlex.join(["graft", "show", suspects[0].run, suspects[0].problem_id])
        notes.append(f"Models also agree on wrong answers, so no gold was changed. To read the first: {command}")
    return Section("golds", "Which golds are in doubt?", reading, notes=notes, rows=rows if suspects else [])
