"""The commands that resume and repeat a run, and its settings as a page may show them.

They hold file names and placeholders in capitals, but no path, host or key.
"""

import json
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from graft.edits import Edit
from graft.errors import GraftError
from graft.report.commands import SEQUENTIAL
from graft.report.privacy import name_of, without_paths
from graft.store.header import LOGGED_SETTINGS, Header, Imported
from graft.study import Role, Study
from graft.study.secrets import check_request_args
from graft.util.text import to_flag

_LOCATIONS = ("model", "data", "twins")
_NEED_TWINS = ("rewrites", "twin_count", "twin_scope", "twin_samples", "twin_grafts")
# How to say that a setting is off, where a preset would otherwise turn it on.
_OFF = {"top_k": 0, "balance": "none"}
_COMMIT = re.compile(r"[0-9a-f]{40}")
_OPAQUE = re.compile(r"[\w+/=.-]{16,}")


def resume_flags(header: Header) -> list[str]:
    """What a command that loads the run's model must be given again, since a folder never supplies code or a host.

    `--sequential` is among them, since a run without it draws every sample.
    """
    flags = [SEQUENTIAL] if header.study.sequential else []
    if not header.model_name or (header.model and header.model.loaded):
        flags += ["--model", "MODEL"]
    if header.hosted:
        flags += ["--endpoint", "URL"]
    if header.samples_are_served:
        flags += ["--sample-endpoint", "URL"]
    if any(Edit.parse(graft).base_vector in header.own_vectors for graft in header.study.grafts):
        flags += ["--vectors", "VECTORS_FILE"]
    return [*flags, *_checker_flags(header)]


def _checker_flags(header: Header) -> list[str]:
    if not header.checker:
        return []
    return ["--checker", header.own_checker.name if header.own_checker else "CHECKER_FILE"]


def shown_settings(header: Header) -> dict[str, Any]:
    """The stored settings, with names for paths, and without any secret that an older run stored."""
    stored = header.settings_json()
    shown = {name: _shown(name, value) for name, value in stored.items()}
    for name in _LOCATIONS:
        shown[name] = stored[name] and name_of(stored[name])
    requested = header.study.request_args
    shown["request_args"] = {
        key: "VALUE" if _may_be_secret(value) else _shown(key, value)
        for key, value in requested.items()
        if not _is_refused(key, value)
    }
    return shown


def _shown(name: str, value: Any) -> Any:
    """Text that holds a path becomes a placeholder: with its path cut, it would quietly make other chains."""
    if isinstance(value, dict):
        return {key: _shown(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shown(name, item) for item in value]
    return name.upper() if isinstance(value, str) and without_paths(value) != value else value


def _is_refused(key: str, value: Any) -> bool:
    try:
        check_request_args({key: value})
    except GraftError:
        return True
    return False


def _may_be_secret(value: Any) -> bool:
    """A key of an unknown shape is still a long run of characters with a digit among them."""
    if isinstance(value, dict | list):
        return any(map(_may_be_secret, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and any(re.search(r"\d", word) for word in _OPAQUE.findall(value))


def repeat_commands(header: Header, out: str) -> list[str]:
    """Shell commands that make the same chains in the new folder `out`, from beside the files that they name."""
    settings, commands = shown_settings(header), []
    if header.imported:
        flags = _flags(_import_settings(header.imported, settings))
        files = _file_names(header.imported.files)
        checker = [] if header.has_source_grades else _checker_flags(header)
        commands.append(["graft", "import", *files, "--out", out, *checker, *flags])
    if header.model:
        commands.append(["graft", "run", "--out", out, *_flags(_run_settings(header, settings)), *resume_flags(header)])
    return [shlex.join(command) for command in commands]


def _file_names(paths: Sequence[str]) -> list[str]:
    """Files that share a name each get a placeholder for their folder."""
    names = [PurePath(path).name for path in paths]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"FOLDER_{number}/{name}" for number, name in enumerate(names, 1)]


def _import_settings(imported: Imported, settings: Mapping[str, Any]) -> dict[str, Any]:
    sampling = [name for name in LOGGED_SETTINGS if name not in imported.unknown_settings]
    stated = {name: settings[name] for name in ("model", "preset", "strict", "fragile_above", *sampling)}
    data = imported.options.get("data")
    return {"k": imported.k or None, **stated, **imported.options, "data": data and name_of(data)}


def _run_settings(header: Header, settings: Mapping[str, Any]) -> dict[str, Any]:
    left_out = [
        *(Study.named(Role.SOURCE) if header.imported else ()),
        *(() if header.study.twins else _NEED_TWINS),
        "sequential",
        *(["model"] if "--model" in resume_flags(header) else ()),
    ]
    given = {name: value for name, value in settings.items() if name not in left_out}
    if header.model and _COMMIT.fullmatch(header.model.identity):
        given["revision"] = header.model.identity
    if header.study.preset:
        given |= {name: off for name, off in _OFF.items() if given[name] is None}
    return given


def _flags(settings: Mapping[str, Any]) -> list[str]:
    declared, flags = Study.declared(), []
    for name, value in settings.items():
        word = name.replace("_", "-")
        if value is None:
            continue
        if isinstance(value, bool):
            if value or Study.model_fields[name].default:
                flags.append(f"--{word}" if value else f"--no-{word}")
        elif isinstance(value, dict):
            flags += [f"--{word}={key}={json.dumps(item)}" for key, item in value.items()]
        elif isinstance(value, list) and name in declared and declared[name].repeated:
            flags += [f"--{word}={to_flag(item)}" for item in value or [""]]
        elif name == "prefill":
            flags.append(f"--{word}={to_flag(value)}")
        elif isinstance(value, list):
            flags.append(f"--{word}={','.join(map(str, value)) or 'none'}")
        else:
            flags.append(f"--{word}={value}")
    return flags
