"""An import's header: the settings that its user states, that its log states, and that its arms show."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.arms.registry import kinds, parse_arm
from graft.arms.sample import SampleArm
from graft.errors import GraftError
from graft.grading.rules import Rules
from graft.records import Grade, Problem
from graft.rollouts.account import described
from graft.rollouts.collecting import Collection
from graft.rollouts.options import ImportOptions
from graft.store.header import Header, Imported, partly_known
from graft.study import Role, Study
from graft.study.presets import PAPER_SAMPLING
from graft.study.study import model_name


class Outcomes:
    """How an import's chains were graded. In a history, they are those of each problem's last visit."""

    def __init__(self) -> None:
        self.results: dict[str, dict[str, bool | None]] = defaultdict(dict)  # by problem, then by arm
        self.disagreements: list[dict[str, Any]] = []

    def add(self, problem: Problem, step: int | None, arm: str, grade: Grade, source_correct: bool | None) -> None:
        correct = self.results[problem.key][sys.intern(arm)] = grade.correct
        if None not in (source_correct, correct) and source_correct != correct:
            visit = {"problem_id": problem.id} if step is None else {"problem_id": problem.id, "step": step}
            grades = {"answer": grade.answer, "correct": correct, "source_correct": source_correct}
            self.disagreements.append({**visit, "arm": arm, "gold": problem.gold, **grades})


def header_of(
    files: Sequence[tuple[Path, str | None]],
    stated: Study,
    source: Collection,
    problems: Mapping[str, Problem],
    outcomes: Outcomes,
    rules: Rules,
    stored: Header | None,
) -> Header:
    """`files` are the paths that `source` has read, each with its arm. `stored` is of the history that they join."""
    originals = [key for key, problem in problems.items() if problem.twin_of is None]
    results = [outcomes.results[key] for key in originals]
    arms = [parse_arm(name) for name in dict.fromkeys(name for row in results for name in row)]
    has_samples = any(isinstance(arm, SampleArm) for arm in arms)
    has_twins = len(originals) < len(problems)
    rows = source.account.totals()
    if not (has_samples or has_twins or GREEDY in arms):
        raise GraftError(f"{files[0][0]} holds no samples. {described(rows)} Check the file, and any --step.")

    given = stated.model_dump(mode="json", exclude_unset=True)
    options: dict[str, Any] = source.reader.options.stored()
    options |= {name: given.pop(name) for name in (*Study.named(Role.SOURCE), "stop") if name in given}
    if "steps" in options and "k" in given:
        options["k"] = given["k"]  # so that a later addition does not infer another
    named = {"arms": [arm or "sample" for _, arm in files]} if any(arm for _, arm in files) else {}
    k = given.get("k") or _infer_k(results, [source.account.failed[key] for key in originals], arms)
    until_varies = len({frozenset(until) for until in source.until}) > 1
    until = list(dict.fromkeys(text for texts in sorted(source.until) for text in texts))
    known = {
        "data": str(files[0][0].resolve()),
        "scope": "stratum",
        "gold_is": stated.gold_is,
        "stop": list(dict.fromkeys([*([] if until_varies else until), *source.stop])) or None,
        **(PAPER_SAMPLING if stated.preset else {}),
        **(_still_known(stored, source.reader.settings) if stored else source.reader.known_settings()),
        "k": k,
        **_design_of(arms, k),
        "strict": stated.strict,
        **given,
    }
    if known.get("model"):
        known["model"] = model_name(known["model"])

    # Where no sample was imported, new ones have nothing to be unmatched with.
    needed = ("temperature", "top_p", "max_new_tokens") if has_samples else ("max_new_tokens",)
    unknown = [name for name in needed if name not in known]
    notes = list(source.notes())
    if until_varies:
        unknown.append("stop")
        notes.append("The rows were ended at different stop texts, so new chains are unmatched with them.")
    imported = Imported(
        files=[str(path.resolve()) for path, _ in files],
        options={**options, **named},
        layout=source.reader.layout,
        k=k if has_samples or has_twins else 0,  # with greedy alone, a later run draws every sample
        unknown_settings=unknown,
        disagreements=len(outcomes.disagreements),
        rows=rows,
        stop_strings=until,
    )
    study, left_open = partly_known({name: known.get(name) for name in stated.stored()})
    header = Header(
        study,
        left_open,
        imported=imported,
        left_out=dict(+source.left_out),
        checker=rules.stored_checker,
        notes=tuple(notes),
    )
    return _added_to(stored, header) if stored else header


def _still_known(stored: Header, logged: Mapping[str, set[Any]]) -> dict[str, Any]:
    """A history's settings, less those to which the new rows give another value."""
    settings = {name: value for name, value in stored.settings_json().items() if value is not None}
    changed = {name for name, values in logged.items() if values - {settings.get(name), None}}
    return {name: value for name, value in settings.items() if name not in changed}


