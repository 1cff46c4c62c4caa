"""Filling in what a study leaves open: from a stored run, or else from the defaults."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graft.arms.registry import controls
from graft.edits import PAPER_GRAFTS, Edit
from graft.errors import GraftError, log, suggest
from graft.problems import BUILTIN, is_local
from graft.records import PER_PROBLEM, digest
from graft.store.header import Header
from graft.study import Role, Study
from graft.study.presets import DERIVED, PAPER_PROBLEMS, PAPER_SAMPLING
from graft.study.secrets import check_request_args
from graft.study.study import model_name

BUILTIN_LIMIT = 12  # a first run should take minutes on a laptop
# Where these are not given, a run keeps its own, also if the same command finds its folder by name.
_ENDING = ("max_new_tokens", "end_loops", "stop")


def locate(study: Study) -> Path:
    """`--out`, or a name that the same command will find again."""
    if study.out is not None:
        return Path(study.out).expanduser()
    name = f"{Path(study.model).absolute().name}-{Path(study.data).name.partition('.')[0]}"
    defaults = Study()
    unusual = {n: getattr(study, n) for n in (*Study.named(Role.FIXED), "revision", "split", "config")}
    if study.endpoint:
        name += "-hosted"
    if study.sample_endpoint:
        name += "-served"
    if study.preset:
        name += f"-{study.preset}"
    overriding = study.model_fields_set.intersection(DERIVED if study.preset else ())
    if unusual := {n: value for n, value in unusual.items() if value != getattr(defaults, n) or n in overriding}:
        name += "-" + digest(unusual)[:6]
    return Path("runs") / re.sub(r"[^\w.-]+", "-", name)


def complete(study: Study, stored: Header | None) -> Study:
    """Fill in what was not given: from the run named by `--out`, or else from the defaults.

    A new run's cap is left open, since it depends on the model.
    """
    check_request_args(study.request_args)
    given = study.model_dump(exclude_unset=True)
    known = _known(stored, given, study.out) if stored else {}
    if stored and study.out is not None and study.dtype == "auto":
        given.pop("dtype", None)
    known.pop("rewrites", None)
    if stored and stored.study.twins == BUILTIN == {**known, **given}.get("twins"):
        known["rewrites"] = stored.study.rewrites  # the default list may have grown since
    if {**known, **given}.get("preset"):
        known = _with_preset(known, stored, study.out is not None)
    study = Study(**{**known, **given})
    if unknown := [name for name in study.controls if name not in controls()]:
        raise GraftError(f"Bad controls {unknown[0]!r}. {suggest(unknown[0], controls())}")
    if study.audit and study.scope == "all":
        raise GraftError("--audit runs fewer arms, and --scope all runs every one. Choose one of them.")
    if study.device_map and (study.workers or study.ray_address):
        raise GraftError("--device-map spreads one model over the cards, and Ray gives each its own. Choose one.")
    if study.sample_endpoint:
        _check_served(study)
    if study.endpoint:
        study = _hosted(study, given, stored)
    elif stored and stored.hosted:
        raise GraftError("This run's model is behind an endpoint, whose URL is not stored. Pass --endpoint again.")
    elif study.request_args and not (study.sample_endpoint or (stored and stored.samples_are_served)):
        raise GraftError("--request-args go to an endpoint. Pass --endpoint, or leave them out.")
    twins = None if study.twins == "none" else study.twins
    for name in ("twin_count", "twin_scope", "twin_samples", "twin_grafts", "rewrites"):
        if study.twins is None and name in given and given[name] != Study.model_fields[name].default:
            raise GraftError(f"--{name.replace('_', '-')} needs twins. Add --twins builtin.")
    return study.replace(
        grafts=[Edit.parse(name, strength=study.strength).graft for name in study.grafts],
        twins=twins if twins in (None, BUILTIN) else str(Path(str(twins)).expanduser().resolve()),
        model=study.model if study.endpoint else model_name(study.model),
        data=str(Path(study.data).expanduser().resolve()) if is_local(study.data) else study.data,
        limit=study.limit or (BUILTIN_LIMIT if study.data == BUILTIN else None),
    )


def _known(stored: Header, given: Mapping[str, Any], out: str | None) -> dict[str, Any]:
    """The settings that a stored run supplies."""
    known = {name: value for name, value in stored.settings_json().items() if value is not None}
    if out is None:
        kept = (*_ENDING, "nulls") if stored.study.nulls == PER_PROBLEM else _ENDING
        return {name: value for name, value in known.items() if name in kept}
    if not stored.model and not stored.study.grafts:
        del known["grafts"], known["controls"]  # the import had samples only, so the usual arms are due
    if not stored.model_name and "model" not in given:
        raise GraftError(f"{out} does not say which model wrote its chains. Pass --model.")
    return known


def _with_preset(known: Mapping[str, Any], stored: Header | None, named: bool) -> dict[str, Any]:
    """The preset among the `known` settings. A run that was made under it keeps what it came to then."""
    preset = {"grafts": PAPER_GRAFTS, **PAPER_SAMPLING}
    if stored and stored.imported and not stored.model:
        return {**preset, **known}  # what the import stated holds, and its problems are already chosen
    preset |= {} if stored and stored.imported else PAPER_PROBLEMS
    if stored and stored.study.preset:
        return {**(known if named else preset), **{name: stored.settings_json()[name] for name in DERIVED}}
    return {**{name: value for name, value in known.items() if name not in DERIVED}, **preset}


def _check_served(study: Study) -> None:
    if study.endpoint:
        raise GraftError(
            "--endpoint takes every chain from a server, and --sample-endpoint only the samples, beside local weights. "
            "Choose one of them."
        )
    if study.thinking_budget:
        raise GraftError("A server cannot apply --thinking-budget to its samples. Leave out it or --sample-endpoint.")


def _hosted(study: Study, given: Mapping[str, Any], stored: Header | None) -> Study:
    """Without the arms that need weights."""
    if "model" not in given and not (stored and stored.model_name):
        raise GraftError("--endpoint needs --model, the name by which the server knows the model.")
    for name in ("workers", "ray_address", "device_map", "thinking_budget", "revision"):
        if getattr(study, name):
            raise GraftError(f"--{name.replace('_', '-')} needs the model's weights, so it cannot go with --endpoint.")
    weighted = {name for name, kind in controls().items() if kind.needs_weights}
    if given.get("grafts") or weighted.intersection(given.get("controls", ())):
        log.warning("Grafts and branching need the model's weights, so they are left out.")
    if study.preset and not study.model_fields_set.issuperset(("top_k", "repetition_penalty")):
        log.warning("The preset cannot read the top-k and repetition penalty behind an endpoint. Give them as flags.")
    return study.replace(grafts=(), layer=None, controls=[name for name in study.controls if name not in weighted])
