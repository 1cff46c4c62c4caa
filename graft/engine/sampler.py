"""Logits to tokens. A draw is a hash of (seed, prompt, arm, step), so no batch can affect it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graft.arms.base import Arm
from graft.edits import Edit
from graft.engine.base import Decoding, Finished
from graft.errors import GraftError
from graft.models.tokens import Prompt
from graft.records import Stop, seed_of
from graft.vectors.definitions import positions_of
from graft.vectors.surroundings import ALONE, Surroundings

# Most nuclei hold a few tokens, so look at a few before paying for a full sort.
_NUCLEUS_WIDTHS = (64, 2048)
_CPU_ELEMENTS = 1 << 20
_MOST_MASS = 1.01  # that a softmax can sum to, with its rounding


class Picker(NamedTuple):
    """One chain's rule for choosing tokens."""

    arm: Arm
    stream: int
    prompt: Prompt = ()
    positions: range = range(0)  # that its graft changes
    edit: Edit | None = None  # its arm's, with its place located as far as the chain has gone

    @staticmethod
    def of(arm: Arm, prompt: Prompt, seed: int, around: Surroundings = ALONE, k: int = 0) -> "Picker":
        stream = seed_of(seed, prompt, arm.seed_name(k)) if arm.sampled else 0
        positions = positions_of(arm.edit, len(prompt), around) if arm.edit else range(0)
        return Picker(arm, stream, prompt, positions, arm.edit)

    @staticmethod
    def starting(arm: Arm, prompt: Prompt, decoding: Decoding, around: Surroundings) -> "Picker":
        """Return the picker of a chain that has only its arm's opening."""
        return Picker.of(arm, prompt, decoding.seed, around, decoding.k).located(arm.opening, decoding, around)

    @property
    def is_seeking(self) -> bool:
        """Whether its place is a token that the chain has yet to write."""
        return self.edit is not None and self.edit.place.is_sought

    def located(self, tokens: Sequence[int], decoding: Decoding, around: Surroundings, searched: int = 0) -> "Picker":
        """Return the picker with its place, if it seeks a text that a token after the first `searched` completes."""
        if not self.edit or not self.is_seeking:
            return self
        if not decoding.decode:
            raise GraftError(f"To find {self.edit.place.name}, the engine needs a tokenizer: set Decoding.decode.")
        place = self.edit.place.located(tokens, decoding.decode, searched)
        if place.is_sought:
            return self
        edit = replace(self.edit, place=place)
        return self._replace(edit=edit, positions=positions_of(edit, len(self.prompt), around))

    @property
    def fork_step(self) -> int:
        """The step until which a graft's chain is the unedited one, or 0 if it cannot share that one's tokens."""
        step = self.positions.start - len(self.prompt) + 1 if self.positions else 0
        return step if step >= len(self.arm.opening) else 0

    def finished(self, problem: str, tokens: tuple[int, ...], stop: Stop) -> Finished:
        reached = bool(self.positions) and self.positions.start < len(self.prompt) - 1 + len(tokens)
        applied = self.arm.applied and (reached or not self.arm.edit)
        return Finished(problem, self.arm, tokens, stop, applied)


class Draw(NamedTuple):
    row: int
    picker: Picker
    tokens: Sequence[int]  # the chain so far


