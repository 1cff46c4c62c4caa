"""How does the run compare with the source paper's of the same model and set?"""

from graft.analyses.base import Analysis, register
from graft.analyses.paper import numbers, words

ANALYSIS = register(
    Analysis(
        name="paper",
        order=140,
        results=numbers.PaperResults,
        compute=numbers.compute,
        sections=[words.paper_section],
    )
)
