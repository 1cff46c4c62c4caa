"""Can recoverable problems be found without golds?"""

from graft.analyses.base import Analysis, register
from graft.analyses.label_free import numbers, words

ANALYSIS = register(
    Analysis(
        name="label_free",
        order=60,
        is_about_grafts=True,
        results=numbers.LabelFreeResults,
        compute=numbers.compute,
        sections=[words.lift_section],
        tables={"label_free": numbers.budget_records},
    )
)