def _added_to(stored: Header, new: Header) -> Header:
    """The header of a history that has gained files, with the counts of all its imports."""
    assert stored.imported
    assert new.imported
    arms = _arms_by_file(stored.imported) | _arms_by_file(new.imported)
    options = new.imported.options | {"steps": _covering(stored.imported, new.imported)}
    if "arms" in stored.imported.options or "arms" in options:
        options["arms"] = list(arms.values())
    imported = replace(
        new.imported,
        files=list(arms),
        options=options,
        rows=dict(Counter(stored.imported.rows) + Counter(new.imported.rows)),
        stop_strings=list(dict.fromkeys([*(stored.imported.stop_strings or ()), *(new.imported.stop_strings or ())])),
    )
    left_out = Counter(stored.left_out)
    del left_out["conflicting_golds"]  # the new count has these problems too
    # Each file may give the same warning with other numbers, and the latest stands for them all.
    notes = {re.sub(r"[\d,]+|\(first: .*\)", "", note): note for note in (*stored.notes, *new.notes)}
    return replace(new, imported=imported, left_out=dict(left_out + Counter(new.left_out)), notes=(*notes.values(),))


def _arms_by_file(imported: Imported) -> dict[str, str]:
    return dict(zip(imported.files, imported.options.get("arms") or ["sample"] * len(imported.files), strict=True))


def _covering(*imports: Imported) -> str:
    """The narrowest `--steps` that reads the steps of all these imports."""
    spans = [span for imported in imports if (span := ImportOptions.from_stored(imported.options).span)]
    if len(spans) < len(imports):
        return "all"
    return f"{min(span[0] for span in spans)}-{max(span[-1] for span in spans)}"


def _design_of(arms: Sequence[Arm], k: int) -> dict[str, Any]:
    """The settings under which a run would have these arms."""
    settings: dict[str, Any] = {}
    controls = []
    for kind in kinds():
        settings |= kind.settings_for([arm for arm in arms if isinstance(arm, kind)], k)
        controls += settings.pop("controls", [])
    return settings | {"controls": controls}


def _infer_k(results: Sequence[Mapping[str, bool | None]], failed: Sequence[int], arms: Sequence[Arm]) -> int:
    """The commonest number of samples, not counting the resample control of graft's own export."""
    samples = [sum(name.startswith("sample:") for name in row) for row in results]
    counts = Counter(filter(None, samples))
    commonest = max(counts, key=lambda n: (counts[n], -n), default=Study().k)
    # Failed requests were asked for too, unless no problem got that many: then they were tried again.
    asked = Counter(filter(None, map(sum, zip(samples, failed, strict=True))))
    if (usual := max(asked, key=lambda n: (asked[n], -n), default=0)) in counts:
        commonest = usual
    half = commonest // 2
    if counts and half and commonest == 2 * half and not all(isinstance(arm, SampleArm) for arm in arms):
        branches = max((arm.first_rank for arm in arms if arm.first_rank), default=None)
        full = [row for row in results if f"sample:{commonest - 1}" in row]
        only_stratum = not any(row.get(f"sample:{index}") for row in full for index in range(half))
        if branches == half or (branches is None and half in counts and only_stratum):
            return half
    return commonest
