"""Why has each stratum problem no right sample?"""

from graft.analyses.base import Analysis, register
from graft.analyses.causes import numbers, words

ANALYSIS = register(
    Analysis(
        name="causes",
        order=90,
        results=numbers.CauseResults,
        compute=numbers.compute,
        sections=[words.causes_section],
    )
)
