"""What a study asks of its folder, as far as that can be told without torch."""

from functools import cached_property
from typing import NamedTuple

from graft.grading.rules import Rules
from graft.pipeline.selecting import select_problems, select_twins
from graft.records import Problem
from graft.store.folder import Folder
from graft.study import Study
from graft.study.resolving import complete, locate


class Selection(NamedTuple):
    problems: list[Problem]
    twins: list[Problem]
    left_out: dict[str, int]


class Request:
    """Each part is worked out once, since reading is slow and may warn."""

    def __init__(self, asked: Study) -> None:
        self.asked, self.folder = asked, Folder(locate(asked))
        self.folder.check_usable()
        self.stored = self.folder.read_header() if self.folder.exists else None
        self.study = complete(asked, self.stored)

    @cached_property
    def rules(self) -> Rules:
        return Rules.given(self.study.strict, self.study.checker, self.stored.checker if self.stored else None)

    @cached_property
    def selection(self) -> Selection:
        asked, study, folder, stored = self.asked, self.study, self.folder, self.stored
        # A damaged list may have been removed.
        listed = folder.read_problems() if stored and (stored.imported or folder.has_problems) else []
        problems, left_out = select_problems(asked, study, folder, stored, listed)
        return Selection(problems, select_twins(asked, study, problems, folder, stored, listed), left_out)
