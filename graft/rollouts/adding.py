"""Adding a log to a history: what must stay as it was, and which of its replies the history holds already."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from graft.errors import GraftError
from graft.grading import VERSION
from graft.rollouts.copies import LONG
from graft.rollouts.options import ImportOptions
from graft.store.header import Header
from graft.store.history import History
from graft.store.sources import describe, holds
from graft.store.visits import StoredChain, text_crc
from graft.study import Role, Study


def as_before(out: Path, stored: Header, stated: Study, options: ImportOptions) -> tuple[Study, ImportOptions]:
    """Every step is read and graded alike. So what a history was made with is the default, and a change is refused."""
    assert stored.imported
    assert stored.history
    if stored.history.grader != VERSION and not stored.has_source_grades:
        raise GraftError(f"{out} was graded by another version of graft. Run `graft grade {out}`, and then add to it.")
    settings = (*Study.named(Role.SOURCE), "stop", "strict")
    old: dict[str, Any] = {**stored.imported.options, "strict": stored.study.strict}
    given = stated.model_dump(mode="json", exclude_unset=True)
    fixed = {name: value for name, value in given.items() if name in settings} | options.stored()
    for name, value in fixed.items():
        if name != "steps" and value != old.get(name):
            flag = "--" + name.replace("_", "-")
            made = f"without {flag}" if old.get(name) in (None, False) else f"with {flag} {old[name]}"
            raise GraftError(
                f"{out} was imported {made}, and all its steps must be read and graded alike. "
                f"Leave out {flag}, or use another --out."
            )
    kept = {name: old[name] for name in (*settings, "k") if name in old and name not in given}
    return stated.replace(**kept), replace(ImportOptions.from_stored(old), steps=options.steps, arms=options.arms)


class Earlier:
    """What a history held before this import, which gives it `paths`. No earlier file is opened."""

    def __init__(self, paths: Sequence[Path], header: Header | None, history: History | None) -> None:
        self.history = history
        known = header.sources if header else ()
        described = {path: list(describe([path.resolve()])) for path in paths}
        given = [source for sources in described.values() for source in sources]
        self.sources = tuple(dict.fromkeys([*known, *given]))
        numbers = {source: number for number, source in enumerate(self.sources)}
        # In a folder, the largest file holds rows, and the others may be the same in every folder.
        largest = [(path, max(files, key=lambda file: file.size)) for path, files in described.items() if files]
        self.origins = {path: numbers[source] for path, source in largest}
        # For each of these files, the earlier ones that it holds from its first byte on.
        self._holds: dict[int | None, set[int]] = {
            numbers[file]: {number for number, source in enumerate(known) if holds(Path(file.path), source)}
            for _, file in largest
        }

    def chains(self, key: str, step: int | None) -> list[StoredChain]:
        visit = self.history.visit(key, step) if self.history and step is not None else None
        return visit.chains if visit else []

    def repeated(
        self, stored: Sequence[StoredChain], texts: Sequence[str], origins: Sequence[int | None]
    ) -> list[bool]:
        """Whether each of a visit's `texts`, from the files `origins`, is one of its `stored` chains again.

        Two parts of a step may well hold the same reply. So a reply is only a repeat if its file is one that was
        given before, perhaps moved or grown since, or if the whole visit agrees at a length that rules chance out.
        """
        if not stored:
            return [False] * len(texts)
        marks = [text_crc(text) for text in texts]
        is_telling = len(set(marks)) == len(marks) and sum(map(len, texts)) >= LONG
        if is_telling and set(marks) <= {chain.text_crc for chain in stored}:
            return [True] * len(texts)
        unmatched = Counter(
            (origin, chain.text_crc)
            for origin in set(origins)
            for chain in stored
            if chain.origin in self._holds.get(origin, ())
        )
        repeated = []
        for mark in zip(origins, marks, strict=True):
            repeated.append(unmatched[mark] > 0)
            unmatched[mark] -= 1
        return repeated
