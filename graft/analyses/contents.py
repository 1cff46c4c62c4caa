"""A run folder, with the summary that its analyses give."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

from graft.analyses.base import Provenance, RunFacts, Summary, analyses, design_for
from graft.analyses.data import RunData
from graft.analyses.health.words import first_token_only
from graft.analyses.mechanism.numbers import mechanism_of
from graft.analyses.noise.numbers import is_batch_invariant, noise_of
from graft.analyses.recovery.headline import headline
from graft.analyses.repeating import resume_flags
from graft.analyses.tries import recovered
from graft.analyses.verdicts import VERDICTS
from graft.arms.greedy import GREEDY
from graft.report.words import count
from graft.store.folder import Folder
from graft.store.ledger import Ledger


class Contents(RunData):
    def __init__(self, path: Path, ledger: Ledger | None = None) -> None:
        """`ledger` spares reading the records, if the caller has just done so."""
        header = Folder(path).read_header()
        super().__init__(path, header, design_for(header.study, header.samples_are_served), ledger)

    @cached_property
    def summary(self) -> Summary:
        summary = Summary(**vars(_facts(self)), results=[analysis.compute(self) for analysis in analyses()])
        warnings = [*_damage(self), *self.header.notes]
        for analysis in analyses():
            warnings += analysis.warnings(summary)
        for analysis in analyses():
            warnings += analysis.omissions(summary)
        model = self.header.model
        grafted = self.design.first_layers if self.study.grafts else []
        if model and (shallow := first_token_only(grafted, model.caching_blocks)):
            warnings.append(shallow)
        return replace(summary, warnings=warnings)

    @property
    def damaged(self) -> bool:
        """Whether any record, of any kind, was passed over."""
        mechanism = mechanism_of(self)
        if self.ledger.damaged or mechanism.probes.damaged or mechanism.crossed.damaged:
            return True
        return is_batch_invariant(self.header) is False and bool(noise_of(self).repeats.damaged)


def _facts(run: RunData) -> RunFacts:
    table = run.table
    imported = run.header.imported
    counts = headline(table, run.counted, run.rated)
    has_samples = table.present[:, table.columns(table.samples)].any()
    return RunFacts(
        model=run.header.model_name,
        data=run.study.data,
        problems=counts.problems,
        k=counts.k,
        solved=counts.solved,
        stratum=counts.stratum,
        undecided=counts.undecided,
        stratum_share=counts.stratum_share,
        verdicts={verdict: run.verdicts.count(verdict) for verdict in VERDICTS},
        unavailable=run.unavailable,
        audit=run.study.audit,
        skipped=sum(problem.key in run.ledger.skipped for problem in run.problems),
        imported=Provenance(**asdict(imported), matched=not run.unmatched) if imported else None,
        warnings=[],
        budget_audit=run.budget_audit,
        tenth=None if run.fully_sampled.all() else int(run.fully_sampled.sum()),
        greedy=recovered(table, [GREEDY]) if imported and not has_samples else None,
        resume_flags=resume_flags(run.header),
    )


def _damage(run: RunData) -> Iterator[str]:
    for shard, number in run.ledger.damaged.items():
        yield f"Left out {count(number, 'damaged record')} of {shard.parent.name}/{shard.name}."
    # Format 1 does not count its problems, so their chains are the only sign that some have gone.
    strays = len(run.ledger.strays) - run.header.left_out.get("conflicting_golds", 0)
    if run.header.format == 1 and strays > 0 and len(run.ledger.problems) != run.study.limit:
        yield (
            f"problems.jsonl lacks {count(strays, 'problem')} with chains. "
            "Unless they were set aside by a change of data, limit or twins, lines were cut from it."
        )
