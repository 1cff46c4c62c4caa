"""A study with every default resolved, and its folder."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from graft.analyses.base import design_for
from graft.arms.design import Design
from graft.errors import GraftError
from graft.grading.rules import Rules
from graft.pipeline.resuming import check_header, check_same_study
from graft.pipeline.work import work_of
from graft.records import Problem
from graft.store.folder import Folder
from graft.store.header import Environment, Header
from graft.store.ledger import Ledger
from graft.study import Role, Study

if TYPE_CHECKING:
    from graft.models.checkpoints import Checkpoint

# Settings that a resume does not repeat. The strength is in the grafts' stored names, and a budget is for one call.
_ONCE = ("out", "strength", "budget", "hours")


@dataclass(frozen=True)
class Job:
    folder: Folder
    header: Header  # its study also has the settings that are not stored
    problems: list[Problem]
    twins: list[Problem]
    rules: Rules
    weights: "Checkpoint | None"  # None behind an endpoint
    device: str  # its type, such as "cuda"
    environment: Environment  # the device and library versions
    based_on: Header | None  # what the folder held when this job was prepared
    began: float = field(default_factory=time.monotonic)

    @property
    def study(self) -> Study:
        return self.header.study

    @cached_property
    def design(self) -> Design:
        return design_for(self.study, self.header.samples_are_served)

    @property
    def checkpoint(self) -> "Checkpoint":
        if not self.weights:
            raise GraftError("This needs the model's weights, which an endpoint does not give.")
        return self.weights

    @cached_property
    def work(self) -> list[Problem]:
        """This process's problems."""
        return work_of(self.study, self.problems, self.twins, self.study.shard)

    @property
    def whole(self) -> list[Problem]:
        """Every shard's."""
        return work_of(self.study, self.problems, self.twins) if self.study.shard else self.work

    def ledger(self) -> Ledger:
        return Ledger(self.folder.path, [*self.problems, *self.twins], self.rules, self.study.max_new_tokens)

    def command(self, *words: str) -> str:
        """A graft command on this run, with the settings that a folder cannot supply."""
        names = [name for name in Study.named(Role.UNSTORED) if name not in _ONCE]
        if words[0] != "run":  # probe, or locate, which has the same flags
            names = [name for name in names if Study.declared()[name].goes_with("probe")]
            # They do not store where the model is now.
            names += [name for name in ("model", "revision") if self._differs_from_stored(name)]
        flags = []
        for name in names:
            value, flag = getattr(self.study, name), "--" + name.replace("_", "-")
            if value == Study.model_fields[name].default:
                continue
            if isinstance(value, tuple):
                flags += [f"{flag}={item}" for item in value]
            else:
                flags += [flag] if value is True else [flag, str(value)]
        folder = str(self.folder.path)
        return shlex.join(["graft", *words, f"./{folder}" if folder.startswith("-") else folder, *flags])

    def resuming(self, command: str) -> str:
        """How to go on with this job: `command`, unless that would lack something which the job was given."""
        is_loaded = self.header.model and self.header.model.loaded
        if is_loaded or (self.header.fingerprints and not self.study.vectors):
            return "make the same call from Python."
        if not self.folder.exists or not self.folder.read_header().model:
            return "run the same command again."  # its settings are not stored yet
        if urlsplit(self.study.endpoint or self.study.sample_endpoint or "").path.rstrip("/") not in ("", "/v1"):
            return "run the same command again."  # such a URL may hold a secret, and logs get passed on
        return command

    def _differs_from_stored(self, name: str) -> bool:
        return self.based_on is not None and self.based_on.settings_json()[name] != getattr(self.study, name)

    def record(self, environment: Environment | None, notes: Sequence[str]) -> None:
        """Keep what is about to make chains, and what there is to warn of."""
        with self.folder.locked():
            stored = self.folder.read_header()
            environments = _joined(stored.environments, [environment] if environment else [])
            header = replace(stored, environments=environments, notes=tuple(dict.fromkeys([*stored.notes, *notes])))
            if header != stored:
                self.folder.write_header(header)

    def rationed(self, whole: int) -> "Job":
        """The job after storing how many stratum problems get every arm whatever their outcomes; 0 once all have."""
        if whole != self.header.rationed:
            with self.folder.locked():
                self.folder.write_header(replace(self.folder.read_header(), rationed=whole))
        return replace(self, header=replace(self.header, rationed=whole))

    def committed(self) -> "Job":
        """The job after writing its header and problems, unless that would change what another writer is doing."""
        folder, header = self.folder, self.header
        problems = [*self.problems, *self.twins]
        with folder.locked():
            folder.check_usable()
            if folder.exists:
                stored = folder.read_header()
                check_header(folder.path, stored, header)
                if folder.writers() > 1 or not self.based_on or stored.settings_json() != self.based_on.settings_json():
                    check_same_study(folder.path, stored, header, folder.read_problems() == problems)
                header = _merged(stored, header)
            folder.write_problems(problems)
            folder.write_header(header)
        return replace(self, header=header)


def _merged(stored: Header, header: Header) -> Header:
    """`header`, with what earlier calls have learnt of the run."""
    fingerprints = {name: {**header.fingerprints.get(name, {}), **old} for name, old in stored.fingerprints.items()}
    return replace(
        header,
        environments=_joined(stored.environments, header.environments),
        notes=stored.notes,
        rationed=stored.rationed,
        sources=stored.sources,
        vectors={**header.vectors, **stored.vectors},
        fingerprints={**header.fingerprints, **fingerprints},
    )


def _joined(known: Sequence[Environment], more: Sequence[Environment]) -> tuple[Environment, ...]:
    return *known, *(environment for environment in more if environment not in known)
