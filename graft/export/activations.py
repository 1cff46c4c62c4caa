"""`graft export --what activations`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from graft.analyses.contents import Contents
from graft.arms.base import Arm
from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.edits import Place, head_of, parse_blocks
from graft.errors import GraftError, log, suggest
from graft.pipeline.donors import Candidates
from graft.pipeline.job import Job
from graft.pipeline.open_job import reopened, take_loaded_model
from graft.pipeline.work import donor_texts
from graft.problems import seeded_order
from graft.store.guard import check_destination
from graft.study import Study
from graft.study.layers import resolve_layers
from graft.util.atomic import replacing
from graft.util.progress import counted

if TYPE_CHECKING:
    from torch import Tensor

    from graft.models.taps import Tap

_HEADER_BYTES = 248  # held back until the number of rows is known; the format allows padding with spaces


def export_activations(
    run: Contents,
    to: Path,
    arms: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    progress: bool = True,
    **settings: Any,
) -> None:
    """Writes one float32 tensor [rows, width], and beside it a table with a line for each row."""
    if to.suffix.lower() != ".safetensors":
        raise GraftError(f"Activations are written as safetensors. End {to.name} in .safetensors.")
    table = to.with_suffix(".rows.jsonl")
    check_destination(table, [run.path], settings)
    loaded = take_loaded_model(settings, tokenizer)
    where: dict[str, Any] = {name: settings.pop(name) for name in ("layer", "at", "component") if name in settings}
    asked = Study.for_command("export", where)
    if len({head_of(component) is None for component in asked.component}) > 1:
        raise GraftError("A head's output has a width of its own, so export heads apart from other components.")
    chosen = _chosen(run, arms)
    with reopened(run.path, Study.for_command("export", settings), loaded) as job:
        from graft.models.skeleton import check_taps
        from graft.models.taps import Tap

        spans = resolve_layers(asked.layer or job.design.spans, job.checkpoint.depth)
        layers = [block for span in spans for block in parse_blocks(str(span))]
        taps = [Tap(layer, component) for layer in dict.fromkeys(layers) for component in asked.component]
        check_taps(job.checkpoint, taps)
        rows = _rows(run, job, chosen, taps, list(map(Place.parse, asked.at)), progress)
        with (
            replacing(to) as tensor,
            replacing(table) as listing,
            tensor.open("wb") as file,
            listing.open("w") as lines,
        ):
            _write(rows, file, lines)
    log.info("Its rows are listed in %s", table)


def _chosen(run: Contents, arms: str | Sequence[str] | None) -> list[Arm]:
    present = [arm for arm, column in zip(run.table.arms, run.table.present.T, strict=True) if column.any()]
    names = (arms.split(",") if isinstance(arms, str) else arms) or [GREEDY.name]
    chosen = list(dict.fromkeys(parse_arm(name.strip()) for name in names))
    if any(arm.told for arm in chosen):
        raise GraftError(
            "A hint or a later turn has another prompt, so its states are not exported. Leave it out of --arms."
        )
    if missing := [arm.name for arm in chosen if arm not in present]:
        raise GraftError(f"{run.path} has no {missing[0]} chain. {suggest(missing[0], (a.name for a in present))}")
    return chosen


def _rows(
    run: Contents, job: Job, arms: Sequence[Arm], taps: Sequence["Tap"], places: Sequence[Place], progress: bool
) -> Iterator[tuple[dict[str, Any], "Tensor"]]:
    from graft.backends.donors import donor_text, posed, tokens_of
    from graft.backends.local import load_model, prompter_for
    from graft.models.taps import Tap
    from graft.probes.states import StateReader
    from graft.vectors.definitions import lookup
    from graft.vectors.surroundings import Donor, Surroundings

    study = job.study
    checkpoint = job.checkpoint
    ledger = run.ledger
    prompter = prompter_for(study, checkpoint)
    grafts = [arm.edit for arm in arms if arm.edit]
    for edit in grafts:
        lookup(edit.base_vector)
    reader = StateReader(load_model(study, checkpoint), grafts, checkpoint.tokenizer.bos_token_id, study.seed)
    candidates = Candidates(seeded_order(run.problems, study.seed), run.twins)
    donor_grafts = [edit for edit in grafts if edit.donor]
    donor_places = [edit.place for edit in donor_grafts]
    donor_taps = [Tap(layer, edit.component) for edit in donor_grafts for layer in edit.layers]
    absent = 0
    for problem in counted([*run.problems, *run.twins], "Reading states", progress):
        entries = ledger.current(problem.key)
        needed_donors = {arm.edit.donor for arm in arms if arm.edit and arm.edit.donor and arm.name in entries}
        donors = {}
        for name, donor in donor_texts(ledger, needed_donors, candidates, problem).items():
            if found := donor_text(donor, donor_places, prompter, checkpoint.context):
                donor_tokens, donor_prompt_length = found
                donor_states = reader.read(donor_tokens, donor_prompt_length, donor_taps)
                donor_reply = donor_tokens[donor_prompt_length:]
                located = [place.located(donor_reply, prompter.decode) for place in donor_places]
                donors[name] = Donor(donor_prompt_length, donor_states, located)
        surroundings = Surroundings(posed(problem, study.gold_column), donors)

        last_read = None
        for arm in arms:
            if arm.name not in entries:
                continue
            prompt = prompter.encode(problem, ledger.prompt_tokens(problem.key))
            reply = tokens_of(ledger.chain(entries[arm.name]), prompter)
            tokens = (*prompt, *reply[:-1])[: checkpoint.context]  # a chain's last token is never read
            located = [place.located(reply, prompter.decode) for place in places]
            grafted = arm.edit.located(reply, prompter.decode) if arm.edit else None
            positions = _positions(located, len(prompt), len(tokens))
            absent += len(places) - len({place for place, _ in positions})
            if not positions:
                continue
            last_position = max(position for _, position in positions)
            needed = tokens[: max(len(prompt), last_position + 1)]
            # Arms with the same tokens and edit, such as samples read at the prompt, share one forward pass.
            if (needed, grafted) != last_read:
                states = reader.read(needed, len(prompt), taps, grafted, surroundings)
                last_read = (needed, grafted)
            grade = ledger.grade(problem.key, entries[arm.name])
            for tap in taps:
                for place, position in positions:
                    row = {
                        "problem_id": problem.id,
                        "arm": arm.name,
                        "layer": tap.block,
                        "component": tap.component,
                        "at": place.name,
                        "position": position,
                        "token": tokens[position],
                        "correct": grade.correct if grade else None,
                    }
                    yield row, states[tap][position]
    if absent:
        log.warning("A prompt or chain lacked the place %d times, and has no row for it.", absent)


def _positions(places: Sequence[Place], prompt_length: int, length: int) -> list[tuple[Place, int]]:
    """Returns each position of each place that lies within a text of `length` tokens."""
    if length < prompt_length:  # the prompt itself does not fit the context
        return []
    return [
        (place, position)
        for place in places
        for position in place.positions(prompt_length)[:length]
        if position < length
    ]


def _write(rows: Iterator[tuple[dict[str, Any], "Tensor"]], file: IO[bytes], lines: IO[str]) -> None:
    """The safetensors library writes only whole tensors, and these may not fit in memory."""
    file.seek(8 + _HEADER_BYTES)
    count = 0
    width = 0
    for row, state in rows:
        lines.write(json.dumps({"row": count, **row}) + "\n")
        file.write(state.float().numpy().astype("<f4").tobytes())
        count += 1
        width = len(state)
    if not count:
        raise GraftError("No prompt or chain of these arms reaches that place. Give an earlier one with --at.")
    header = {"activations": {"dtype": "F32", "shape": [count, width], "data_offsets": [0, 4 * count * width]}}
    file.seek(0)
    file.write(_HEADER_BYTES.to_bytes(8, "little") + json.dumps(header).encode().ljust(_HEADER_BYTES))
