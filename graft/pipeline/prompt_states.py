"""The last-token states of a run's prompts, from its folder or else from its model."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from graft.backends.local import load_model, prompter_for
from graft.errors import GraftError
from graft.models.tokens import Prompt
from graft.pipeline.job import Job
from graft.probes.last_token import LastTokenReader
from graft.records import Problem, digest
from graft.store.ledger import Ledger
from graft.store.states import States, StateStore
from graft.util.progress import counted


class PromptStates:
    """It loads the weights only once a state is asked for that the folder lacks."""

    def __init__(self, job: Job, progress: bool) -> None:
        self._job = job
        self._progress = progress
        self._prompter = prompter_for(job.study, job.checkpoint)
        self._longest = 0

    def prompts(self, problems: Sequence[Problem], ledger: Ledger | None = None) -> list[Prompt | None]:
        """Gives each problem's prompt, or None if it does not fit the context. Call this before reading any states."""
        context = self._job.checkpoint.context or np.inf
        prompts: list[Prompt | None] = []
        for problem in problems:
            prompt = self._prompter.encode(problem, ledger.prompt_tokens(problem.key) if ledger else None)
            prompts.append(prompt if 0 < len(prompt) <= context else None)
        self._longest = max([self._longest, *(len(prompt) for prompt in prompts if prompt)])
        return prompts

    def key(self, prompt: Prompt) -> str:
        """Identifies all that a prompt's states depend on."""
        return digest(self._job.checkpoint.identity, self._job.study.dtype, prompt)

    def complete(self, store: StateStore, prompts: Sequence[Prompt]) -> None:
        """Adds the states that `store` lacks."""
        missing = [prompt for prompt in prompts if self.key(prompt) not in store]
        store.add((self.key(prompt), states) for prompt, states in self.read(missing))

    def read(self, prompts: Sequence[Prompt]) -> Iterator[tuple[Prompt, States]]:
        """Yields each distinct prompt with its states [blocks, width]."""
        if not prompts:
            return
        ticks = counted(set(prompts), "Reading states", self._progress)
        for _, (prompt, states) in zip(ticks, self._reader.read(prompts), strict=True):
            if not states.isfinite().all():
                raise GraftError(f"The model's states overflow in {self._job.study.dtype}. Use a wider dtype.")
            yield prompt, states.numpy()

    @cached_property
    def _reader(self) -> LastTokenReader:
        study = self._job.study
        return LastTokenReader(load_model(study, self._job.checkpoint), self._longest, study.kernels)
