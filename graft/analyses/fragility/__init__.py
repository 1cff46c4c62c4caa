"""Which solved problems does a harmless rewrite break, and can that be predicted?"""

from graft.analyses.base import Analysis, register
from graft.analyses.fragility import numbers, words
from graft.analyses.fragility.predictor.words import predictor_section

ANALYSIS = register(
    Analysis(
        name="fragility",
        order=180,
        results=numbers.FragilityResults,
        compute=numbers.compute,
        needs=numbers.needs,
        sections=[
            words.ccd_sections,
            words.rewording_section,
            words.robustness_sections,
            words.invariance_sections,
            predictor_section,
        ],
        brief=words.brief,
        findings=words.findings,
        terminal=words.brief,
        omissions=words.omissions,
        tables={"rewrites": numbers.rewrite_records, "invariance": numbers.invariance_records},
    )
)
