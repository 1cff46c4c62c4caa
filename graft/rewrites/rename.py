"""Renaming the people of a story, and the free variables of its maths."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from random import Random
from typing import NamedTuple

from graft.rewrites import variables
from graft.rewrites.names import FRESH, GENDER, aliases, unused
from graft.rewrites.passage import WORD, Passage, one_of
from graft.rewrites.reference import HE, SHE
from graft.rewrites.registry import Declined, Reason, rewrite
from graft.rewrites.spans import NUMBER
from graft.rewrites.symbols import symbol_letters

_CAPITALISED = re.compile(r"(?<![^\W_])[A-Z][a-z]+(?![^\W_])")
# Capitalised words that may stand before a given name without being part of a longer name.
_OPENERS = one_of("""if when while after before since because although and but so then now today yesterday tomorrow
    later next also however suppose assume assuming given does did do can will would is was has had for to with on at
    as once currently initially originally finally first both help unfortunately meanwhile together little
    grandma grandpa aunt uncle cousin farmer chef coach \\w+day""")
_NOT_A_PERSON_BEFORE = re.compile(
    r"(?:\b(?:the|an?|in|near|saint|hurricane|brand|(?:city|town|book) of) |[-/@#])$", re.I
)
_NOT_A_PERSON_AFTER = re.compile(
    r"[-/@]\w|\.[a-z]|,? [JS]r\b| the [A-Z]| (?!I\b)[A-Z]|(?:['’]s?)? (?:theorem|law|rule|lemma|formula|identity|method"
    r"|inequality|principle|paradox|constant|equation|series|sequence|numbers?|triangle|algorithm|conjecture|Day"
    r"|county|city|street|avenue|river|lake|island|park|university|college)\b"
)
_ABOUT_NAMES = one_of("names? nicknames? surnames? bibl\\w+ testament gospel king queen emperor president reign\\w*")
_MOST_PEOPLE = 12  # more than a story has, and few enough for the fresh names


class Target(NamedTuple):
    """A name or a variable: where it stands, and what it may become."""

    old: str
    starts: list[int]
    choices: list[str]


@rewrite("rename")
def rename(passage: Passage, rng: Random) -> Iterator[str]:
    """Every name and variable that is safe to change, one to one."""
    if passage.is_about_spelling:
        raise Declined(Reason.WORDING)
    capitalised: dict[str, list[int]] = defaultdict(list)
    for word in _CAPITALISED.finditer(passage.prose):
        capitalised[word[0]].append(word.start())
    letters = variables.letters(passage)
    if not letters and GENDER.keys().isdisjoint(capitalised):
        raise Declined(Reason.NO_NAME)
    targets = _people(passage, capitalised)
    # A letter that is a name's initial may stand for that person, so it is neither changed nor brought in.
    taken = _initials(passage, capitalised)
    for old, choices in variables.free(passage, letters).items():
        if old not in taken:
            targets.append(Target(old, letters[old], [new for new in choices if new not in taken]))
    if not any(target.choices for target in targets):
        raise Declined(Reason.BOUND_NAME)
    while True:
        edits, initials = [], set()
        for old, starts, choices in targets:
            # New names differ in their initials, so they are no easier to confuse than the old ones.
            if open_choices := [new for new in choices if new[0].lower() not in initials]:
                new = rng.choice(open_choices)
                initials.add(new[0].lower())
                edits += [_edit(passage.text, start, old, new) for start in starts]
        yield passage.edited(edits)


def _edit(text: str, start: int, old: str, new: str) -> tuple[int, int, str]:
    end = start + len(old)
    if len(old) > 1 and re.fullmatch(r"['’][\s.,?]?", text[end : end + 2]):  # James' becomes Omar's
        return start, end + 1, f"{new}{text[end]}s"
    return start, end, new


def _people(passage: Passage, capitalised: dict[str, list[int]]) -> list[Target]:
    names = [word for word in capitalised if word in GENDER]
    if not 0 < len(names) <= _MOST_PEOPLE or not _is_story(passage):
        return []
    last = passage.body[-1]
    if not NUMBER.search(last.prose) and len({capitalised[name][0] >= last.start for name in names}) == 2:
        return []  # it asks about someone of whom it tells nothing, so two names may be one person
    counts = Counter(WORD.findall(f"{passage.text}\n{passage.answers}\n{passage.context}".lower()))
    # In "Let T be Tom's age", or in v_m for Mia's speed, the letter would lose its sense, or gain a false one.
    symbols = symbol_letters(passage)
    fresh = {gender: [new for new in news if new[0].lower() not in symbols] for gender, news in FRESH.items()}
    return [
        Target(name, capitalised[name], unused(fresh[gender], passage.words))
        for name in names
        if counts[name.lower()] == len(capitalised[name])  # else it is also in the answer, a span or lower case
        and name[0].lower() not in symbols
        and all(_is_person(passage.prose, start, start + len(name)) for start in capitalised[name])
        and not _has_double(name, capitalised, passage.words)
        and (gender := _gender(name, names, passage.prose))
    ]


def _initials(passage: Passage, capitalised: dict[str, list[int]]) -> set[str]:
    """The initials, in lower case, of known names, and of other capitalised words that do not just open a sentence."""
    openings = {sentence.start for sentence in passage.sentences}
    return {
        word[0].lower() for word, starts in capitalised.items() if word in GENDER or not openings.issuperset(starts)
    }


def _is_story(passage: Passage) -> bool:
    """Whether its people are made up. A question of knowledge may be about a real Paul."""
    if _ABOUT_NAMES.search(passage.prose):
        return False
    quantities = [number for number in NUMBER.findall(passage.text) if not re.fullmatch(r"1\d{3}|20[0-2]\d", number)]
    options = passage.problem.options
    if options:
        return len(quantities) >= 2 and all(NUMBER.search(option) for option in options)
    return len(quantities) >= 2


def _is_person(prose: str, start: int, end: int) -> bool:
    """Whether the name stands alone, and is no part of a place, a title or a full name."""
    before = prose[max(0, start - 24) : start]
    neighbour = re.search(r"\b([A-Z][\w'’]*|(?:St|Mt|Mrs?|Ms|Dr|[A-Z])\.) $", before)
    if neighbour and not _OPENERS.fullmatch(neighbour[1]):
        return False
    return not _NOT_A_PERSON_BEFORE.search(before) and not _NOT_A_PERSON_AFTER.match(prose, end)


def _has_double(name: str, capitalised: dict[str, list[int]], words: frozenset[str]) -> bool:
    """Whether another word may be this person too, by a nickname, a plural or a slip of the author's."""
    lower = name.lower()
    others = [word.lower() for word in capitalised if word != name and not _OPENERS.fullmatch(word)]
    others = [word for word in others if word not in ("the", "how", "there", "they", "he", "she", "her", "his")]
    return bool(
        f"{lower}s" in words
        or aliases(name).intersection(others)
        or any(word[:3] == lower[:3] or word.startswith(lower) or lower.startswith(word) for word in others)
        or get_close_matches(lower, others, 1, 0.66)
        or get_close_matches(lower, [word for word in words if word[0] == lower[0] and word != lower], 1, 0.85)
    )


def _gender(name: str, names: list[str], prose: str) -> str | None:
    """The gender that a new name needs for every pronoun to keep its owner, or None if that is unclear."""
    used = [gender for gender, pronoun in (("male", HE), ("female", SHE)) if pronoun.search(prose)]
    gender = GENDER[name]
    if not used or gender in used:
        return gender
    if gender != "either":
        # The pronouns are someone else's, unless nobody else is there to take them.
        return gender if len(names) > 1 else None
    return used[0] if len(used) == 1 and len(names) == 1 else None
