"""What does a graft do inside the model?"""

from graft.analyses.base import Analysis, register
from graft.analyses.mechanism import numbers, words

ANALYSIS = register(
    Analysis(
        name="mechanism",
        order=170,
        is_about_grafts=True,
        results=numbers.MechanismResults,
        compute=numbers.compute,
        sections=[
            words.layers_section,
            words.divergence_sections,
            words.attention_section,
            words.lens_section,
            words.token_or_cache_section,
        ],
        tables={"token_or_cache": numbers.token_or_cache_records},
    )
)
