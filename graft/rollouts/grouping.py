"""Which rows of an import are about the same problem."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from graft.errors import GraftError
from graft.problems.golds import share_a_gold
from graft.problems.spellings import as_seen, as_words
from graft.records import Problem, digest
from graft.rewrites.files import check_twin


class Grouping:
    """Gives each row its problem. Texts that differ only as an editor would change them are one problem."""

    def __init__(self, held: Sequence[Problem] = (), conflicted: Iterable[str] = ()) -> None:
        """A history that is being added to has `held` some problems already, and has left the `conflicted` out."""
        self.problems = {problem.key: problem for problem in held}  # as the first of their rows has them
        self.conflicted = set(conflicted)  # keys of those whose rows give different golds
        self.shared_ids: dict[str, None] = {}  # that one file gives to different texts
        self._alike: dict[str, Problem] = {}  # by the keys of their other spellings, and by `_marks`
        self._files: dict[str, Path | None] = dict.fromkeys(problem.id for problem in held)  # by id
        self._parents = {it.id: it for it in held if it.twin_of is None}  # by the id that the source gave
        self._unmarked = held  # marks are slow, and a file of known problems needs none

    def problem_of(self, found: Problem, path: Path) -> Problem | None:
        """None for a twin that repeats another problem's twin."""
        problem = self.problems.get(found.key) or self._alike.get(found.key) or self._respelled(found, path)
        if found.twin_of is None:
            self._parents.setdefault(found.id or problem.id, problem)
        if (found.twin_of is None) != (problem.twin_of is None):
            twin, original = (found, problem) if found.twin_of else (problem, found)
            raise GraftError(f"twin {twin.id!r} has the same text as problem {original.id!r}. Remove it.")
        if found.twin_of != problem.twin_of:
            return None
        if found.gold != problem.gold and not share_a_gold(found, problem):
            self.conflicted.add(problem.key)
        return problem

    def kept(self) -> list[Problem]:
        """The originals, then the twins, which may have come before their parents."""
        problems = [problem for key, problem in self.problems.items() if key not in self.conflicted]
        kept = [problem for problem in problems if problem.twin_of is None]
        for twin in problems:
            if twin.twin_of is not None:
                check_twin(twin, self._parents)
                if (parent := self._parents[twin.twin_of]).key not in self.conflicted:
                    kept.append(replace(twin, twin_of=parent.id))
        return kept

    def _respelled(self, found: Problem, path: Path) -> Problem:
        """The problem of which `found` is another spelling, or else a new one."""
        for held in self._unmarked:
            for mark in _marks(held):
                self._alike.setdefault(mark, held)
        self._unmarked = ()
        marks = _marks(found)
        problem = next(filter(None, map(self._alike.get, marks)), None) or self._admit(found, path)
        for mark in (found.key, *marks):
            self._alike.setdefault(mark, problem)
        return problem

    def _admit(self, found: Problem, path: Path) -> Problem:
        name = found.id or str(len(self.problems))
        if found.id and self._files.get(name) == path:
            self.shared_ids[name] = None
        problem = found.with_id(f"{name}-{found.key[:6]}" if name in self._files else name)
        self._files[problem.id] = path
        self.problems[problem.key] = problem
        return problem


def _marks(problem: Problem) -> list[str]:
    """What a problem's spellings share. Spacing and quotation marks can matter, so only an id excuses those."""
    chat = [part for message in problem.messages or () for part in (message["role"], message["content"])]
    texts = [as_seen(text) for text in (problem.question, problem.prompt or "", *chat, *(problem.options or ()))]
    marks = []
    if problem.id:
        plain = [as_words(text) for text in texts]
        marks.append(digest("id", problem.id, problem.twin_of, problem.rewrite, plain))
    if problem.twin_of is None:  # a twin may differ in just these ways, on purpose
        marks.append(digest("gold", problem.gold, texts))
    return marks
