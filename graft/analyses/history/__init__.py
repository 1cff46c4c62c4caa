"""Across training, what became of the problems that were zero at first?"""

from graft.analyses.base import Analysis, register
from graft.analyses.history import numbers, words

ANALYSIS = register(
    Analysis(
        name="history",
        order=5,
        results=numbers.HistoryResults,
        compute=numbers.compute,
        sections=[words.early_zeros_section, words.training_section],
        brief=words.brief,
        findings=words.findings,
        terminal=words.terminal,
        omissions=words.omissions,
    )
)
