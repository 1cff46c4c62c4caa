"""Which columns hold a problem's parts. A new header is one more word in these lists."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, takewhile
from string import ascii_lowercase
from typing import Any

from graft.errors import GraftError, suggest
from graft.problems.choices import Ways
from graft.tables.values import structure

# In order of precedence, as `normal` spells them.
QUESTIONS = (
    *("question", "problem", "questiontext", "problemtext", "problemstatement", "questions", "problems"),
    *("query", "input", "prompt", "instruction", "exercise", "task", "q", "messages"),
    *("content", "questioncontent", "problemcontent", "stem"),
)
CONTEXTS = ("body",)
PASSAGES = ("passage", "context", "article", "paragraph", "story", "passagetext")
IDS = (
    *("problemid", "id", "uniqueid", "questionid", "taskid", "qid", "uuid", "uid"),
    *("extrainfo.index", "idx", "index"),
)
OPTIONS = ("options", "choices", "answerchoices", "answeroptions")
INDEXES = ("answerindex", "answeridx", "correctindex", "goldindex", "correctidx")
LABELS = ("answerkey", "answerlabel", "correctlabel", "correctletter", "answerletter")
ACCEPTED = ("acceptedanswers", "acceptableanswers", "goldenanswers", "aliases")  # lists of which any item is right
SOLUTIONS = ("solution", "solutions", "workedsolution")
# The first tier present holds the gold, and its columns must agree. `answer` ranks below the names
# that say they are right, because next to one it is usually a model's answer or a worked solution.
GOLDS = (
    (
        *("gold", "goldanswer", "groundtruth", "rewardmodel.groundtruth", "gts", "finalanswer"),
        *("correctanswer", "expectedanswer", "referenceanswer", "trueanswer", "answerkey"),
    ),
    ("answer", "answers", "target"),
    ("gt", "correctoption", "expected", "expectedoutput", "reference", *INDEXES),
    SOLUTIONS,
    ("label",),
    ("goldlabel", "correctlabel", "answerlabel", "correctchoice", "correctletter", "answerletter", "rightanswer"),
    ("correct",),
    ACCEPTED,
)
GOLD_NAMES = frozenset(name for tier in GOLDS for name in tier)
# Inside an object, a `label` or a `solution` may be anything, and in one that holds a result, so may an `answer`.
_NESTED_GOLD_TIERS = GOLDS[:3]
_OWN_ANSWERS = ("answer", "answers", "finalanswer")
_RESULT = re.compile(r"response|output|result|pred|generat|completion|model|extract|pars|judge|eval")
_DEPTH = 3  # of the objects that are searched
_MOST_OBJECTS = 200
_DISTRACTOR = re.compile(r"(?:(?:incorrect|wrong)(?:answer|option|choice)|distractor)(?:s|\d\d?|[a-z])?|incorrect\d")
_OPTION_PREFIXES = ("", "option", "choice", "answer", "opt", "options", "choices", "ending")
_KNOWN = {*QUESTIONS, *CONTEXTS, *IDS, *OPTIONS, *GOLD_NAMES, "rewardmodel"}

Route = tuple[str, ...]  # a key of the row, then the keys inside it
Objects = tuple[tuple[Route, tuple[str, ...]], ...]  # where rows hold an object, and its keys


@dataclass(frozen=True)
class Columns:
    """Columns that the user named; the others are detected. Dotted paths reach into objects."""

    question: str | None = None
    gold: str | None = None
    id: str | None = None
    options: str | None = None
    needs_gold: bool = True  # if not, a missing one is ""
    gold_is: str | None = None  # "text", "from-0" or "from-1": how to read a number beside options
    builds_options: bool = True  # from a right answer and wrong ones, in an order of graft's choosing
    reads_gold: bool = True  # if not, it is "" even where a row has one
    # What only the whole file shows; see `survey`.
    ways: tuple[tuple[str, Ways], ...] = ()  # in which each gold column can name its options
    blank: frozenset[str] = frozenset()  # gold columns that hold nothing
    objects: Objects = ()  # searched for a part that no column of the row holds

    def is_header(self, cells: Sequence[str]) -> bool:
        """Whether a table's row names a question and one more known column."""
        names = {normal(cell) for cell in cells if len(cell) < 200}
        questions = _heads(self.question) if self.question else set(QUESTIONS)
        others = _KNOWN | _heads(self.gold or "answer")
        return bool(names & questions) and len(names & (questions | others)) > self.needs_gold


