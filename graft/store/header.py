"""The content of run.json, typed and frozen."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import StringConstraints, TypeAdapter

from graft.errors import GraftError
from graft.grading.rules import SOURCE_GRADER, Rules
from graft.grading.sandbox.checker import CheckerFacts
from graft.records import ENDPOINT, PER_PROBLEM
from graft.store.sources import Source
from graft.study import Study

FORMAT = 3
# The settings that a format lacks, with the values that its runs behaved by. Any other reads as today's default.
_BEFORE_3: dict[str, Any] = {"end_loops": False, "stop": []}
_LACKING = {1: _BEFORE_3, 2: _BEFORE_3}
LOGGED_SETTINGS = ("temperature", "top_p", "max_new_tokens")  # that an import may learn from its log
ShardName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]  # never a path, which could lead out of the run


@dataclass(frozen=True)
class ModelFacts:
    """What decoded the chains. Behind an endpoint, only the identity is known."""

    identity: str
    blocks: int | None = None
    end_tokens: tuple[int, ...] | None = None
    caching_blocks: int | None = None  # where later blocks read earlier ones' keys and values
    sample_server: bool | None = None  # True if a server draws the samples, and the engine all else

    @property
    def hosted(self) -> bool:
        return self.identity.startswith(ENDPOINT)

    @property
    def loaded(self) -> bool:
        """Whether it was passed from Python, with no checkpoint behind it."""
        return self.identity.startswith("memory:")

    def to_json(self) -> dict[str, Any]:
        facts = asdict(self) | {"end_tokens": self.end_tokens and list(self.end_tokens)}
        return {name: value for name, value in facts.items() if value is not None}


@dataclass(frozen=True)
class Environment:
    """A device and its libraries. With weights, it also says which kernels ran."""

    device: str
    versions: Mapping[str, str]
    kernels: str | None = None
    sampler: str | None = None
    batch_invariant: bool | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        versions = dict(stored)
        setup = {name: versions.pop(name, None) for name in ("kernels", "sampler", "batch_invariant")}
        return cls(versions.pop("device"), versions, **setup)

    def to_json(self) -> dict[str, Any]:
        setup = {"kernels": self.kernels, "sampler": self.sampler, "batch_invariant": self.batch_invariant}
        known = {name: value for name, value in setup.items() if value is not None}
        return {"device": self.device, **self.versions, **known}


@dataclass(frozen=True)
class Imported:
    """Where imported chains came from."""

    files: list[str]
    options: dict[str, Any]  # the flags that they were read with, to repeat the import
    layout: str | None
    k: int  # 0 for a log with no samples
    unknown_settings: list[str]  # in which new chains may differ from them
    disagreements: int
    rows: dict[str, int] | None = None  # by what became of them
    stop_strings: list[str] | None = None  # the source's


@dataclass(frozen=True)
class HistoryFiles:
    """What a history is made of. A shard that is not named here is no part of it."""

    grader: int  # the version that graded every step
    chains: tuple[ShardName, ...] = ()
    visits: tuple[ShardName, ...] = ()
    conflicted: tuple[str, ...] = ()  # the keys of the problems that are left out, since rows give them different golds


@dataclass(frozen=True)
class Header:
    study: Study  # only its stored settings are written
    unknown: frozenset[str] = frozenset()  # the settings that an import left open; `study` has their defaults
    model: ModelFacts | None = None  # None until graft decodes
    environments: tuple[Environment, ...] = ()  # each one that has decoded
    left_out: Mapping[str, int] = field(default_factory=dict)  # source rows, by reason
    imported: Imported | None = None
    vectors: Mapping[str, list[float]] = field(default_factory=dict)  # signatures of the user's own, by name@layer
    checker: CheckerFacts | None = None
    fingerprints: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # of the user's vectors, by name
    notes: tuple[str, ...] = ()  # what an import or a server gave reason to warn of
    rationed: int = 0  # while a budget has spent by outcome: how many stratum problems get every arm regardless
    sources: tuple[Source, ...] = ()  # each version of each file that the run was read from
    fitted: tuple[str, ...] = ()  # the keys of the problems that a graft's vector was fitted on, and of their siblings
    history: HistoryFiles | None = None  # after an import with `--steps`
    format: int = FORMAT  # an older one stays until a run has written the problems again

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Header":
        """Raises ValueError, TypeError or KeyError if `stored` is damaged."""
        parts = dict(stored)
        settings = _with_lacking(parts["format"], parts.pop("settings"))
        study, unknown = partly_known(settings)
        environments = [asdict(Environment.from_json(each)) for each in parts.get("environments", ())]
        parts |= {"study": study, "unknown": unknown, "model": parts.get("model") or None, "environments": environments}
        return _ADAPTER.validate_python(parts)

    def to_json(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "settings": self.settings_json(),
            "model": self.model.to_json() if self.model else {},
            "environments": [environment.to_json() for environment in self.environments],
            "left_out": self.left_out,
            "imported": self.imported and asdict(self.imported),
            "vectors": self.vectors,
            "checker": self.checker and asdict(self.checker),
            "fingerprints": self.fingerprints,
            "notes": list(self.notes),
            "rationed": self.rationed,
            "sources": [asdict(source) for source in self.sources],
            "fitted": list(self.fitted),
            **({"history": asdict(self.history)} if self.history else {}),
        }

    def settings_json(self) -> dict[str, Any]:
        """Every stored setting, for what treats them all alike. Those that an import left open are None."""
        return self.study.stored() | dict.fromkeys(self.unknown)

    @cached_property
    def rules(self) -> Rules:
        """Enough to read the grades."""
        return Rules(self.study.strict, self.checker.id if self.checker else None)

    @property
    def model_name(self) -> str | None:
        """None for an import that did not say."""
        return None if "model" in self.unknown else self.study.model

    @property
    def hosted(self) -> bool:
        return bool(self.model and self.model.hosted)

    @property
    def samples_are_served(self) -> bool:
        """Whether the run was made with `--sample-endpoint`."""
        return bool(self.model and self.model.sample_server)

    @property
    def only_imported(self) -> bool:
        """Whether this is an import on which `graft run` has not yet been called."""
        return bool(self.imported and not self.model)

    @property
    def has_source_grades(self) -> bool:
        """Whether the imported chains keep the log's own rewards as their grades."""
        return bool(self.imported and self.imported.options.get("grades") == "source")

    @property
    def own_checker(self) -> CheckerFacts | None:
        """The user's checker, if there is one. `checker` may only stand for a log's rewards."""
        return None if self.checker == SOURCE_GRADER else self.checker

    @property
    def own_vectors(self) -> frozenset[str]:
        """The names of the user's vectors that the run has used."""
        return frozenset({*self.fingerprints, *(name.partition("@")[0] for name in self.vectors)})

    @property
    def source_paths(self) -> list[Path]:
        """The files and folders that the run reads. They are stored as full paths, unlike a name on the hub."""
        names = [self.study.data, self.study.twins, None if self.hosted else self.model_name]
        names += self.imported.files if self.imported else []
        return [Path(name) for name in dict.fromkeys(names) if name and Path(name).is_absolute()]


_ADAPTER = TypeAdapter(Header)


def _with_lacking(format: int, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The stored settings, with those that their format lacks.

    Only an older run that steers has the per-problem control. Any other gets fixed nulls, if it ever comes to steer.
    """
    lacking = dict(_LACKING.get(format, {}))
    if format in _LACKING and any(str(graft).startswith("add:") for graft in dict(settings).get("grafts") or ()):
        lacking["nulls"] = PER_PROBLEM
    return lacking | dict(settings)


def partly_known(settings: Mapping[str, Any]) -> tuple[Study, frozenset[str]]:
    """The study that stored settings describe, and the names of those that are unknown."""
    known = {name: value for name, value in settings.items() if value is not None}
    for name in known.keys() & LOGGED_SETTINGS:
        try:
            Study(**{name: known[name]})
        except GraftError:  # such as a log's cap of -1
            del known[name]
    study = Study(**known)
    return study, frozenset(name for name in settings.keys() - known.keys() if getattr(study, name) is not None)
