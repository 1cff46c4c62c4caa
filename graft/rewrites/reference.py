"""Telling whether a sentence leans on the one before it."""

import re

from graft.rewrites.passage import one_of
from graft.rewrites.spans import NUMBER_WORDS

HE = one_of("he him his himself")
SHE = one_of("she her hers herself")
THEY = one_of("they them their theirs themselves")
POINTER = one_of("""(?<!will\\s)(?<!does\\s)(?<!would\\s)(?<!did\\s)it it(?!_(?:cost|take)) its itself
    this that these those such same others? another rest remain\\w* left leftovers? former
    latter both either neither also too so else there(?!_(?:is|are|was|were))(?<!are\\sthere) here ones
    additional extra again instead however but therefore thus hence which respectively""")

# What may follow a number or a comparative when the thing counted is left to an earlier sentence.
_NO_NOUN = r"""(?:\s*(?:[.,;:?!)]|$)|\s+(?:is|are|was|were|has|have|had|do|does|did|will|would|can|could|should|must
    |than|as|to|in|on|at|for|from|by|with|and|or|but|each|per|every|if|when|while|today|yesterday|away|out|now
    |got|get|go|went|came|flew|ran|fell|broke|(?<=\s)\w{2,}(?<!e)ed(?<!hundred))\b)"""
_DIGITS = r"(?<![\d$.,:])\d++(?:[,.]\d+)*+%?"
_QUANTITY = rf"(?:\b(?:{NUMBER_WORDS}|many|more|less|fewer|some|most|all|none|each|few)|{_DIGITS})"
_BARE = re.compile(_QUANTITY + _NO_NOUN, re.I | re.X)
_PRICE = re.compile(r"\$ ?[\d.,]*\d(?: each)?")
_COMPARATIVE = one_of("more less fewer times twice half")
_STANDARD = one_of("than as_(?:many|much)_.{0,40}as as_\\w+(?<!many)(?<!much)_as of what")
# Comparisons whose measure stands beside them: "twice as tall", "2 kg more than".
_MEASURED = re.compile(
    rf"\b(?:twice|half|thrice)(?= as )|\b(?!(?:{NUMBER_WORDS}|has|have|had|times) )[a-z]+ (?:more|less|fewer)(?= than )"
)


def is_elliptical(prose: str) -> bool:
    """Whether it counts or compares without saying what, as in "Ann eats 3." or "How many are red?"."""
    prose = _PRICE.sub("money", prose)
    if _BARE.search(_MEASURED.sub("measure", prose)) or (_COMPARATIVE.search(prose) and not _STANDARD.search(prose)):
        return True
    return bool(re.search(r"\bas (?:many|much)\b(?!.{0,60}\bas\b)", prose))
