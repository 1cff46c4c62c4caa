"""`--data`: finding each row's problem in another file, by its prompt or its id. A doubtful row gets none."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from graft.errors import GraftError
from graft.problems.columns import Columns, fetch, route_named
from graft.problems.layouts import layout_of
from graft.problems.spellings import as_words
from graft.records import Problem
from graft.tables.values import text_of

Unjoined = Literal["unmatched", "ambiguous"]
_TOKEN = re.compile(r"\w+|\S")


class JoinedProblem(NamedTuple):
    """A question inside a prompt."""

    problem: Problem
    wrapper: int  # a hash of all else that the prompt holds
    is_whole: bool  # the prompt holds nothing else


class Join:
    """Holds the problems of `--data`. Show it a file's first prompts with `survey`, and then ask `problem_of`."""

    def __init__(self, problems: Sequence[Problem], source: str, columns: Columns, id_is_named: bool) -> None:
        self.source = source
        self._problems, self._columns, self._id_is_named = problems, columns, id_is_named
        self._by_text: dict[str, list[Problem]] = defaultdict(list)
        self._lengths: dict[tuple[str, ...], set[int]] = defaultdict(set)  # in tokens, by the first two
        self._ends: set[int] = set()  # hashes of a question's first two tokens, its length and its last token
        for problem in problems:
            tokens = _tokens(problem.question)
            self._by_text[" ".join(tokens)].append(problem)
            self._lengths[tuple(tokens[:2])].add(len(tokens))
            self._ends.add(hash((*tokens[:2], len(tokens), *tokens[-1:])))
        self._by_id: dict[str, dict[str, list[Problem]]] = {}  # by the log's column
        self._wrapped: dict[int, set[str]] = defaultdict(set)  # up to two questions, by their wrapper
        self._wrappers: dict[str, set[int]] = defaultdict(set)  # up to two, by a problem's key
        self._fitting: dict[str, tuple[list[Problem], bool]] = {}  # by the key of the logged problem

    def survey(self, logged: Iterable[Problem]) -> None:
        """Learns which instructions the prompts share."""
        for problem in {problem.key: problem for problem in logged}.values():
            self._questions_in(problem.question)

    def problem_of(self, logged: Problem, id_column: str | None) -> Problem | Unjoined:
        """The problem from the data, under the log's own prompt. `logged.question` is empty if the row has none."""
        named = self._with_id(logged, id_column) if logged.id and id_column else []
        fitting, is_doubtful = self._with_prompt(logged) if logged.question else ([], False)
        # A bare number may count the log's rows, so only the user can say that it outweighs the prompt.
        id_is_sure = self._id_is_named or not logged.question or not logged.id.isdecimal()
        if both := [problem for problem in fitting if any(problem is it for it in named)]:
            chosen = both
        elif named and id_is_sure:
            if fitting and not is_doubtful:
                return "ambiguous"
            chosen = [it for it in named if _keeps_order(it, _spaced(logged.question))]
        elif is_doubtful:
            return "ambiguous"
        else:
            chosen = fitting
        if len(chosen) != 1:
            return "ambiguous" if chosen else "unmatched"
        return _as_prompted(chosen[0], logged)

    def _with_id(self, logged: Problem, column: str) -> list[Problem]:
        if column not in self._by_id:
            self._by_id[column] = self._ids(column)
        if not self._by_id[column] and not logged.question:
            raise GraftError(
                f"the row has only an id, and {self.source} has no ids. Add them there, or confirm with "
                f"--id-column {column} that it counts that file's rows from 0."
            )
        return self._by_id[column].get(logged.id, [])

    def _ids(self, column: str) -> dict[str, list[Problem]]:
        """By the data's column of the same name, or else by its own ids."""
        by_id = defaultdict(list)
        for problem in self._problems:
            row = problem.columns
            same = route_named(tuple(row), column)
            routes = [*([same] if same else ()), *(layout_of(row, self._columns).ids if row else ())]
            name = next(filter(None, (text_of(fetch(row, route), "id") for route in routes)), None)
            if name or self._id_is_named or not row:
                by_id[name or problem.id].append(problem)
        return by_id

    def _with_prompt(self, logged: Problem) -> tuple[list[Problem], bool]:
        """The problems that a prompt may pose, and whether it may well pose none of them."""
        if logged.key not in self._fitting:
            found = self._questions_in(logged.question, logged.options or ())
            # An instruction is what wraps other problems too. Any other addition may make another problem.
            sure = [it for it in found if it.is_whole or len(self._wrapped[it.wrapper]) > 1]
            if not sure and len(found) == 1 and len(self._wrappers[found[0].problem.key]) == 1:
                sure = [it for it in found if _has_own_lines(it.problem.question, logged.question)]
            fitting = [it.problem for it in sure or found]
            exact = [problem for problem in fitting if problem.question == logged.question]
            same_chat = [problem for problem in exact if problem.messages == logged.messages]
            self._fitting[logged.key] = same_chat or exact or fitting, bool(found) and not sure
        return self._fitting[logged.key]

    def _questions_in(self, question: str, options: Sequence[str] = ()) -> list[JoinedProblem]:
        tokens, whole = _tokens(question), _spaced("\n".join([question, *options]))
        spans = [(0, len(tokens))] if " ".join(tokens) in self._by_text else list(self._spans(tokens))
        found = {}
        for start, end in spans:
            if any(a <= start and end <= b and (a, b) != (start, end) for a, b in spans):
                continue  # part of a longer question
            problems = [it for it in self._by_text[" ".join(tokens[start:end])] if _keeps_order(it, whole)]
            shown = [it for it in problems if it.options and all(_spaced(option) in whole for option in it.options)]
            # Where a prompt goes on without a problem's options, it may well show others.
            bare = [it for it in problems if not it.options or (end == len(tokens) and not options)]
            for problem in shown or bare:
                after = () if shown else tuple(tokens[end:])  # options differ from one prompt to the next
                wrapper = hash((tuple(tokens[:start]), after))
                found[problem.key] = JoinedProblem(problem, wrapper, end - start == len(tokens))
        for key, it in found.items():
            if len(self._wrapped[it.wrapper]) < 2:
                self._wrapped[it.wrapper].add(it.problem.question)
            if len(self._wrappers[key]) < 2:
                self._wrappers[key].add(it.wrapper)
        return list(found.values())

    def _spans(self, tokens: Sequence[str]) -> Iterator[tuple[int, int]]:
        """Where a question of the data lies in a prompt, in a time that does not grow with the data."""
        for start in range(len(tokens) - 1):
            opening = tokens[start], tokens[start + 1]
            for length in self._lengths.get(opening, ()):
                end = start + length
                is_likely = end <= len(tokens) and hash((*opening, length, tokens[end - 1])) in self._ends
                if is_likely and " ".join(tokens[start:end]) in self._by_text:
                    yield start, end


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(as_words(text))


