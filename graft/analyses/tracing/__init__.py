"""What happened in one chain, token by token?"""

from graft.analyses.base import Analysis, register
from graft.analyses.tracing import numbers, words

ANALYSIS = register(
    Analysis(
        name="tracing",
        order=176,
        results=numbers.TracingResults,
        compute=numbers.compute,
        sections=[words.sections],
    )
)
