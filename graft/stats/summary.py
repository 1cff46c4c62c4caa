"""All of a run's results. `Summary` is the JSON report, field for field."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any

from graft.arms.base import Arm
from graft.arms.design import Design
from graft.records import Estimate
from graft.stats.agreement import Agreement
from graft.stats.causes import Pile
from graft.stats.conversation import Conversation
from graft.stats.fixsets import FixSets, fix_sets
from graft.stats.fragility import FragilitySummary
from graft.stats.headline import Breakdown, Contrast, Headline, Rates, breakdown, headline
from graft.stats.health import ChainCounts, Health, arm_health, chain_counts
from graft.stats.mechanism import MechanismSummary
from graft.stats.paper import PaperCell
from graft.stats.places import Interventions
from graft.stats.ranking import Ranking, label_free
from graft.stats.rarity import Rarity, Rival
from graft.stats.rates import RateFit
from graft.stats.recounts import LiveArms, Recount
from graft.stats.recovery import AtLayer, Best, OrderRange, Point, best, by_layer, curve, order_range
from graft.stats.result import Result
from graft.stats.sampling import GreedyGap, PassAtK, Tries, greedy_gap, pass_at_k, tries
from graft.stats.substitution import Substitution, substitutions
from graft.stats.table import Mask, Table
from graft.stats.verdicts import VERDICTS, Verdict, recovered_by, verdicts


class Recovery(Rates):
    curves: dict[str, list[Point] | None]  # by kind of retry
    order_range: OrderRange | None
    layers: list[AtLayer] | None
    best: dict[str, Best | None]  # by what is chosen
    component: str = "block"  # with `layer`, where the headline's grafts act
    place: str = "last"

    def point(self, kind: str) -> Point | None:
        """The headline's place on a curve."""
        return next((point for point in self.curves[kind] or () if point.chains == self.chains), None)


class ResampleContrast(Contrast):
    matched: bool  # False if new samples may have been drawn differently from the imported ones


class Analyses(Headline):
    """What the table of outcomes alone gives."""

    recovery: Recovery
    grafts_vs_resample: ResampleContrast | None
    verdicts: dict[Verdict, int]
    recovered_by: dict[str, int]
    pass_at_k: PassAtK | None
    first_success: Tries | None
    greedy_vs_sample: GreedyGap | None
    fix_sets: FixSets | None
    substitution: list[Substitution] | None
    label_free: Ranking | None
    arm_health: list[Health]
    breakdowns: dict[str, list[Breakdown]]
    chains: ChainCounts


class BatchNoise(Result):
    """How often greedy's tokens changed in another batch, and how often that alone turned a wrong chain right."""

    changed: Estimate
    recovered: Estimate


class CheckerFault(Result):
    error: str
    chains: int


class CheckerSummary(Result):
    name: str
    errors: list[CheckerFault]  # the commonest few


class Provenance(Result):
    """Of imported chains."""

    files: list[str]
    options: dict[str, Any]
    layout: str | None
    k: int
    unknown_settings: list[str]
    disagreements: int
    matched: bool
    rows: dict[str, int] | None = None  # by what became of them
    stop_strings: list[str] | None = None  # the source's


class Disputed(Result):
    """The imported chains that graft and the source grade differently."""

    chains: int  # all that were imported and have a grade
    only_source: int  # right for the source, and wrong for graft
    only_graft: int

    @property
    def most(self) -> bool:
        return 2 * (self.only_source + self.only_graft) > self.chains


class _Subject(Result):
    model: str | None
    data: str


class Summary(Analyses, _Subject):
    mechanism: MechanismSummary | None
    fragility: FragilitySummary | None
    unavailable: list[str]
    batch_invariant: bool | None
    batch_noise: BatchNoise | None
    checker: CheckerSummary | None
    audit: int | None
    skipped: int
    left_out: dict[str, int]  # source rows, by reason
    imported: Provenance | None
    warnings: list[str]
    interventions: Interventions | None = None
    agreement: Agreement | None = None
    paper: PaperCell | None = None
    pile: Pile | None = None
    rates: RateFit | None = None
    rarity: Rarity | None = None
    rivals: list[Rival] | None = None
    rationed: int | None = None  # while a budget has left the stratum unfinished: how many problems feed the rates
    conversation: Conversation | None = None
    live_arms: LiveArms | None = None
    stated_answers: Recount | None = None
    paper_count: Recount | None = None
    greedy: Estimate | None = None  # its accuracy, where an import has no samples to set beside it
    disputed: Disputed | None = None
    resume_flags: list[str] = field(default_factory=list)  # what `graft run` needs again, since no folder supplies it


def summarise(
    table: Table,
    design: Design,
    rated: Mask,
    groupings: Mapping[str, Sequence[str]],
    seed: int,
    matched: bool,
    asked: Sequence[Arm] | None = None,
) -> Analyses:
    """`groupings` gives each problem's label under, say, "subject". `asked` is as for `verdicts`."""
    head = headline(table, design, rated)
    stratum = table.rows(rated)
    verdict = verdicts(table, design, asked)
    recovery = Recovery(
        **vars(head.recovery),
        curves={kind: curve(stratum, ladder, table.gold) or None for kind, ladder in design.ladders.items()},
        order_range=order_range(stratum, design.ladders["grafts"], design.chains),
        layers=by_layer(stratum, design) or None,
        best=best(stratum, design, seed),
        component=design.study.component[0],
        place=design.places[0].name,
    )
    test = ResampleContrast(**vars(head.grafts_vs_resample), matched=matched) if head.grafts_vs_resample else None
    return Analyses(
        **vars(replace(head, recovery=recovery, grafts_vs_resample=test)),
        verdicts={name: int((verdict == name).sum()) for name in VERDICTS},
        recovered_by=recovered_by(table, design),
        pass_at_k=pass_at_k(table, design, seed),
        first_success=tries(table),
        greedy_vs_sample=greedy_gap(table, design, seed),
        fix_sets=fix_sets(stratum, design.ladders["grafts"], design.resamples),
        substitution=substitutions(table, design, rated, seed) or None,
        label_free=label_free(table, design, rated),
        arm_health=arm_health(table, table.failed(design.samples)),
        breakdowns={name: breakdown(table, design, rated, labels) for name, labels in groupings.items()},
        chains=chain_counts(table),
    )
