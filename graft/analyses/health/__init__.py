"""Does each arm produce chains that could be right at all?"""

from graft.analyses.base import Analysis, register
from graft.analyses.health import numbers, words

ANALYSIS = register(
    Analysis(
        name="health",
        order=70,
        results=numbers.HealthResults,
        compute=numbers.compute,
        sections=[words.health_section],
        warnings=words.warnings,
        omissions=words.omissions,
        tables={"arm_health": numbers.health_records},
    )
)