def _spaced(text: str) -> str:
    """In this form, `in` finds whole tokens alone."""
    return f" {' '.join(_tokens(text))} "


def _has_own_lines(question: str, prompt: str) -> bool:
    """Whether nothing shares a line with the question, but for a label such as "Problem:"."""
    words = r"\s+".join(map(re.escape, question.split()))
    return bool(re.search(rf"(?:^|:)[ \t]*{words}[ \t]*$", prompt, re.MULTILINE))


def _keeps_order(problem: Problem, spaced_prompt: str) -> bool:
    """A gold's letter is wrong for a prompt that shows the options in another order."""
    after = spaced_prompt.rpartition(_spaced(problem.question)[:-1])[2]
    options = [_spaced(option) for option in problem.options or ()]
    if not all(option in after for option in options):
        return True
    for option in options:
        if option not in after:
            return False
        after = after[after.index(option) + len(option) - 1 :]
    return True


def _as_prompted(problem: Problem, logged: Problem) -> Problem:
    """New chains must be asked as the logged ones were."""
    if logged.messages or logged.prompt:
        return replace(problem, messages=logged.messages, prompt=logged.prompt)
    if logged.question and as_words(logged.question) != as_words(problem.question):
        return replace(problem, messages=None, prompt=logged.question)
    return problem
