"""How likely is a right sample of each problem?"""

from graft.analyses.base import Analysis, register
from graft.analyses.rates import numbers, words

ANALYSIS = register(
    Analysis(
        name="rates",
        order=100,
        results=numbers.RateResults,
        compute=numbers.compute,
        sections=[words.rates_section],
    )
)
