"""What runs in each Ray actor: one model, and a batch that stays full from block to block."""

import secrets
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from graft.arms.needs import Task
from graft.backends import Round, Update
from graft.backends.local import LocalBackend, load_model
from graft.backends.sample_server import SampleServer
from graft.backends.split import SplitBackend
from graft.errors import GraftError
from graft.grading.rules import Rules
from graft.models.checkpoints import Checkpoint, open_checkpoint
from graft.records import Problem
from graft.study import Study
from graft.vectors.definitions import VectorFn, vector
from graft.version import __version__

_REPLY_SECONDS = 1.0


class WorkerReply(NamedTuple):
    life: str  # changes when Ray restarts the actor, which loses its problems
    update: Update
    holding: frozenset[str]  # problems still in hand
    hungry: bool
    needs_model: bool = False


class RayWorker:
    def __init__(
        self,
        study: Study,
        identity: str,
        end_tokens: frozenset[int],
        rules: Rules,
        vectors: Mapping[str, VectorFn],
        threads: int,
        version: str,
    ) -> None:
        self.study, self.identity, self.rules, self.version = study, identity, rules, version
        self.end_tokens = end_tokens
        self.life = secrets.token_hex(8)
        self.solver: LocalBackend | None = None
        self.copy: tempfile.TemporaryDirectory[str] | None = None
        torch.set_num_threads(threads)
        for name, fn in vectors.items():
            vector(name)(fn)

    def receive(self, name: str, chunk: bytes) -> None:
        """Take part of a model file from the driver."""
        self.copy = self.copy or tempfile.TemporaryDirectory(prefix="graft-model-")
        with Path(self.copy.name, name).open("ab") as file:
            file.write(chunk)

    def advance(self, tasks: Sequence[Task], round: Round, more: bool) -> WorkerReply:
        """Take `tasks`, and decode until there is something to store, or room for `more`."""
        if not (solver := self._loaded()):
            return WorkerReply(self.life, Update([]), frozenset(), hungry=False, needs_model=True)
        tokens, deadline = 0, time.monotonic() + _REPLY_SECONDS
        solver.begin(round, len(tasks))
        for task in tasks:
            solver.submit(task)
        update = solver.collect()
        while solver.busy and not update.records and time.monotonic() < deadline and not (more and solver.hungry):
            tokens += update.tokens
            update = solver.collect()
        return WorkerReply(self.life, update._replace(tokens=tokens + update.tokens), solver.holding, solver.hungry)

    def check_server(self, problems: Sequence[Problem]) -> bool:
        """Raises if the server of the samples has another model. False if this worker must first be sent its own."""
        solver = self._loaded()
        if isinstance(solver, SplitBackend):
            solver.check_server(problems)
        return solver is not None

    def _loaded(self) -> LocalBackend | None:
        if self.solver is None and (checkpoint := self._checkpoint()):
            model = load_model(self.study, checkpoint)
            if self.study.sample_endpoint:
                server = SampleServer(self.study, checkpoint)
                server.connect()
                self.solver = SplitBackend(self.study, checkpoint, model, self.rules, server)
            else:
                self.solver = LocalBackend(self.study, checkpoint, model, self.rules)
        return self.solver

    def _checkpoint(self) -> Checkpoint | None:
        """None if the driver's model folder is not on this node."""
        if self.version != __version__:
            raise GraftError(f"A worker has graft {__version__}, not {self.version}. Install the same one.")
        local = self.identity.startswith("files:")
        name = self.copy.name if self.copy else self.study.model
        if local and not any(Path(name, file).exists() for file in ("config.json", "adapter_config.json")):
            return None
        checkpoint = open_checkpoint(name, None if local else self.identity, self.study.trust_remote_code)
        if checkpoint.identity != self.identity and self.copy:
            raise GraftError(f"{self.study.model} changed while the run was starting. Run the command again.")
        return replace(checkpoint, stored_ends=self.end_tokens) if checkpoint.identity == self.identity else None
