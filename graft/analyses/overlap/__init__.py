"""Do the grafts solve the same problems?"""

from graft.analyses.base import Analysis, register
from graft.analyses.overlap import numbers, words

ANALYSIS = register(
    Analysis(
        name="overlap",
        order=40,
        is_about_grafts=True,
        results=numbers.OverlapResults,
        compute=numbers.compute,
        sections=[words.overlap_sections],
    )
)
