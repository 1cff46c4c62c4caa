"""How runs differ in the way that they were made."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from graft.analyses.contents import Contents
from graft.analyses.repeating import shown_settings
from graft.report.words import listed, verb
from graft.study import Role, Study

_HASH_LETTERS = 12


def differences(first: Contents, second: Contents, shared: Sequence[str]) -> list[str]:
    """Names all that is known to differ between two runs, on the problems whose keys are `shared`."""
    problems = [(first.problems[first.rows[key]], second.problems[second.rows[key]]) for key in shared]
    ours, theirs = first.header.settings_json(), second.header.settings_json()
    unknown = _unrecorded(first) | _unrecorded(second)
    known = [name for name in Study.named(Role.FIXED, Role.COMPARED) if name not in unknown]
    differs = {
        "model": "model" not in unknown and first.header.model_name != second.header.model_name,
        "revision": _is_another_revision(first, second),
        **{name: ours[name] != theirs[name] for name in known},
        "checker": first.header.rules.checker_id != second.header.rules.checker_id,
        "problems' own prompts": any(one.key != other.key for one, other in problems),
        "golds": any(one.gold != other.gold for one, other in problems),
    }
    return [name for name, holds in differs.items() if holds]


def has_same_decoder(first: Contents, second: Contents) -> bool:
    """Whether graft itself decoded both runs, from the same weights on the same device and libraries."""
    one, other = first.header, second.header
    if one.imported or other.imported or one.hosted or one.samples_are_served:
        return False
    return one.model is not None and one.model == other.model and one.environments == other.environments


def setting_warnings(names: Mapping[Contents, str]) -> Iterator[str]:
    yield from _revision_warnings(names)
    if len({run.header.rules.checker_id for run in names}) > 1:
        yield "The runs are not all graded by the same checker."
    settings = {run: run.header.settings_json() for run in names}
    shown = {run: shown_settings(run.header) for run in names}
    for setting in Study.named(Role.FIXED, Role.COMPARED):
        alike: dict[str, list[Contents]] = {}
        for run in (run for run in names if setting not in _unrecorded(run)):
            alike.setdefault(_in_words(settings[run][setting]), []).append(run)
        if len(alike) > 1:
            where = [
                f"{_in_words(shown[runs[0]][setting])} in {listed([names[run] for run in runs])}"
                for runs in alike.values()
            ]
            yield f"{setting} differs between the runs: it is {'; '.join(where)}."
    silent = [name for run, name in names.items() if run.header.unknown]
    if silent and len(names) > 1:
        yield (
            f"The {verb(len(silent), 'log', 'logs')} of {listed(silent)} did not record every setting, "
            "so the runs may differ in more than is said here."
        )


def _unrecorded(run: Contents) -> frozenset[str]:
    """Names the settings that an import's log left open. Its chains had some cap, even if none is stored."""
    if run.header.only_imported and run.study.max_new_tokens is None:
        return run.header.unknown | {"max_new_tokens"}
    return run.header.unknown


def _is_another_revision(first: Contents, second: Contents) -> bool:
    """Whether one model's name stands for two sets of weights. What was loaded counts before what was asked for."""
    one, other = first.header, second.header
    if not one.model_name or first.model_name != second.model_name:
        return False
    if one.model and other.model:
        return one.model.identity != other.model.identity
    return one.study.revision != other.study.revision


def _revision_warnings(names: Mapping[Contents, str]) -> Iterator[str]:
    unlike = [pair for pair in combinations(names, 2) if _is_another_revision(*pair)]
    for model in dict.fromkeys(first.model_name for first, _ in unlike):
        where = [f"{_revision(run)} in {name}" for run, name in names.items() if run.model_name == model]
        yield f"The revision of {model} differs between the runs: it is {'; '.join(where)}."


def _revision(run: Contents) -> str:
    asked = run.study.revision
    if not run.header.model:
        return asked or "not known"
    fingerprint = run.header.model.identity.rpartition(":")[2][:_HASH_LETTERS]
    if run.header.hosted:
        return f"whatever the endpoint {fingerprint} served"
    return f"{asked} ({fingerprint})" if asked and not asked.startswith(fingerprint) else fingerprint


def _in_words(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "not set", True: "on", False: "off"}[value]
    if isinstance(value, dict):
        return listed([f"{key} set to {_in_words(item)}" for key, item in sorted(value.items())]) or "empty"
    if isinstance(value, list):
        return listed([item if isinstance(item, str) else _in_words(item) for item in value]) or "empty"
    return f"“{value.replace(chr(10), ' ↵ ')}”" if isinstance(value, str) else str(value)
