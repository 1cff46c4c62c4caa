"""Does the prompt's state tell solved problems from the stratum? The report shows what `graft direction` found."""

from graft.analyses.base import Analysis, register
from graft.analyses.direction import results, saved, words

ANALYSIS = register(
    Analysis(
        name="direction",
        order=175,
        results=results.DirectionResults,
        compute=saved.compute,
        sections=[words.direction_section],
        terminal=words.terminal,
        tables={"direction": results.layer_records},
    )
)
