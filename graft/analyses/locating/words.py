"""Where a chain went wrong, in words."""

from collections.abc import Iterator
from textwrap import indent

from rich.console import Console

from graft.analyses.locating.numbers import Fall, Located, Turning
from graft.report.terminal import plain, table
from graft.report.words import cell, count, p_value, percent, rate


def print_located(found: Located) -> None:
    console, fall = Console(), found.fall

    def say(text: str, style: str = "") -> None:
        console.print(plain(text, style), soft_wrap=not console.is_terminal)

    answer = "gives no answer" if found.answer is None else f"answers {_line(found.answer)}"
    gold = f"; the gold is {_line(found.gold)}" if found.gold else ""
    say(f"Problem {found.problem}: {found.arm} {answer}{gold}.")
    rows = [["Before the text", "Step", "Samples right"]]
    for boundary in found.boundaries:
        mark = "> " if fall and fall.start <= boundary.step < fall.end else "  "
        rows.append([mark + _line(boundary.text), str(boundary.step), cell(found.rate_at(boundary))])
    console.print(table(rows))
    if fall:
        say(_fall(fall))
        say("\n" + indent(fall.text.strip(), "    ") + "\n", "bold")
        say(_chance(found, fall))
    else:
        say(_floor(found))
    if len(found.boundaries) < found.sentences:
        say(f"Its {found.sentences:,} sentences were taken in {len(found.boundaries):,} stretches; see --boundaries.")
    for sentence in _turning(found.turning) if found.turning else ():
        say(sentence)
    for warning in found.warnings:
        say(f"Note: {warning}", "yellow")


def _line(text: str, most: int = 44) -> str:
    words = " ".join(text.split())
    return words if len(words) <= most else words[: most - 1] + "…"


def _floor(found: Located) -> str:
    rates = [boundary.success for boundary in found.boundaries if boundary.success]
    return (
        f"None of {count(sum(r.n for r in rates), 'sample')} is right, not even from the start, so there is no fall "
        f"to locate. The rate at a boundary may still be up to {percent(max(r.high for r in rates))}; see --samples."
    )


def _fall(fall: Fall) -> str:
    after = f"{fall.after.hits} of {fall.after.n} after" if fall.after else "the chain ends wrong after"
    lead = "It went wrong" if fall.beyond_chance else "The largest fall is"
    before = f"{fall.before.hits} of {fall.before.n} samples are right before this"
    return f"{lead} at step {fall.start}: {before}, and {after}."


def _chance(found: Located, fall: Fall) -> str:
    among = f"the largest of {count(sum(bool(b.success) for b in found.boundaries), 'fall')} ({p_value(fall.p)})"
    if fall.beyond_chance:
        return f"That is more than chance gives as {among}."
    return f"Chance could give that as {among}, so this may not be the place. More --samples would tell."


def _turning(turning: Turning) -> Iterator[str]:
    graded = [turn for turn in turning.grafts if turn.correct is not None]
    right = [turn for turn in graded if turn.correct]
    tally = f"{len(right):,} of {count(len(graded), 'graft')}"
    if turning.ungrafted is None:
        yield f"Greedy from there could not be graded, so no block is said to turn it. {tally} are right."
    elif turning.ungrafted:
        yield f"Greedy from there is right with no graft, so no block is needed to turn it. {tally} keep it right."
    else:
        yield f"{tally} there turn the answer right{':' if right else '.'}"
        for name in dict.fromkeys(turn.graft for turn in graded):
            if blocks := [str(turn.layer) for turn in right if turn.graft == name]:
                yield f"    {name} at block{'s' * (len(blocks) > 1)} {', '.join(blocks)}"
    if samples := turning.samples:
        yield (
            f"{samples.hits} of {count(samples.n, 'fresh sample')} from there are right ({rate(samples)}), so as many "
            f"samples as grafts would give about {samples.rate * len(graded):,.0f}. That is the step's rate in the "
            "table, since the draw that chose the step is likely to be too high."
        )
    yield "The place was found with the gold, so none of this counts as recovery."
