"""Where, and with whose state, does a graft recover most?"""

from graft.analyses.base import Analysis, register
from graft.analyses.places import numbers, words

ANALYSIS = register(
    Analysis(
        name="places",
        order=160,
        is_about_grafts=True,
        results=numbers.PlaceResults,
        compute=numbers.compute,
        sections=[words.places_section, words.donors_section],
        tables={"places": numbers.place_records},
    )
)
