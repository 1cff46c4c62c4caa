"""Which subjects and levels hold the stratum?"""

from graft.analyses.base import Analysis, register
from graft.analyses.breakdowns import numbers, words

ANALYSIS = register(
    Analysis(
        name="breakdowns",
        order=80,
        results=numbers.BreakdownResults,
        compute=numbers.compute,
        sections=[words.breakdown_sections],
        tables={"breakdowns": numbers.group_records},
    )
)
