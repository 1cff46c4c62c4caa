"""Does an imported log grade its chains as graft does?"""

from graft.analyses.base import Analysis, register
from graft.analyses.source import numbers, words

ANALYSIS = register(
    Analysis(
        name="source",
        order=0,
        results=numbers.SourceResults,
        compute=numbers.compute,
        sections=[words.disagreements_section],
        brief=words.brief,
        findings=words.findings,
        terminal=words.brief,
    )
)
