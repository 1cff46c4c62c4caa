"""How many problems did every sample miss, and what became of them?"""

from graft.analyses.base import Analysis, register
from graft.analyses.overview import numbers, words

ANALYSIS = register(
    Analysis(
        name="overview",
        order=10,
        results=numbers.OverviewResults,
        compute=numbers.compute,
        sections=[words.overview_section],
        brief=words.findings,
        findings=words.findings,
        terminal=words.terminal,
        omissions=words.omissions,
    )
)
