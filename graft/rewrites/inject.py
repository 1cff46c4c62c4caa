"""Adding an irrelevant sentence where nothing can refer to it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from graft.rewrites.names import FRESH, unused
from graft.rewrites.passage import HIDDEN, WORD, Passage, Sentence, one_of
from graft.rewrites.reference import HE, POINTER, SHE, THEY, is_elliptical
from graft.rewrites.registry import Declined, Reason, rewrite

# A new person could be counted among these.
_GROUP = one_of("""they them their theirs themselves we us our together altogether combined in_all between among\\w*
    every(?:one|body) any(?:one|body) some(?:one|body) no(?:_one|body) people persons? who whom whose both each_other
    friends family families group team class members? children kids boys girls men women students adults guests
    players siblings average mean shar\\w+ split\\w* equally evenly apiece each_(?:get|have|pay|receive|of|one)s?""")
_OPENS_LEANING = re.compile(
    r"\W*(?:(?:if|when|after|since|because|while|as|suppose|given|and)\s+(?:\w+ing,?\s+)?)?"
    r"(?:he|she|it|its|they|his|her|their|this(?! (?:year|month|week|morning|summer))|these|"
    r"those|(?<!suppose )(?<!given )that)\b",
    re.I,
)
_FRAGMENT = re.compile(r"(?:if|when|while|after|given|suppose|assum\w+|since)\b", re.I)
_SUBJECT = re.compile(r"(?:If )?(?:He|She|he|she|[A-Z][a-z]+(?=['’]s| (?:[a-z]+(?:s|ed)|had|can|will|bought)\b))")


@dataclass(frozen=True)
class Fact:
    """A sentence with `{n}` and perhaps `{name}`, and the words that would make it relevant to a question."""

    template: str
    topic: str
    low: int = 12
    high: int = 99

    def is_unrelated(self, words: frozenset[str]) -> bool:
        return not any(f"{word}{ending}" in words for word in self.topic.split() for ending in ("", "s", "es"))


def places(passage: Passage) -> list[Sentence]:
    """The sentences that a new one may go before, up to the one that asks."""
    if passage.is_about_itself:
        raise Declined(Reason.WORDING)
    found = [s for s in passage.body[:1] if not _OPENS_LEANING.match(s.prose) and passage.text[s.start] not in "|#`\t"]
    # A multiple-choice stem may quote or argue, and a sentence inside it could pass for evidence.
    for before, sentence in pairwise([] if passage.problem.options else passage.body):
        if before.asks or ":" in before.prose:
            break
        gap = passage.text[before.end : sentence.start]
        is_closed = before.prose.endswith(".") and not gap.strip(" ") and not _FRAGMENT.match(before.prose)
        if is_closed and _stands_alone(sentence):
            found.append(sentence)
    if not found:
        raise Declined(Reason.NO_PLACE)
    return found


def _stands_alone(sentence: Sentence) -> bool:
    prose = sentence.prose
    if POINTER.search(prose) or THEY.search(prose) or is_elliptical(prose) or HIDDEN in prose:
        return False
    if prose.startswith("How many "):  # it must say what is counted and whose
        return bool(re.search(r"\b(?:does|did|will|can|would) (?:he|she|[A-Z][a-z]+)\b", prose))
    return bool(_SUBJECT.match(prose)) and not sentence.asks and WORD.findall(prose)[0] not in ("Each", "One", "The")


def newcomers(passage: Passage) -> list[str]:
    """The names that no pronoun or group of the question could take in."""
    prose = " ".join(sentence.prose for sentence in passage.sentences)
    if _GROUP.search(prose) or passage.problem.options:
        return []
    genders = [gender for gender, pronoun in (("male", HE), ("female", SHE)) if not pronoun.search(prose)]
    return unused([name for gender in genders for name in FRESH[gender]], passage.words)


def with_facts(passage: Passage, facts: Sequence[Fact], before: Sequence[Sentence], rng: Random) -> Iterator[str]:
    """Questions with one unrelated fact each. Every fact has its turn before any comes again."""
    names = newcomers(passage)
    facts = [fact for fact in facts if fact.is_unrelated(passage.words) and (names or "{name}" not in fact.template)]
    # A number of the question or its answer could pass for a hint.
    taken = set(re.findall(r"\d+", f"{passage.text} {passage.answers}"))
    facts = [fact for fact in facts if any(str(n) not in taken for n in range(fact.low, fact.high + 1))]
    if not facts:
        raise Declined(Reason.NO_TOPIC)
    while True:
        for fact in rng.sample(facts, len(facts)):
            number = rng.choice([n for n in range(fact.low, fact.high + 1) if str(n) not in taken])
            at = rng.choice(before).start
            new = fact.template.format(n=number, name=rng.choice(names) if names else "")
            yield passage.edited([(at, at, f"{new} ")])


# Nothing here is money, time, length, weight, food or people: a question could total those under another word.
_ANY = "item object thing"
_INJECTED = (
    Fact("{name}, who lives abroad, owns {n} postcards.", f"{_ANY} abroad postcard card mail stamp collection"),
    Fact("In another town, {name} has collected {n} fossils.", f"{_ANY} town fossil rock stone shell collection"),
    Fact("A stranger named {name} owns {n} keychains.", f"{_ANY} stranger keychain key chain toy souvenir"),
    Fact("Far away, {name} has folded {n} paper cranes.", f"{_ANY} far away fold folded paper crane origami bird"),
    Fact("{name}, a potter in another city, has glazed {n} vases.", f"{_ANY} potter city vase pot clay flower"),
    Fact("Elsewhere, {name} has solved {n} crosswords.", f"{_ANY} elsewhere crossword puzzle sudoku solved game"),
    Fact("{name}, who lives overseas, has written {n} poems.", f"{_ANY} overseas poem write wrote written page book"),
    Fact("In a distant village, {name} keeps {n} thimbles.", f"{_ANY} village thimble sew sewing button needle"),
    Fact("{name}, a sailor from another country, knows {n} knots.", f"{_ANY} sailor country knot sail boat ship rope"),
    Fact("An astronomer named {name} has photographed {n} comets.", f"{_ANY} astronomer comet photo picture star"),
    Fact("A museum in another country displays {n} helmets.", "museum country countries helmet display exhibit hat"),
    Fact("A faraway observatory has catalogued {n} comets.", "observatory comet star planet sky telescope meteor"),
    Fact("An orchestra in another city owns {n} violins.", "orchestra city cities violin instrument music band string"),
    Fact("A distant monastery keeps {n} scrolls.", "monastery monk scroll book library page"),
    Fact("A theater company overseas owns {n} wigs.", "theater theatre company wig costume hair play actor"),
    Fact("A foreign gallery has restored {n} tapestries.", "foreign gallery tapestry tapestries art painting museum"),
    Fact("A shipyard on a distant coast stores {n} anchors.", "shipyard coast anchor ship boat sail port"),
    Fact("A castle in another country has {n} chimneys.", "castle country countries chimney house roof building"),
    Fact("A faraway laboratory owns {n} microscopes.", "laboratory lab microscope science scientist experiment"),
    Fact("A foundry overseas has cast {n} bells.", "foundry overseas bell cast metal factory ring"),
    Fact("An archive in a distant city holds {n} maps.", "archive city cities map book library document file"),
    Fact("A palace abroad has {n} chandeliers.", "palace abroad chandelier light lamp bulb room"),
)


@rewrite("inject")
def inject(passage: Passage, rng: Random) -> Iterator[str]:
    """A new actor with a quantity of something that the question does not mention.

    A person where no pronoun or group could take one in, and an institution anywhere.
    """
    return with_facts(passage, _INJECTED, places(passage), rng)


_DISTRACTORS = (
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
    """The baseline in the manner of GSM-IC: one plain, off-topic sentence with a number.

    GSM-IC puts its sentence just before the question; this takes the last safe place.
    """
    return with_facts(passage, _DISTRACTORS, places(passage)[-1:], rng)
