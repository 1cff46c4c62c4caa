"""The baseline in the manner of GSM-IC: one plain, off-topic sentence with a number."""

from collections.abc import Iterator
from random import Random

from graft.rewrites.passage import Passage
from graft.rewrites.placing import Fact, places, with_facts
from graft.rewrites.registry import rewrite

_FACTS = (
    Fact("The shoe size of {name} is {n}.", "shoe size boot sneaker sock leg foot feet", 5, 12),
    Fact("The locker of {name} is number {n}.", "locker number"),
    Fact("{name} wears jersey number {n}.", "jersey number shirt uniform wear"),
    Fact("The weather report is on channel {n}.", "weather report channel tv television"),
    Fact("The airport shuttle leaves from gate {n}.", "airport shuttle gate flight plane bus"),
    Fact("The post office is on Route {n}.", "post office route road mail highway street"),
    Fact("The horoscope is printed on page {n}.", "horoscope print printed page book newspaper magazine"),
)


@rewrite("distractor")
def distractor(passage: Passage, rng: Random) -> Iterator[str]:
    """GSM-IC puts its sentence just before the question; this takes the last safe place."""
    return with_facts(passage, _FACTS, places(passage)[-1:], rng)
