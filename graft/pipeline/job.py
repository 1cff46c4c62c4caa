"""A study with every default resolved, and its folder."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from graft.errors import GraftError
from graft.grading.rules import Rules
from graft.plan import Plan
from graft.records import Problem
from graft.runs.work import work_of
from graft.store.folder import Folder, Header
from graft.store.ledger import Ledger
from graft.study import Role, Study
from graft.study.resuming import check_header, check_same_study

if TYPE_CHECKING:
    from graft.engine.base import Setup
    from graft.engine.model import Checkpoint

# Settings that a resume does not repeat. The strength is in the grafts' stored names, and a budget is for one call.
_ONCE = ("out", "strength", "budget", "hours")


@dataclass(frozen=True)
class Job:
    study: Study
    folder: Folder
    header: Header
    problems: list[Problem]
    twins: list[Problem]
    rules: Rules
    weights: "Checkpoint | None"  # None behind an endpoint
    device: str  # its type, such as "cuda"
    environment: dict[str, str]  # the device and library versions
    based_on: dict[str, Any] | None  # the settings that the folder held when this job was prepared
    began: float = field(default_factory=time.monotonic)

    @property
    def checkpoint(self) -> "Checkpoint":
        if not self.weights:
            raise GraftError("This needs the model's weights, which an endpoint does not give.")
        return self.weights

    @cached_property
    def work(self) -> list[Problem]:
        """This process's problems."""
        return work_of(self.header.settings, self.problems, self.twins, self.study.shard)

    @property
    def whole(self) -> list[Problem]:
        """Every shard's."""
        return work_of(self.header.settings, self.problems, self.twins) if self.study.shard else self.work

    @property
    def plan(self) -> Plan:
        return self.header.plan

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
        is_loaded = str(self.header.model.get("identity")).startswith("memory:")
        if is_loaded or (self.header.fingerprints and not self.study.vectors):
            return "make the same call from Python."
        if not self.folder.exists or not self.folder.read_header().model:
            return "run the same command again."  # its settings are not stored yet
        if urlsplit(self.study.endpoint or "").path.rstrip("/") not in ("", "/v1"):
            return "run the same command again."  # such a URL may hold a secret, and logs get passed on
        return command

    def _differs_from_stored(self, name: str) -> bool:
        return self.based_on is not None and self.based_on[name] != getattr(self.study, name)

    def record(self, setup: "Setup | None", notes: Sequence[str]) -> None:
        """Keep what is about to make chains, and what there is to warn of."""
        used, header = [self.environment | vars(setup)] if setup else [], self.header
        if any(env not in header.environments for env in used) or not set(notes) <= set(header.notes):
            with self.folder.locked():
                stored = self.folder.read_header()
                stored.environments += [env for env in used if env not in stored.environments]
                stored.notes = list(dict.fromkeys([*stored.notes, *notes]))
                self.folder.write_header(stored)
            header.environments, header.notes = stored.environments, stored.notes

    def ration(self, whole: int) -> None:
        """Keep how many stratum problems get every arm whatever their outcomes; 0 once all that are due have."""
        if whole != self.header.rationed:
            with self.folder.locked():
                self.folder.write_header(replace(self.folder.read_header(), rationed=whole))
            self.header.rationed = whole

    def commit(self) -> None:
        """Write the header and problems, unless that would change what another writer is doing."""
        folder, problems = self.folder, [*self.problems, *self.twins]
        with folder.locked():
            folder.check_usable()
            if folder.exists:
                stored = folder.read_header()
                check_header(folder.path, stored, self.header)
                if folder.writers() > 1 or stored.settings != self.based_on:
                    check_same_study(folder.path, stored, self.header, folder.read_problems() == problems)
                new = [env for env in self.header.environments if env not in stored.environments]
                self.header.environments = stored.environments + new
                self.header.notes, self.header.rationed = stored.notes, stored.rationed
                self.header.sources = stored.sources
                self.header.vectors |= stored.vectors
                for name, old in stored.fingerprints.items():
                    self.header.fingerprints[name] = self.header.fingerprints.get(name, {}) | old
            folder.write_problems(problems)
            folder.write_header(self.header)