DETECTED = Columns()


@dataclass(frozen=True)
class Layout:
    """Where the rows that share a set of keys keep each part."""

    questions: tuple[Route, ...]
    context: Route | None
    chat: Route | None
    golds: tuple[Route, ...]
    ids: tuple[Route, ...]
    options: tuple[Route, ...]  # one list, or a column for each option
    distractors: tuple[Route, ...]  # wrong options, where the right one stands apart

    @property
    def heads(self) -> set[str]:
        """The row's columns that hold these parts."""
        routes = (*self.questions, self.context, self.chat, *self.golds, *self.ids, *self.options, *self.distractors)
        return {route[0] for route in routes if route}


@lru_cache(maxsize=4096)
def normal(name: str) -> str:
    """A header without case, spaces or punctuation, but for the dots of a path."""
    return re.sub(r"[^\w.]|_", "", unicodedata.normalize("NFKC", name).casefold()).strip(".") or name


def fetch(fields: Mapping[str, Any], route: Route) -> Any:
    value = fields[route[0]]
    for step in route[1:]:
        value = structure(value) if isinstance(value, str) else value
        if isinstance(value, Mapping):
            value = next((item for name, item in value.items() if normal(str(name)) == step), None)
        elif isinstance(value, list | tuple) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def spelled(fields: Mapping[str, Any], route: Route) -> str:
    """A route as a dotted path, in the row's own spelling."""
    names = [route[0]]
    for depth, step in enumerate(route[1:], 1):
        value = fetch(fields, route[:depth])
        value = structure(value) if isinstance(value, str) else value
        keys = map(str, value) if isinstance(value, Mapping) else ()
        names.append(next((key for key in keys if normal(key) == step), step))
    return ".".join(names)


def objects_in(rows: Sequence[Mapping[str, Any]]) -> Objects:
    """The objects inside `rows`, also those that a cell spells as JSON. The shallowest come first."""
    found: dict[Route, dict[str, None]] = {}

    def visit(route: Route, value: Any) -> None:
        if isinstance(value, str) and value.startswith(('{"', "{'")):
            value = structure(value)
        if isinstance(value, dict) and (route in found or len(found) < _MOST_OBJECTS):
            keys = found.setdefault(route, {})
            for key, item in islice(value.items(), _MOST_OBJECTS):
                if len(keys) < _MOST_OBJECTS:
                    keys[str(key)] = None
                if len(route) < _DEPTH:
                    visit((*route, normal(str(key))), item)

    for row in rows:
        for name, value in row.items():
            visit((name,), value)
    return tuple((route, tuple(found[route])) for route in sorted(found, key=len))


def route_named(keys: Sequence[str], path: str) -> Route | None:
    """The route that a column's name or a dotted path stands for, if the row has its first step."""
    return (path,) if path in keys else next(iter(_routes(keys, normal(path))), None)


