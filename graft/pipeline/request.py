"""What a study asks of its folder, as far as that can be told without torch."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from graft.errors import GraftError, log
from graft.grading.rules import Rules
from graft.pipeline.resolving import complete, locate
from graft.pipeline.resuming import check_sampler, refusal
from graft.problems import BUILTIN, read_problems, sample
from graft.problems.reading import Reading
from graft.records import Problem
from graft.rewrites import BASELINES, make_twins
from graft.rewrites.dealing import keeping, turn_of
from graft.rewrites.files import read_twins
from graft.store.folder import Folder
from graft.store.header import Header
from graft.study import Role, Study
from graft.study.presets import with_prompt


class Selection(NamedTuple):
    problems: list[Problem]
    twins: list[Problem]
    left_out: Mapping[str, int]


class Request:
    """Each part is worked out once, since reading is slow and may warn.

    A command that draws no samples, such as `probe`, needs no server for them.
    """

    def __init__(self, asked: Study, draws_samples: bool = True) -> None:
        self.asked, self.folder = asked, Folder(locate(asked))
        self.folder.check_usable()
        self.stored = self.folder.read_header() if self.folder.exists else None
        if self.stored and self.stored.history:
            raise GraftError(
                f"{self.folder.path} is a history: each of its steps is another model, so no one model can add to it. "
                "To study one step, import it into a new folder with --step N, and give that step's checkpoint there."
            )
        self.study = complete(asked, self.stored)
        if self.stored and draws_samples:
            check_sampler(self.folder.path, self.stored, bool(self.study.sample_endpoint))
        if self.study.preset and "prompt" not in self.study.model_fields_set:
            imported = self.stored and self.stored.imported
            self.study = with_prompt(self.study, self.selection.problems if imported else self.reading.problems)

    @cached_property
    def reading(self) -> Reading:
        return read_source(self.study)

    @cached_property
    def rules(self) -> Rules:
        return Rules.given(self.study.strict, self.study.checker, self.stored.checker if self.stored else None)

    @cached_property
    def selection(self) -> Selection:
        asked, study, folder, stored = self.asked, self.study, self.folder, self.stored
        # A damaged list may have been removed.
        listed = folder.read_problems() if stored and (stored.imported or folder.has_problems) else []
        problems, left_out = select_problems(asked, study, folder, stored, listed, lambda: self.reading)
        return Selection(problems, select_twins(asked, study, problems, folder, stored, listed), left_out)


def select_problems(
    asked: Study,
    study: Study,
    folder: Folder,
    stored: Header | None,
    listed: Sequence[Problem],
    read: Callable[[], Reading],
) -> tuple[list[Problem], Mapping[str, int]]:
    """The problems that the run will cover, and the rows left out. `listed` are those that the folder holds.

    The source is read again only if it was named, or if more of it is needed.
    """
    kept, held = bool(listed), [problem for problem in listed if problem.twin_of is None]
    old, source = stored.settings_json() if stored else {}, Study.named(Role.SOURCE)
    changed = [name for name in source if stored and getattr(study, name) != old[name]]
    if stored and changed and (stored.imported or not kept):
        raise refusal(folder.path, changed[0], old[changed[0]], getattr(study, changed[0]))
    if stored and stored.imported:
        return held, stored.left_out  # the run holds the only copy, so a limit must not drop any
    unnamed = asked.out is not None and not asked.model_fields_set.intersection(source)
    if stored and kept and unnamed and study.balance == stored.study.balance:
        if study.limit == stored.study.limit:
            return held, stored.left_out
        if study.limit and (study.limit <= len(held) or stored.study.limit is None):
            return sample(held, study.limit, study.seed, study.balance), stored.left_out
    reading = read()
    keys = {problem.key for problem in reading.problems}
    if gone := sum(problem.key not in keys for problem in held):
        if changed:
            raise refusal(folder.path, changed[0], old[changed[0]], getattr(study, changed[0]))
        log.warning("%d of the run's problems are no longer in %s; their chains are set aside.", gone, study.data)
    return sample(reading.problems, study.limit, study.seed, study.balance), {
        why: n for why, n in reading.left_out.items() if n
    }


def read_source(study: Study) -> Reading:
    return read_problems(**study.model_dump(include={*Study.named(Role.SOURCE), "seed"}), needs_gold=not study.checker)


def select_twins(
    asked: Study,
    study: Study,
    problems: Sequence[Problem],
    folder: Folder,
    stored: Header | None,
    listed: Sequence[Problem],
) -> list[Problem]:
    """Stored twins are kept, so that a later release's rewrites cannot orphan their chains."""
    old = stored.study if stored else Study()
    held = _held(listed)
    kept = {p.key: [_under(p, twin) for twin in held[p.key]] for p in problems if p.key in held}
    if stored and stored.imported and old.twins is None and study.twins and any(kept.values()):
        raise GraftError(
            f"{folder.path} holds imported twins, which --twins would replace. Use another run for new ones."
        )
    if study.twins is None:
        twins = [t for group in kept.values() for t in group] if old.twins is None else []
    elif study.twins == BUILTIN:
        twins = [twin for problem in problems for twin in _built_in(problem, kept.get(problem.key, []), study, old)]
    elif "twins" not in asked.model_fields_set and len(kept) == len(problems):
        twins = [twin for group in kept.values() for twin in group]
    else:
        limited = study.limit and not (stored and stored.imported)
        source = cache(lambda: read_source(study).problems if limited else problems)
        twins = list(read_twins(Path(study.twins), problems, source, encoding=study.encoding, gold_is=study.gold_is))
    return _distinct(problems, twins)


def _under(parent: Problem, twin: Problem) -> Problem:
    """A stored twin, with its parent's present id and gold."""
    return replace(twin, twin_of=parent.id, gold=parent.gold, other_golds=parent.other_golds)


def _built_in(problem: Problem, held: list[Problem], study: Study, old: Study) -> list[Problem]:
    held = held if old.twins == BUILTIN else []
    if held and (old.twin_count, old.rewrites) == (study.twin_count, study.rewrites):
        return held
    fresh = make_twins(problem, study.twin_count, study.seed, study.rewrites).twins
    if held and set(study.rewrites) - {*old.rewrites, *BASELINES}:  # a new rewrite needs turns of its own
        turns = set(map(turn_of, fresh))
        held = [twin for twin in held if turn_of(twin) in turns]
    return keeping(held, fresh, study.twin_count, study.rewrites)


def _held(listed: Sequence[Problem]) -> dict[str, list[Problem]]:
    """Stored twins by their parent's key, since ids may change."""
    by_id: dict[str | None, list[Problem]] = defaultdict(list)
    for problem in listed:
        by_id[problem.twin_of].append(problem)
    return {problem.key: by_id.get(problem.id, []) for problem in by_id[None]}


def _distinct(problems: Sequence[Problem], twins: Iterable[Problem]) -> list[Problem]:
    keys, ids, kept, repeats = {p.key for p in problems}, {p.id for p in problems}, [], 0
    for twin in twins:
        if twin.key in keys:
            repeats += 1
            continue
        kept.append(replace(twin, id=f"{twin.id}-{twin.key[:6]}") if twin.id in ids else twin)
        keys.add(twin.key)
        ids.add(kept[-1].id)
    if repeats:
        log.warning("Left out %d twins whose text repeats another problem's.", repeats)
    return kept
