"""An import's header: the settings that its user states, that its log states, and that its arms show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.arms.registry import kinds, parse_arm
from graft.arms.sample import SampleArm
from graft.errors import GraftError
from graft.rollouts.account import described
from graft.rollouts.collecting import Collection
from graft.store.header import Header, Imported, partly_known
from graft.store.ledger import Ledger
from graft.study import Role, Study
from graft.study.presets import PAPER_SAMPLING
from graft.study.settings import model_name


def header_of(
    files: Sequence[tuple[Path, str | None]], stated: Study, source: Collection, ledger: Ledger, disagreements: int
) -> Header:
    """`files` are the paths that `source` has read, each with the arm that it was given."""
    originals = [key for key, problem in ledger.problems.items() if problem.twin_of is None]
    arms = [parse_arm(name) for name in dict.fromkeys(name for key in originals for name in source.arms[key])]
    has_samples, has_twins = any(isinstance(arm, SampleArm) for arm in arms), len(originals) < len(ledger.problems)
    rows = source.account.totals()
    if not (has_samples or has_twins or GREEDY in arms):
        raise GraftError(f"{files[0][0]} holds no samples. {described(rows)} Check the file, and any --step.")

    given = stated.model_dump(mode="json", exclude_unset=True)
    options: dict[str, Any] = source.reader.options.stored()
    options |= {name: given.pop(name) for name in (*Study.named(Role.SOURCE), "stop") if name in given}
    named = {"arms": [arm or "sample" for _, arm in files]} if any(arm for _, arm in files) else {}
    results = [ledger.results(key) for key in originals]
    k = given.get("k") or _infer_k(results, [source.account.failed[key] for key in originals], arms)
    until_varies = len({frozenset(until) for until in source.until}) > 1
    until = list(dict.fromkeys(text for texts in sorted(source.until) for text in texts))
    known = {
        "data": str(files[0][0].resolve()),
        "k": k,
        **_design_of(arms, k),
        "scope": "stratum",
        "strict": stated.strict,
        "gold_is": stated.gold_is,
        "stop": list(dict.fromkeys([*([] if until_varies else until), *source.stop])) or None,
        **(PAPER_SAMPLING if stated.preset else {}),
        **source.reader.known_settings(),
        **given,
    }
    if "model" in known:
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
        disagreements=disagreements,
        rows=rows,
        stop_strings=until,
    )
    study, left_open = partly_known({name: known.get(name) for name in stated.stored()})
    return Header(
        study,
        left_open,
        imported=imported,
        left_out=dict(+source.left_out),
        checker=ledger.rules.stored_checker,
        notes=tuple(notes),
    )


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
