"""What a resume refuses."""

import math
from pathlib import Path
from typing import Any

from graft.arms.design import Design
from graft.arms.registry import kinds
from graft.edits import Edit, head_of
from graft.errors import GraftError
from graft.records import ENDPOINT
from graft.store.header import Header
from graft.study import Role, Study


def check_settings(folder: Path, stored: Header, study: Study) -> None:
    if stored.model and stored.model.identity == ENDPOINT and not stored.imported:
        return  # its server never answered, so nothing was made under its settings
    old, new = stored.settings_json(), study.stored()
    fixed = Study.named(Role.FIXED)
    if not stored.model:  # until graft first decodes, an import's unknown settings may be set
        fixed = [name for name in (*fixed, "model") if old[name] is not None]
    for name in fixed:
        only_with = Study.declared()[name].only_with
        if only_with and not old[only_with]:
            continue
        if new[name] != old[name] and (name, new[name]) != ("dtype", "auto"):
            raise refusal(folder, name, old[name], new[name])
    cap = stored.study.max_new_tokens
    if cap and study.max_new_tokens and study.max_new_tokens < cap:
        raise refusal(folder, "max_new_tokens", cap, study.max_new_tokens)
    for kind in kinds():
        if refused := kind.refused_change(stored.study, study):
            raise refusal(folder, refused, old[refused], new[refused])


def check_header(folder: Path, stored: Header, header: Header) -> None:
    if stored.model and header.model:
        _check_model(folder, stored, header.study.model, stored.model.identity, header.model.identity)
    check_sampler(folder, stored, header.samples_are_served)
    check_settings(folder, stored, header.study)
    _check_vectors(folder, stored, header)


def check_sampler(folder: Path, stored: Header, served: bool) -> None:
    """The engine and a server round differently, so one run never has samples from both."""
    if not stored.model or stored.hosted or served == stored.samples_are_served:
        return
    if served:
        raise GraftError(
            f"The samples of {folder} come from graft's engine, and a server's would be mixed with them. "
            "Leave out --sample-endpoint, or use another --out."
        )
    raise GraftError(
        f"The samples of {folder} come from a server, whose URL is not stored. Pass --sample-endpoint again."
    )


def check_same_study(folder: Path, stored: Header, header: Header, same_problems: bool) -> None:
    """For a run that has come to a folder which another is writing."""
    old = stored.settings_json()
    differing = [name for name, value in header.settings_json().items() if old[name] != value and name != "model"]
    if differing or not same_problems:
        cause = f"{differing[0]} = {old[differing[0]]!r}" if differing else "other problems"
        raise GraftError(
            f"Another graft is writing {folder / 'run.json'}, with {cause}. "
            "Give the same settings, wait for it to end, or use another --out."
        )


def _check_model(folder: Path, stored: Header, name: str, old: str, identity: str) -> None:
    if old == ENDPOINT:
        return
    if identity != old and ENDPOINT in old + identity:
        raise GraftError(f"{folder} was made with another model or endpoint. Give the same, or use another --out.")
    if identity != old:
        mend = "Restore that checkpoint" if ":" in old else f"Pass --revision {old} with that model"
        if old.startswith("memory:"):
            mend = "Pass that loaded model from Python"
        raise GraftError(
            f"The model differs: {folder} was made with {stored.study.model} ({old}), "
            f"and {name} is now {identity}. {mend}, or use another --out."
        )


def signature_key(edit: Edit) -> str:
    """The key in `Header.vectors` for an edit of one block. A head has another width, and so another signature."""
    part = "" if head_of(edit.component) is None else ".head"
    return f"{edit.base_vector}@{edit.layer}{part}"


def _check_vectors(folder: Path, stored: Header, header: Header) -> None:
    changed = [
        (name, part.rpartition(" (")[0])
        for name, parts in stored.fingerprints.items()
        for part, old in parts.items()
        if header.fingerprints.get(name, {}).get(part, old) != old
    ]
    edits = [arm.edit for arm in Design(header.study).graft_arms]
    used = {signature_key(edit.at(layer)) for edit in edits for layer in edit.layers}
    for name, old in reversed(list(stored.vectors.items())):
        new = header.vectors.get(name, [math.inf] * len(old))  # missing if it now fails on the made-up states
        if name in used and math.dist(old, new) > 1e-4 * math.hypot(*old) + 1e-9:
            changed.insert(0, (name, "its values"))
    if changed:
        raise GraftError(
            f"The vector {changed[0][0]} is not the one that {folder / 'run.json'} describes: there is a change in "
            f"{changed[0][1]}. Give the changed one a new name, and draw any randomness from its rng."
        )


def refusal(folder: Path, name: str, old: Any, new: Any) -> GraftError:
    flag = "--" + name.replace("_", "-")
    return GraftError(
        f"{folder} was made with {name} = {old!r}, and {new!r} would not match its chains. "
        f"Keep the stored {flag}, or use another --out."
    )
