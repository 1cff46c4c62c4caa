"""Does steering along a vector solve more than steering along a random direction?"""

from graft.analyses.base import Analysis, register
from graft.analyses.steering import numbers, words

ANALYSIS = register(
    Analysis(
        name="steering",
        order=15,
        results=numbers.SteeringResults,
        compute=numbers.compute,
        sections=[words.steering_section],
        brief=words.brief,
        findings=words.findings,
        terminal=words.terminal,
        tables={"steering": numbers.dose_records},
    )
)
