"""Where an import's source graded a chain otherwise than graft does."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

from graft.stats.summary import Disputed
from graft.store.folder import DISAGREEMENTS
from graft.store.ledger import Ledger

SourceGrades = dict[str, dict[str, bool]]  # by a problem's id, then by arm


def read_source_grades(path: Path) -> SourceGrades:
    """Those that differed from graft's at the import."""
    grades: SourceGrades = {}
    with suppress(OSError, ValueError, KeyError, TypeError):  # only an import has the file, and users edit it
        for row in map(json.loads, (path / DISAGREEMENTS).read_bytes().splitlines()):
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
