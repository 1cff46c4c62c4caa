"""`graft twins`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from graft.analyses.fragility.numbers import twin_row
from graft.commands.open_run import Location
from graft.errors import GraftError, log, suggest
from graft.pipeline.request import read_source
from graft.problems import sample
from graft.records import BASELINES, REWRITES
from graft.rewrites import Dealt, make_twins
from graft.rewrites.written import REQUESTS
from graft.study import Study

_CAP = 512  # for a model that writes twins


def twins(data: Location, *, rewrites: str | Iterable[str] | None = None, **settings: Any) -> list[dict[str, Any]]:
    """Answer-preserving rewrites of `data`, as the rows that `graft twins` prints. Their coverage is logged."""
    return list(twin_rows(data, rewrites, settings))


def twin_rows(
    data: Location, rewrites: str | Iterable[str] | None, settings: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    study = Study.for_command("twins", settings)
    study = study.replace(data=data, grafts="none", max_new_tokens=study.max_new_tokens or _CAP)
    known = [*REWRITES, *BASELINES, *REQUESTS]
    has_model = "model" in study.model_fields_set and bool(study.model)
    usual = list(REQUESTS) if has_model or study.endpoint else [*REWRITES, *BASELINES]
    asked = rewrites.split(",") if rewrites and isinstance(rewrites, str) else rewrites or usual
    names = list(dict.fromkeys(name.strip() for name in asked))
    if unknown := [name for name in names if name not in known]:
        raise GraftError(f"There is no rewrite {unknown[0]!r}. {suggest(unknown[0], known)}")
    in_turn = [name for name in names if name not in BASELINES]
    turns = Counter(in_turn[i % len(in_turn)] for i in range(study.twin_count if in_turn else 0))
    written = {name: n for name, n in turns.items() if name in REQUESTS}
    if written and not has_model:
        raise GraftError(
            f"A model writes the {next(iter(written))} twins. Pass --model, and --endpoint if it is hosted."
        )
    problems = sample(read_source(study).problems, study.limit, study.seed)
    built_in = [name for name in names if name not in REQUESTS]
    left = study.twin_count - sum(written.values())
    deals: Iterable[Dealt] = (make_twins(problem, left, study.seed, built_in) for problem in problems)
    if written:
        from graft.pipeline.twin_writing import write_twins

        pairs = zip(deals, write_twins(study, problems, written), strict=True)
        deals = (Dealt(a.twins + b.twins, a.declined | b.declined) for a, b in pairs)
        log.warning("Model-written twins are screened for changed numbers only. Read some before you trust them.")
    return _counted(deals, names, len(problems), study.twin_count)


def _counted(deals: Iterable[Dealt], names: Sequence[str], problems: int, count: int) -> Iterator[dict[str, Any]]:
    covered: Counter[str | None] = Counter()
    declined: dict[str, Counter[str]] = defaultdict(Counter)
    full = 0
    for dealt in deals:
        yield from map(twin_row, dealt.twins)
        covered.update({twin.rewrite for twin in dealt.twins})
        full += sum(twin.rewrite not in BASELINES for twin in dealt.twins) == count
        for name, reason in dealt.declined.items():
            declined[name][reason] += 1
    log.info("%d of %d problems have %d twins.", full, problems, count)
    for name in names:
        reasons = "; ".join(f"{reason}: {n}" for reason, n in declined[name].most_common())
        log.info("%s covers %.1f%%%s", name, 100 * covered[name] / problems, reasons and f" (declined: {reasons})")
