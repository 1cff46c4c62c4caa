"""Does the batch alone change a chain?"""

from graft.analyses.base import Analysis, register
from graft.analyses.noise import numbers, words

ANALYSIS = register(
    Analysis(
        name="noise",
        order=5,
        results=numbers.NoiseResults,
        compute=numbers.compute,
        warnings=words.warnings,
    )
)
