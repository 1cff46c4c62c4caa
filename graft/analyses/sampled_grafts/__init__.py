"""Does a graft change what sampling solves, with the same random numbers?"""

from graft.analyses.base import Analysis, register
from graft.analyses.sampled_grafts import numbers, words

ANALYSIS = register(
    Analysis(
        name="sampled_grafts",
        order=25,
        results=numbers.SampledGraftResults,
        compute=numbers.compute,
        sections=[words.sampled_section],
        findings=words.findings,
        terminal=words.findings,
        tables={"sampled_grafts": numbers.sampled_records},
    )
)
