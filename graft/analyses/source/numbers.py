"""Where an import's source graded a chain otherwise than graft does."""

import json
from collections import Counter
from contextlib import suppress

from graft.analyses.data import RunData, once_per_run
from graft.stats.result import Result
from graft.store.folder import DISAGREEMENTS
from graft.store.ledger import Ledger


class Disputed(Result):
    """The imported chains that graft and the source grade differently."""

    chains: int  # all that were imported and have a grade
    only_source: int  # right for the source, and wrong for graft
    only_graft: int

    @property
    def most(self) -> bool:
        return 2 * (self.only_source + self.only_graft) > self.chains


SourceGrades = dict[str, dict[str, bool]]  # by a problem's id, then by arm


@once_per_run
def source_grades_of(run: RunData) -> SourceGrades:
    """Those that differed from graft's at the import."""
    grades: SourceGrades = {}
    with suppress(OSError, ValueError, KeyError, TypeError):  # only an import has the file, and users edit it
        for row in map(json.loads, (run.path / DISAGREEMENTS).read_bytes().splitlines()):
            grades.setdefault(row["problem_id"], {})[row["arm"]] = row["source_correct"]
    return grades


def disputed(ledger: Ledger, source_grades: SourceGrades) -> Disputed | None:
    """Counts by today's grades, so a regrade that settles a dispute ends it."""
    if not source_grades:
        return None
    pairs: Counter[tuple[bool, bool | None]] = Counter()  # graft's grade, and the source's
    for key, problem in ledger.problems.items():
        theirs = source_grades.get(problem.id, {})
        for arm, ours in ledger.results(key).items():
            is_imported = ledger.entries[key][arm].cap is None
            if is_imported and ours is not None:
                pairs[ours, theirs.get(arm)] += 1
    return Disputed(chains=pairs.total(), only_source=pairs[False, True], only_graft=pairs[True, False])


class SourceResults(Result):
    disputed: Disputed | None = None
    source_grades: bool = False  # the imported chains' grades are the log's own rewards
    reward_threshold: float | None = None


def compute(run: RunData) -> SourceResults:
    threshold = run.header.imported.options.get("reward_threshold") if run.header.imported else None
    return SourceResults(disputed(run.ledger, source_grades_of(run)), run.header.has_source_grades, threshold)
