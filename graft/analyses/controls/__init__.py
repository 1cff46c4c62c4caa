"""Does any further kind of retry do as well as grafts?"""

from graft.analyses.base import Analysis, register
from graft.analyses.controls import numbers, words

ANALYSIS = register(
    Analysis(
        name="controls",
        order=120,
        results=numbers.ControlResults,
        compute=numbers.compute,
        sections=[words.spending_section],
        warnings=words.warnings,
        tables={"rivals": numbers.curve_records},
    )
)
