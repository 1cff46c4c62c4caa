"""A new actor with a quantity of something that the question does not mention."""

from collections.abc import Iterator
from random import Random

from graft.rewrites.passage import Passage
from graft.rewrites.placing import Fact, places, with_facts
from graft.rewrites.registry import rewrite

# Nothing here is money, time, length, weight, food or people: a question could total those under another word.
_ANY = "item object thing"
_FACTS = (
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
    """A person where no pronoun or group could take one in, and an institution anywhere."""
    return with_facts(passage, _FACTS, places(passage), rng)