def pick(logits: Tensor, draws: Sequence[Draw], decoding: Decoding) -> list[int]:
    """The next token for each draw, from its row of `logits` [rows, vocabulary]."""
    device = logits.device
    rows = torch.tensor([draw.row for draw in draws], device=device)
    tokens = torch.empty_like(rows)
    by_temperature: dict[float, list[int]] = {0: []}
    for i, draw in enumerate(draws):
        arm = draw.picker.arm
        by_temperature.setdefault(arm.temperature(decoding.temperature) if arm.sampled else 0, []).append(i)
    # A CPU does best on a few rows at a time, whose copies stay in its cache.
    size = max(_CPU_ELEMENTS // logits.shape[-1], torch.get_num_threads()) if device.type == "cpu" else 256
    for part in _parts(by_temperature.pop(0), size):
        tokens[part] = _first_highest(scores_of(logits, [draws[i] for i in part], decoding))
    for temperature, sampled in by_temperature.items():
        heated = replace(decoding, temperature=temperature)
        for part in _parts(sampled, size):
            points = uniforms([draws[i].picker.stream for i in part], [len(draws[i].tokens) for i in part])
            tokens[part] = sample(scores_of(logits, [draws[i] for i in part], decoding), points, heated)
    for i, (_, picker, so_far) in enumerate(draws):
        arm = picker.arm
        if decoding.thinking and (forced := decoding.thinking.forced(picker.prompt, so_far)) is not None:
            tokens[i] = forced
        elif not so_far and arm.first_rank:
            # Stable, so that ties rank as they do for greedy.
            ranked = scores_of(logits, [draws[i]], decoding)[0].sort(descending=True, stable=True).indices
            tokens[i] = ranked[min(arm.first_rank, len(ranked)) - 1]
        elif not so_far and arm.first is not None:
            tokens[i] = arm.first
    chosen: list[int] = tokens.masked_fill(~logits[rows, tokens].isfinite(), -1).tolist()
    if -1 in chosen:
        raise not_finite(logits.dtype)
    return chosen


def _first_highest(scores: Tensor) -> Tensor:
    """Each row's argmax. On a CPU numpy's is many times as fast as torch's, and breaks ties alike."""
    if scores.device.type == "cpu":
        return torch.from_numpy(scores.float().numpy().argmax(-1))
    return scores.max(-1).indices


def not_finite(dtype: torch.dtype) -> GraftError:
    return GraftError(f"The model's logits hold NaN or infinity in {dtype}. Try --dtype float32.")


def scores_of(logits: Tensor, draws: Sequence[Draw], decoding: Decoding) -> Tensor:
    """A copy of each draw's logits, with the penalties. Each falls once on a token, however often that has come.

    The repetition penalty is on every arm, and counts the prompt; presence is on samples, and does not.
    """
    scores = logits.index_select(0, torch.tensor([draw.row for draw in draws], device=logits.device))
    if (penalty := decoding.repetition_penalty) != 1:
        scores, at = scores.float(), _cells([{*draw.picker.prompt, *draw.tokens} for draw in draws], scores.device)
        seen = scores[at]
        scores[at] = torch.where(seen < 0, seen * penalty, seen / penalty)
    if decoding.presence_penalty and any(sampled := [draw.picker.arm.sampled for draw in draws]):
        chains = [set(draw.tokens if is_sample else ()) for draw, is_sample in zip(draws, sampled, strict=True)]
        scores = scores.float()
        scores[_cells(chains, scores.device)] -= decoding.presence_penalty
    return scores


def _cells(tokens: Sequence[set[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows and columns of each row's tokens."""
    rows = np.repeat(np.arange(len(tokens)), [len(row) for row in tokens])
    columns = np.fromiter(chain.from_iterable(tokens), np.int64, len(rows))
    return torch.from_numpy(rows).to(device), torch.from_numpy(columns).to(device)


def _parts(items: list[int], size: int) -> list[list[int]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def uniforms(streams: Sequence[int] | np.ndarray, steps: Sequence[int] | np.ndarray) -> Tensor:
    """The `step`-th number in [0, 1) of each SplitMix64 stream."""
    z = np.array(streams, np.uint64) + (np.array(steps, np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return torch.from_numpy(((z ^ (z >> 31)) >> 11) * 2.0**-53)


def sample(logits: Tensor, points: Tensor, decoding: Decoding) -> Tensor:
    """Temperature, top-k and top-p, then the token at each row's point of the cumulative distribution."""
    if decoding.top_k and decoding.top_k < logits.shape[-1]:
        logits = logits.masked_fill(logits < logits.topk(decoding.top_k).values[:, -1:], -torch.inf)
    probs = (logits.float() / decoding.temperature).softmax(-1)
    wide = torch.float32 if probs.device.type == "mps" else torch.float64
    points = points.to(wide).to(probs.device)[:, None]
    vocabulary = probs.shape[-1]
    if decoding.top_p >= 1:
        mass = probs.cumsum(-1, dtype=wide)
        return _locate(mass, points * mass[:, -1:])[:, 0]
    tokens = torch.empty(len(probs), dtype=torch.long, device=probs.device)
    todo = torch.arange(len(probs), device=probs.device)
    if probs.device.type == "cpu":
        # Most draws fall on a token that has over half of the mass, wherever the nucleus ends, and need no ranking.
        tokens = _first_highest(probs)
        first = probs.gather(-1, tokens[:, None]).to(wide)
        settled = (first > _MOST_MASS / 2) & ((first >= decoding.top_p) | (points * _MOST_MASS < first))
        if settled.all():
            return tokens
        if settled.any():
            todo = (~settled).nonzero()[:, 0]
            probs, points = probs[todo], points[todo]
    for width in (*(w for w in _NUCLEUS_WIDTHS if w < vocabulary), vocabulary):
        top = probs.topk(width)
        mass = top.values.cumsum(-1, dtype=wide)
        edge = (mass < decoding.top_p).sum(-1, keepdim=True).clamp(max=width - 1)
        tokens[todo] = top.indices.gather(-1, _locate(mass, points * mass.gather(-1, edge)))[:, 0]
        short = (mass[:, -1] < decoding.top_p).nonzero()[:, 0]
        if not len(short):
            break
        todo, probs, points = todo[short], probs[short], points[short]
        if probs.device.type == "cpu" and width == _NUCLEUS_WIDTHS[0]:
            tokens[todo], tied = _by_value(probs, points, decoding.top_p)
            todo, probs, points = todo[tied], probs[tied], points[tied]
    return tokens


def _by_value(probs: Tensor, points: Tensor, top_p: float) -> tuple[Tensor, Tensor]:
    """The same draw from numpy's much faster sort of values alone, and the rows in which a tie leaves it open."""
    values = torch.from_numpy(-np.sort(-probs.numpy()))
    mass = values.cumsum(-1, dtype=torch.float64)
    edge = torch.searchsorted(mass, torch.full_like(points, top_p)).clamp(max=mass.shape[-1] - 1)
    matches = probs.numpy() == values.gather(-1, _locate(mass, points * mass.gather(-1, edge))).numpy()
    return torch.from_numpy(matches.argmax(-1)), torch.from_numpy(matches.sum(-1) != 1)


def _locate(mass: Tensor, targets: Tensor) -> Tensor:
    return torch.searchsorted(mass, targets, right=True).clamp(max=mass.shape[-1] - 1)