@lru_cache(maxsize=256)
def detect(keys: tuple[str, ...], columns: Columns) -> Layout:
    """The row's own columns come first. A part that they lack is looked for inside its objects."""
    objects = {route: inner for route, inner in columns.objects if route[0] in keys}

    def find(*names: str, within: Route = ()) -> tuple[Route, ...]:
        routes = (route for name in names for route in _routes(objects[within] if within else keys, name))
        return tuple((*within, *map(normal, route)) if within else route for route in routes)

    def named(name: str, part: str) -> tuple[Route, ...]:
        if route := route_named(keys, name):
            return (route,)
        raise GraftError(f"there is no column {name!r} for --{part}-column. {suggest(name, keys[:50])}")

    if columns.question:
        questions = named(columns.question, "question")
    else:
        asking = [(), *(route for route in objects if not _RESULT.fullmatch(normal(route[0]).removesuffix("s")))]
        found = ([it for it in find(*QUESTIONS, within=scope) if it not in objects] for scope in asking)
        questions = tuple(next(filter(None, found), find(*QUESTIONS)))
    if not questions:
        raise GraftError(
            f"no column holds a question among: {listed(keys)}. Name one with --question-column, "
            "or add a header if those are a table's first values."
        )
    home = questions[0][:-1] if questions[0][:-1] in objects else ()  # the object that holds the question

    context = find(*CONTEXTS, within=home)
    if normal(questions[0][-1]) == "input":
        context = context or find("instruction", within=home)
    context = context or find(*PASSAGES, within=home)
    if columns.options is None:
        options = find(*OPTIONS, within=home)[:1] or find(*OPTIONS)[:1] or _lettered(keys)
    elif columns.options == "none" and "none" not in keys:
        options = ()
    else:
        names = [columns.options] if columns.options in keys else columns.options.split(",")
        options = tuple(named(name, "options")[0] for name in names)

    def detected_golds() -> Iterator[tuple[Route, ...]]:
        for scope in dict.fromkeys([(), home]):
            yield from (find(*tier, within=scope) for tier in GOLDS)
        for tier in _NESTED_GOLD_TIERS:
            routes = (route for scope in objects for route in find(*tier, within=scope))
            yield tuple(
                it for it in routes if it[-1] not in _OWN_ANSWERS or not _RESULT.search(normal("".join(it[:-1])))
            )

    golds = named(columns.gold, "gold") if columns.gold else next(filter(None, detected_golds()), ())
    builds = columns.builds_options and columns.options is None and not options
    return Layout(
        questions=tuple(route for route in questions if normal(route[-1]) == normal(questions[0][-1])),
        context=context[0] if context and not columns.question else None,
        chat=None if columns.question else next(iter(find("prompt", within=home)), None),
        golds=golds if columns.reads_gold else (),
        ids=named(columns.id, "id") if columns.id else find(*IDS) + (find(*IDS, within=home) if home else ()),
        options=options,
        distractors=tuple((key,) for key in keys if builds and _DISTRACTOR.fullmatch(normal(key))),
    )


def names_wrong_options(keys: Iterable[str]) -> bool:
    return any(_DISTRACTOR.fullmatch(normal(key)) for key in keys)


def listed(keys: Sequence[str]) -> str:
    return ", ".join(str(key)[:40] for key in keys[:30]) or "(none)"


def _heads(name: str) -> set[str]:
    return {normal(name), normal(name.partition(".")[0])}


def _routes(keys: Sequence[str], name: str) -> list[Route]:
    """A flattened table has the whole path as a header; otherwise its first step is a key."""
    head, *rest = name.split(".")
    whole: list[Route] = [(key,) for key in keys if normal(key) == name]
    return whole or [(key, *rest) for key in keys if rest and normal(key) == head]


def _lettered(keys: Sequence[str]) -> tuple[Route, ...]:
    """Columns such as A, B, C or `Option 1`, `Option 2`."""
    by_name = {normal(key): key for key in keys}
    for prefix in _OPTION_PREFIXES:
        numbered = prefix not in ("", "answer")
        for labels in (ascii_lowercase, *((range(28), range(1, 28)) if numbered else ())):
            names = list(takewhile(by_name.__contains__, (f"{prefix}{label}" for label in labels)))
            if len(names) > 1:
                return tuple((by_name[name],) for name in names)
    return ()
