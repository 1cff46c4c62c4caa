"""What do the samples alone solve?"""

from graft.analyses.base import Analysis, register
from graft.analyses.sampling import numbers, words

ANALYSIS = register(
    Analysis(
        name="sampling",
        order=30,
        results=numbers.SamplingResults,
        compute=numbers.compute,
        sections=[words.pass_at_k_section],
        omissions=words.omissions,
        tables={"pass_at_k": numbers.pass_at_k_records},
    )
)
