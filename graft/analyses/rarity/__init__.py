"""Do grafts reach problems that many samples never do?"""

from graft.analyses.base import Analysis, register
from graft.analyses.rarity import numbers, words

ANALYSIS = register(
    Analysis(
        name="rarity",
        order=110,
        is_about_grafts=True,
        results=numbers.RarityResults,
        compute=numbers.compute,
        needs=numbers.needs,
        sections=[words.rarity_section],
        terminal=words.terminal,
    )
)
