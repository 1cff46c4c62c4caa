"""Is one of the k samples better spent on a graft?"""

from graft.analyses.base import Analysis, register
from graft.analyses.substitution import numbers, words

ANALYSIS = register(
    Analysis(
        name="substitution",
        order=50,
        is_about_grafts=True,
        results=numbers.SubstitutionResults,
        compute=numbers.compute,
        needs=numbers.needs,
        sections=[words.substitution_section],
        tables={"substitution": numbers.substitution_records},
    )
)
