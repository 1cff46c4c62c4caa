"""Reconciling what was asked for with what a run folder already holds."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graft.errors import GraftError, log
from graft.problems import BUILTIN, is_local, read_problems, sample
from graft.problems.reading import Reading
from graft.records import Arm, Problem, digest
from graft.store.folder import ENDPOINT, Folder, Header
from graft.study import Study

DEFAULT_CAP = 1024
# The built-in problems are short, and a first run should take minutes on a laptop.
BUILTIN_CAP, BUILTIN_LIMIT = 256, 12
# A change in one of these would make new chains unlike the stored ones.
FIXED = (
    "temperature",
    "top_p",
    "top_k",
    "presence_penalty",
    "thinking_budget",
    "seed",
    "prompt",
    "system",
    "template_args",
    "request_args",
    "dtype",
)
# These say how or where to run, or are folded into others.
# A folder can never supply them, so it cannot run code or name a host.
UNSTORED = {
    *("out", "batch_size", "device", "device_map", "kernels", "workers", "ray_address", "shard", "strength"),
    *("trust_remote_code", "vectors", "checker", "endpoint", "concurrency", "retries", "request_timeout"),
}
_SOURCE = ("data", "split", "config", "question_column", "gold_column", "id_column", "options_column")


def locate(study: Study) -> Folder:
    """`--out`, or a name that the same command will find again."""
    if study.out is not None:
        return Folder(Path(study.out).expanduser())
    name = f"{Path(study.model).absolute().name}-{Path(study.data).name.partition('.')[0]}"
    defaults = Study()
    unusual = {n: getattr(study, n) for n in (*FIXED, "revision", "split", "config")}
    if study.endpoint:
        name += "-hosted"
    if unusual := {n: value for n, value in unusual.items() if value != getattr(defaults, n)}:
        name += "-" + digest(unusual)[:6]
    return Folder(Path("runs") / re.sub(r"[^\w.-]+", "-", name))


def model_name(name: str) -> str:
    """A folder's full path, so that the run resumes from anywhere."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.is_dir() else name


def complete(study: Study, stored: Header | None) -> Study:
    """Fill in what was not given: from the run named by `--out`, or else from the defaults."""
    given = study.model_dump(exclude_unset=True)
    if stored and study.out is not None:
        known = {name: value for name, value in stored.settings.items() if value is not None and name not in UNSTORED}
        if not stored.model and not known["grafts"]:
            del known["grafts"], known["controls"]  # the import had samples only, so the usual arms are due
        if "model" not in known and "model" not in given:
            raise GraftError(f"{study.out} does not say which model wrote its chains. Pass --model.")
        given = {name: value for name, value in given.items() if (name, value) != ("dtype", "auto")}
        study = Study(**{**known, **given})
    if study.audit and study.scope == "all":
        raise GraftError("--audit runs fewer arms, and --scope all runs every one. Choose one of them.")
    if study.device_map and (study.workers or study.ray_address):
        raise GraftError("--device-map spreads one model over the cards, and Ray gives each its own. Choose one.")
    if study.endpoint:
        study = _hosted(study, given, stored)
    elif stored and stored.hosted:
        raise GraftError("This run's model is behind an endpoint, whose URL is not stored. Pass --endpoint again.")
    elif study.request_args:
        raise GraftError("--request-args go to an endpoint. Pass --endpoint, or leave them out.")
    builtin = study.data == BUILTIN
    cap = study.max_new_tokens or (BUILTIN_CAP if builtin else DEFAULT_CAP)
    if study.thinking_budget and study.thinking_budget >= cap:
        raise GraftError(
            f"A thinking budget of {study.thinking_budget} leaves no room to answer. Raise --max-new-tokens."
        )
    twins = None if study.twins == "none" else study.twins
    for name in ("twin_count", "twin_scope", "twin_samples", "twin_grafts", "rewrites"):
        if study.twins is None and name in given and given[name] != Study.model_fields[name].default:
            raise GraftError(f"--{name.replace('_', '-')} needs twins. Add --twins builtin.")
    return study.replace(
        grafts=[Arm.of_graft(name, 0, study.strength).graft for name in study.grafts],
        twins=twins if twins in (None, BUILTIN) else str(Path(str(twins)).expanduser().resolve()),
        model=study.model if study.endpoint else model_name(study.model),
        data=str(Path(study.data).expanduser().resolve()) if is_local(study.data) else study.data,
        max_new_tokens=cap,
        limit=study.limit or (BUILTIN_LIMIT if builtin else None),
    )


