"""Does agreement between chains pick the right answer?"""

from graft.analyses.agreement import numbers, words
from graft.analyses.base import Analysis, register

ANALYSIS = register(
    Analysis(
        name="agreement",
        order=150,
        results=numbers.AgreementResults,
        compute=numbers.compute,
        sections=[words.agreement_section],
    )
)
