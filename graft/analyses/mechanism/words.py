"""Layer sweeps, and what the probes show."""

from collections.abc import Iterator
from functools import partial

from graft.analyses.base import Summary, lacking
from graft.analyses.mechanism.numbers import MechanismResults
from graft.analyses.recovery.numbers import RecoveryResults
from graft.analyses.recovery.words import held_out
from graft.analyses.steering.numbers import is_steering_run
from graft.report import words
from graft.report.commands import probe_command
from graft.report.section import Section
from graft.report.words import count, percent

_CELLS = ("Neither (greedy)", "Its first token alone", "Its cache alone", "Both (the graft)")


def layers_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.mechanism import figures

    results = summary.of(RecoveryResults)
    layers = [row for row in results.recovery.layers or () if row.grafts]
    notes = [held_out(kind, best) for kind, best in results.recovery.best.items() if best and kind != "place"]
    if layers and not is_steering_run(summary):  # whose doses are by block already
        rows = [
            [str(row.layer), words.cell(row.grafts), words.p_value(row.p_holm), *map(words.bare, row.by_graft.values())]
            for row in layers
        ]
        header = ["Block", "Right", "Against samples (Holm)", *layers[0].by_graft]
        reading = notes.pop(0) if notes else "What each graft gets right by itself."
        notes += ["A list such as --layer 8,16,26 sweeps more blocks."] * (len(layers) == 1)
        drawing = partial(figures.sweep, layers, results.recovery)
        yield Section("layers", "By block and graft", reading, drawing, notes, [header, *rows])


def divergence_sections(summary: Summary) -> Iterator[Section]:
    from graft.analyses.mechanism import figures

    title, found = "Where the states diverge", summary.of(MechanismResults).mechanism
    probe = probe_command("RUN", summary.resume_flags)
    if not found:
        yield Section.missing("divergence", title, lacking(summary, probes=True))
        return
    arms = figures.first_layer(found)
    last = sorted(arms, key=lambda arm: arm.relative_l2.value[-1])
    ends = " to ".join(f"{arm.relative_l2.value[-1]:.2f} ({arm.arm})" for arm in (last[0], last[-1]))
    reading = f"At the last block, the grafted state's distance from the clean one is {ends} of the clean norm."
    notes = [
        f"At the last prompt token, on {count(found.problems, 'stratum problem')}; {probe} covers them all. "
        f"Bands are 95% intervals. Earlier blocks change by at most {found.largest_change_before_graft:g}."
    ]
    rows = [
        [
            arm.arm,
            f"{arm.n:,}",
            f"{arm.kl.value:.3g}",
            percent(arm.first_token_changed.rate),
            words.number(arm.median_departure),
            f"{arm.same_as_greedy:,}",
        ]
        for arm in found.arms
    ]
    header = ["Graft", "Problems", "First-token KL", "First token changed", "Median step of departure", "Never departs"]
    yield Section("divergence", title, reading, partial(figures.divergence, found), notes, [header, *rows])

    title = "Do right chains diverge differently?"
    if (good := found.recovered) and (bad := found.not_recovered):
        a, b = (side.relative_l2.value[-1] for side in (good, bad))
        reading = (
            f"At the last block, the mean distance from clean is {a:.2f} for {count(good.chains, 'right chain')}, "
        )
        reading += f"and {b:.2f} for {count(bad.chains, 'wrong one')}."
        notes = ["Only grafts that get something right count. They differ in size too, so a gap need not be a cause."]
        yield Section("outcomes", title, reading, partial(figures.outcomes, found.layer, good, bad), notes)
    else:
        yield Section.missing("outcomes", title, f"The probed chains all went one way. {probe} measures more of them.")

    later = [value for arm in arms for value in arm.by_step[-1][1:]]
    reading = "Only the first step was measured."
    if later:
        reading = (
            f"On greedy's own tokens, later steps differ at the last block by at most {max(later):.2g} of the norm."
        )
    yield Section("steps", "How long the change lasts", reading, partial(figures.steps, found))


def attention_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.mechanism import figures

    if (found := summary.of(MechanismResults).mechanism) and (blocks := found.attention):
        most, layer, head = max((value, row.layer, i) for row in blocks for i, value in enumerate(row.heads))
        change = sum(row.change for row in blocks) / len(blocks)
        reading = f"The whole map changes by {change:.1e} on average, but head {head} of block {layer} moves "
        reading += f"{percent(most)} of its attention in the rows that can change."
        notes = ["The first number is tiny by construction: one rerouted row moves a T × T mean by at most 2/T²."]
        if theirs := [row.prefill for row in blocks if row.prefill is not None]:
            reading += f" By the paper's measure it is {sum(theirs) / len(theirs):.1e}; the paper has about 1e-5."
            notes.append("The paper takes the prompt alone, and averages heads and rows before the absolute value.")
        yield Section("attention", "Attention", reading, partial(figures.attention, blocks, found.problems), notes)


def lens_section(summary: Summary) -> Iterator[Section]:
    from graft.analyses.mechanism import figures

    if found := summary.of(MechanismResults).mechanism:
        lens = found.lens
        last, outcome = lens.layers[-1], "gets right" if lens.recovered else "gets wrong"
        reading = f"Problem {lens.problem_id}, which {lens.arm} {outcome}: the likeliest first token is "
        reading += f"{last.clean[0].text!r} when clean and {last.grafted[0].text!r} when grafted "
        yield Section("lens", "The logit lens", f"{reading}(KL {last.kl:.2g}).", partial(figures.lens, lens))


def token_or_cache_section(summary: Summary) -> Iterator[Section]:
    results = summary.of(MechanismResults)
    if not results.mechanism:
        return
    title, found = "Token or cache?", results.mechanism.token_or_cache
    if not found:
        yield Section.missing("token_or_cache", title, lacking(summary, probes=True))
        return
    reading = "A graft acts through its first token, and through later blocks' keys and values at that position."
    if pooled := next((row for row in found if row.arm == "any"), None):
        reading += f" Of {count(pooled.both.n, 'problem')}, some graft at block {pooled.layer} gets "
        reading += f"{pooled.both.hits:,} right; their first tokens alone {pooled.token.hits:,}, their caches alone "
        reading += f"{pooled.cache.hits:,}, and greedy {pooled.neither.hits:,}."
    rows = [
        [
            f"any at {row.layer}" if row.arm == "any" else row.arm,
            f"{row.both.n:,}",
            *map(words.cell, (row.neither, row.token, row.cache, row.both)),
        ]
        for row in found
    ]
    yield Section("token_or_cache", title, reading, rows=[["Graft", "Problems", *_CELLS], *rows])