def _hosted(study: Study, given: Mapping[str, Any], stored: Header | None) -> Study:
    """Without the arms that need weights."""
    if "model" not in given and not (stored and stored.settings["model"]):
        raise GraftError("--endpoint needs --model, the name by which the server knows the model.")
    for name in ("workers", "ray_address", "device_map", "thinking_budget", "revision"):
        if getattr(study, name):
            raise GraftError(f"--{name.replace('_', '-')} needs the model's weights, so it cannot go with --endpoint.")
    if given.get("grafts") or "branch" in given.get("controls", ()):
        log.warning("Grafts and branching need the model's weights, so they are left out.")
    return study.replace(grafts=(), layer=None, controls=[name for name in study.controls if name != "branch"])


def select_problems(
    asked: Study, study: Study, folder: Folder, stored: Header | None
) -> tuple[list[Problem], dict[str, int]]:
    """The problems that the run will cover, and the rows left out.

    The source is read again only if it was named, or if more of it is needed.
    """
    held = [problem for problem in folder.read_problems() if problem.twin_of is None] if stored else []
    old = stored.settings if stored else {}
    changed = [name for name in _SOURCE if stored and getattr(study, name) != old[name]]
    if stored and stored.imported:
        if changed:
            raise _refusal(folder, changed[0], old[changed[0]], getattr(study, changed[0]))
        return held, stored.left_out  # the run holds the only copy, so a limit must not drop any
    if stored and asked.out is not None and not asked.model_fields_set.intersection(_SOURCE):
        if study.limit == old["limit"]:
            return held, stored.left_out
        if study.limit and (study.limit <= len(held) or old["limit"] is None):
            return sample(held, study.limit, study.seed), stored.left_out
    reading = read_source(study)
    keys = {problem.key for problem in reading.problems}
    if gone := sum(problem.key not in keys for problem in held):
        if changed:
            raise _refusal(folder, changed[0], old[changed[0]], getattr(study, changed[0]))
        log.warning("%d of the run's problems are no longer in %s; their chains are set aside.", gone, study.data)
    return sample(reading.problems, study.limit, study.seed), {why: n for why, n in reading.left_out.items() if n}


def read_source(study: Study) -> Reading:
    return read_problems(**study.model_dump(include={*_SOURCE, "seed"}), needs_gold=not study.checker)


def check_settings(folder: Folder, stored: Header, settings: Mapping[str, Any]) -> None:
    old = stored.settings
    if stored.model.get("identity") == ENDPOINT and not stored.imported:
        return
    # Until graft first decodes, an imported run's unknown settings may be set.
    for name in FIXED if stored.model else [name for name in (*FIXED, "model") if old[name] is not None]:
        if settings[name] != old[name] and (name, settings[name]) != ("dtype", "auto"):
            raise _refusal(folder, name, old[name], settings[name])
    if settings["max_new_tokens"] < (old["max_new_tokens"] or 0):
        raise _refusal(folder, "max_new_tokens", old["max_new_tokens"], settings["max_new_tokens"])


def check_header(folder: Folder, stored: Header, header: Header) -> None:
    _check_model(folder, stored, header.settings["model"], header.model["identity"])
    check_settings(folder, stored, header.settings)
    _check_vectors(folder, stored, header.vectors)


def _check_model(folder: Folder, stored: Header, name: str, identity: str) -> None:
    old = stored.model.get("identity", identity)
    if old == ENDPOINT:
        return
    if identity != old and ENDPOINT in old + identity:
        raise GraftError(f"{folder.path} was made with another model or endpoint. Give the same, or use another --out.")
    if identity != old:
        mend = "Restore that checkpoint" if ":" in old else f"Pass --revision {old} with that model"
        if old.startswith("memory:"):
            mend = "Pass that loaded model from Python"
        raise GraftError(
            f"The model differs: {folder.path} was made with {stored.settings['model']} ({old}), "
            f"and {name} is now {identity}. {mend}, or use another --out."
        )


def _check_vectors(folder: Folder, stored: Header, signatures: Mapping[str, list[float]]) -> None:
    for name, old in stored.vectors.items():
        if math.dist(old, signatures.get(name, old)) > 1e-3 * math.hypot(*old):
            raise GraftError(
                f"The vector {name} is not the one that {folder.path} was made with. Give the changed one a new "
                "name, and draw any randomness from its rng."
            )


def _refusal(folder: Folder, name: str, old: Any, new: Any) -> GraftError:
    flag = "--" + name.replace("_", "-")
    return GraftError(
        f"{folder.path} was made with {name} = {old!r}, and {new!r} would not match its chains. "
        f"Keep the stored {flag}, or use another --out."
    )
