"""Which of a solved prompt's states make another prompt's gold likelier?"""

from graft.analyses.base import Analysis, register
from graft.analyses.patching import numbers, words

ANALYSIS = register(
    Analysis(
        name="patching",
        order=174,
        results=numbers.PatchingResults,
        compute=numbers.compute,
        sections=[words.sections],
    )
)
