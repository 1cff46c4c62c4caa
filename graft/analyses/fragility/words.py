"""What twins show. A run without them has none of these sections."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary, lacking
from graft.analyses.fragility import rewording
from graft.analyses.fragility.invariance import ALL
from graft.analyses.fragility.numbers import FragilityResults
from graft.analyses.fragility.rewording import ENDPOINTS, MEASURES
from graft.analyses.fragility.robustness import NON_ROBUST, Classifier
from graft.analyses.recovery.numbers import RecoveryResults
from graft.report import words
from graft.report.commands import resume_command
from graft.report.section import Section
from graft.report.words import count, percent, points
from graft.stats.proportions import ALPHA


def omissions(summary: Summary) -> Iterator[str]:
    found = summary.of(FragilityResults).fragility
    if not found:
        return
    if found.missing:
        yield f"Left out of CCD: {count(found.missing, 'twin')} lacking a chain or a grade."
    if names := [row.rewrite for row in found.rewrites if row.unverified]:
        yield f"Nothing has checked that these twins keep the answer: {', '.join(names)}."
    if found.label != "greedy":
        yield "Twins are labelled by one sample, so CCD includes sampling noise. Read its excess over fresh samples."
    if found.robustness and found.robustness.accuracy < NON_ROBUST / 2:
        yield "The originals are so rarely solved that accuracy has no room to drop. They only look robust."
    if found.withheld and found.withheld != "solvable_only":  # which puts no shown number in doubt
        yield rewording.WITHHELD[found.withheld]


def ccd_sections(summary: Summary) -> Iterator[Section]:
    from graft.analyses.fragility import figures

    if not (found := summary.of(FragilityResults).fragility):
        return
    title = "Which problems are fragile?"
    rows = [["Rewrite", "Twins", "Coverage", "CCD", "Misses beyond a re-roll (points)", "Fragile"]] + [
        [
            rewording.rewrite_name(r),
            f"{r.twins:,}",
            percent(r.coverage),
            words.cell(r.ccd),
            rewording.gap(r.beyond_reroll),
            words.cell(r.fragile),
        ]
        for r in found.rewrites
    ]
    notes = [
        f"Fragile means a CCD above {found.fragile_above:g}, so more twins find more. The distractor and the neutral "
        "twin are outside CCD. A problem that the model solves half the time fails half its twins by luck alone, and "
        "a re-roll measures that. Greedy usually beats a sample, so the difference errs toward no effect."
    ]
    if excess := found.excess:
        notes.append(
            f"Sampled, the twins fail {percent(excess.twins)} of the time and their originals afresh "
            f"{percent(excess.original)}: an excess of {points(excess.difference)}."
        )
    drawing = partial(figures.ccd, found, found.ccd.rate) if found.ccd else None
    yield Section("ccd", title, " ".join(rewording.twin_finding(found)), drawing, notes, rows)

    if known := {name: value for name, value in found.rankers.items() if value}:
        best = max(known, key=lambda name: known[name].value)
        reading = (
            f"The hardness measure that ranks CCD best is {MEASURES[best].lower()}, at {words.signed(known[best])}."
        )
        ceiling = found.ceiling
        notes = []
        if ceiling is not None and ceiling < known[best].value:
            notes.append("Halves of a problem's twins agree too little for any ranking of CCD to be trusted.")
        elif ceiling is not None:
            notes.append(f"No ranker can beat about {ceiling:.2f} on this many twins.")
        if crd := found.crd:
            notes.append(f"Complexity explains {percent(max(crd.explained, 0))} of CCD's variance; the rest is CRD.")
        rows = [["Measure", "Spearman"], *([MEASURES[name], words.signed(value)] for name, value in known.items())]
        drawing = partial(figures.rankers, known, ceiling, found.ccd.n if found.ccd else None)
        yield Section("rankers", "Is fragility just hardness?", reading, drawing, notes, rows)


def rewording_section(summary: Summary) -> Iterator[Section]:
    results = summary.of(FragilityResults)
    if not results.fragility:
        return
    title, found = "Do twins get right what grafts do?", results.fragility.rewording
    if not found:
        if not summary.of(RecoveryResults).recovery.grafts:
            return
        needs = "This needs stratum problems that greedy misses, with both grafts and twins."
        yield Section.missing("rewording", title, rewording.WITHHELD.get(results.fragility.withheld or "", needs))
        return
    grafts, twins = found.both + found.only_grafts, found.both + found.only_twins
    reading = (
        f"Of {count(found.n, 'stratum problem')} that greedy misses, {count(found.tries, 'graft')} can get "
        f"{grafts:,} right, and as many twins {twins:,} ({words.p_value(found.p)}). They share {found.both:,}, against "
        f"{found.both_if_independent:.1f} if they were independent ({words.p_value(found.p_overlap)})."
    )
    rows = [
        ["", "A twin is right", "No twin is"],
        ["A graft is right", f"{found.both:,}", f"{found.only_grafts:,}"],
        ["No graft is", f"{found.only_twins:,}", f"{found.neither:,}"],
    ]
    yield Section("rewording", title, reading, rows=rows)


def robustness_sections(summary: Summary) -> Iterator[Section]:
    from graft.analyses.fragility import figures

    results = summary.of(FragilityResults)
    if not results.fragility:
        return
    title, found = "Accuracy against robustness", results.fragility.robustness
    if not found:
        command = resume_command("RUN", summary.resume_flags, "--twin-samples", "10", "--twin-scope", "all")
        needs = f"This needs samples of each twin. For twins that graft solves itself: {command}"
        why = results.fragility.withheld
        if why in ("unfinished", "uneven"):
            needs = rewording.WITHHELD[why]
        elif summary.is_history:
            needs = lacking(summary)
        yield Section.missing("robustness", title, needs)
        return
    null = found.no_effect
    reading = (
        f"{words.cell(found.non_robust)} of {count(found.n, 'problem')} came out non-robust; with no rewrite effect, "
    )
    reading += f"{percent(null.non_robust)} would be ({words.p_value(null.p)})"
    reading += "." if null.p < ALPHA else ", so noise is enough to explain it."
    notes = [
        f"Each wording has {found.samples} samples, and larger dots hold more problems. "
        f"Robust: {words.cell(found.robust)}."
    ]
    rows = []
    if fit := found.classifier:
        columns = (["Accuracy", "Accuracy and its distance from 0.5"], _scores(fit), _scores(null.classifier))
        rows = [["Label told from", "Observed", "With no effect"], *map(list, zip(*columns, strict=True))]
    else:
        notes.append("The logistic regression needs five problems of each label.")
    yield Section("robustness", title, reading, partial(figures.drop, found), notes, rows)

    sides = found.direction
    reading = f"Against their originals, variants are {percent(sides.harder.value)} harder, "
    reading += f"{percent(sides.easier.value)} easier, {percent(sides.tied.value)} tied."
    rank = sides.original_rank
    notes = [
        f"An original outranks {percent(rank.value)} ({words.interval(rank)}) of its variants; 50% is no direction."
    ]
    yield Section("ranked", "Variants by accuracy", reading, partial(figures.ranked, found.ranked), notes)

    one = found.one_of_each
    reading = f"The originals' mean accuracy is {percent(found.accuracy)}. With one twin of each rewrite, "
    reading += f"{words.cell(one.non_robust)} are non-robust, "
    reading += f"and {percent(one.no_effect)} would be by luck ({words.p_value(one.p)})."
    yield Section("distributions", "How accuracy is spread", reading, partial(figures.accuracies, found.distributions))

    named = {
        "Variants": found.clustering,
        "With the original": found.with_original,
        "One of each rewrite": one.clustering,
    }
    if tests := {name: test for name, test in named.items() if test}:
        first = next(iter(tests.values()))
        reading = f"A problem's wordings {'rank' if first.p < ALPHA else 'are not shown to rank'} closer together than "
        reading += f"shuffled ones ({words.p_value(first.p)}). Problems that merely differ in difficulty cluster too."
        rows = [["Ranked", "Problems", "Variance", "Permuted", "Test"]] + [
            [name, f"{t.n:,}", words.number(t.variance), words.number(t.permuted), words.p_value(t.p)]
            for name, t in tests.items()
        ]
        yield Section(
            "clustering",
            "Do wordings cluster by problem?",
            reading,
            partial(figures.permutations, tests),
            rows=rows,
        )


def _scores(fit: Classifier | None) -> list[str]:
    pairs = [(fit.accuracy_only, fit.auc_accuracy_only), (fit.with_distance, fit.auc_with_distance)] if fit else []
    return [f"{percent(right)} right, AUC {auc:.2f}" for right, auc in pairs] or ["–", "–"]


def invariance_sections(summary: Summary) -> Iterator[Section]:
    from graft.analyses.fragility import figures

    if not (found := summary.of(FragilityResults).fragility):
        return
    changes = found.invariance
    if found.withheld and not any(change.difference for change in changes):
        yield Section.missing("invariance", "Metric invariance", rewording.WITHHELD[found.withheld])
        return
    moved = [
        f"{c.rewrite} on {ENDPOINTS[c.endpoint].lower()}"
        for c in changes
        if c.rewrite != ALL and rewording.moved(c, corrected=True)
    ]
    reading = "No single rewrite is shown to move a metric."
    if moved:
        reading = f"After Holm's correction, these stand out: {'; '.join(moved)}."
    if found.withheld:
        reading = rewording.WITHHELD[found.withheld]
    notes = [rewording.MARKS]
    if any(c.mark == "M" for c in changes):
        notes.append("--twin-grafts adds the samples and grafts that the missing rows need.")
    rows = [["Rewrite", "Endpoint", "Pairs", "Dropped", "Change (points or tokens)"]] + [
        [c.rewrite, ENDPOINTS[c.endpoint], f"{c.pairs:,}", f"{c.dropped:,}", rewording.change(c)] for c in changes
    ]
    yield Section("invariance", "Metric invariance", reading, partial(figures.invariance, {"": changes}), notes, rows)

    sources, rewrites = found.sources, list(found.sources[0].pairs)
    lines = {name: [row.pairs[name] for row in sources] for name in rewrites}
    spokes = [row.category for row in sources]
    rows = [["Category", *rewrites], *([row.category, *map(words.number, row.pairs.values())] for row in sources)]
    most = max(sources, key=lambda row: sum(row.pairs.values()))
    pairs = count(sum(map(sum, lines.values())), "complete pair")
    reading = f"Of {pairs}, {most.category} gives the most: {sum(most.pairs.values()):,}."
    if len(spokes) < 3:  # too few for a radar, so the rewrites become its spokes
        reading = f"The run has {pairs}, shown by rewrite."
        spokes, lines = rewrites, {row.category: list(row.pairs.values()) for row in sources}
    drawing = partial(figures.radar, spokes, lines, spokes is not rewrites)
    yield Section("sources", "Where the pairs come from", reading, drawing, rows=rows)


def brief(summary: Summary) -> Iterator[str]:
    if found := summary.of(FragilityResults).fragility:
        yield from rewording.lead(found)


def findings(summary: Summary) -> Iterator[str]:
    if found := summary.of(FragilityResults).fragility:
        yield from rewording.twin_finding(found)
