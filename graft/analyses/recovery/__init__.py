"""How much of the stratum does each kind of retry recover?"""

from graft.analyses.base import Analysis, register
from graft.analyses.recovery import numbers, words

ANALYSIS = register(
    Analysis(
        name="recovery",
        order=20,
        is_about_grafts=True,
        results=numbers.RecoveryResults,
        compute=numbers.compute,
        sections=[words.recovery_section, words.recounts_section],
        brief=words.brief,
        findings=words.findings,
        terminal=words.terminal,
        warnings=words.warnings,
        omissions=words.omissions,
        tables={"recovery": numbers.curve_records, "layers": numbers.layer_records},
    )
)
