"""`graft twins`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import graft
from graft.cli import options as o
from graft.design import DISTRACTOR, REWRITES
from graft.errors import GraftError, log, suggest

if TYPE_CHECKING:
    from graft.rewrites import Dealt


def twins(
    data: Annotated[str, Argument(help="A file, a hub set, a short name such as gsm8k, or builtin.")],
    rewrites: Annotated[
        str | None, Option(help="A list; rephrase and domain need --model. [default: built in]")
    ] = None,
    twin_count: o.TwinCount = None,
    limit: o.Limit = None,
    seed: o.Seed = None,
    split: o.Split = None,
    config: o.Config = None,
    question_column: o.QuestionColumn = None,
    gold_column: o.GoldColumn = None,
    id_column: o.IdColumn = None,
    options_column: o.OptionsColumn = None,
    model: Annotated[str | None, Option(help="The model that writes rephrase and domain twins.")] = None,
    max_new_tokens: Annotated[int, Option(help="Its cap.")] = 512,
    revision: o.Revision = None,
    trust_remote_code: o.TrustRemoteCode = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    endpoint: o.Endpoint = None,
    concurrency: o.Concurrency = None,
) -> None:
    """Print answer-preserving rewrites, a JSON line a twin, and their coverage."""
    study = graft.Study(**o.given(**{**locals(), "rewrites": None}), grafts="none")
    from graft.pipeline.settings import read_source
    from graft.problems import sample
    from graft.rewrites import Dealt, make_twins
    from graft.rewrites.written import REQUESTS

    known = [*REWRITES, DISTRACTOR, *REQUESTS]
    usual = list(REQUESTS) if model or endpoint else [*REWRITES, DISTRACTOR]
    names = list(dict.fromkeys(name.strip() for name in rewrites.split(","))) if rewrites else usual
    if unknown := [name for name in names if name not in known]:
        raise GraftError(f"There is no rewrite {unknown[0]!r}. {suggest(unknown[0], known)}")
    in_turn = [name for name in names if name != DISTRACTOR]
    turns = Counter(in_turn[i % len(in_turn)] for i in range(study.twin_count if in_turn else 0))
    written = {name: n for name, n in turns.items() if name in REQUESTS}
    if written and not model:
        raise GraftError(
            f"A model writes the {next(iter(written))} twins. Pass --model, and --endpoint if it is hosted."
        )
    problems = sample(read_source(study).problems, study.limit, study.seed)
    built_in, left = [name for name in names if name not in REQUESTS], study.twin_count - sum(written.values())
    deals: Iterable[Dealt] = (make_twins(problem, left, study.seed, built_in) for problem in problems)
    if written:
        from graft.pipeline.writing import write_twins

        pairs = zip(deals, write_twins(study, problems, written), strict=True)
        deals = (Dealt(a.twins + b.twins, a.declined | b.declined) for a, b in pairs)
        log.warning("Model-written twins are screened for changed numbers only. Read some before you trust them.")
    _print(deals, names, len(problems), study.twin_count)


def _print(deals: Iterable["Dealt"], names: Sequence[str], problems: int, count: int) -> None:
    from graft.runs.fragility import twin_row

    covered: Counter[str | None] = Counter()
    declined: dict[str, Counter[str]] = defaultdict(Counter)
    full = 0
    for dealt in deals:
        for twin in dealt.twins:
            print(json.dumps(twin_row(twin)))
        covered.update({twin.rewrite for twin in dealt.twins})
        full += sum(twin.rewrite != DISTRACTOR for twin in dealt.twins) == count
        for name, reason in dealt.declined.items():
            declined[name][reason] += 1
    log.info("%d of %d problems have %d twins.", full, problems, count)
    for name in names:
        reasons = "; ".join(f"{reason}: {n}" for reason, n in declined[name].most_common())
        log.info("%s covers %.1f%%%s", name, 100 * covered[name] / problems, reasons and f" (declined: {reasons})")
