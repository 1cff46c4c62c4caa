"""What a model made of each token of a finished chain: its states, its logit lens and its output."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from graft.arms.greedy import GREEDY
from graft.arms.sample import SampleArm
from graft.edits import Edit
from graft.engine.base import Decoding
from graft.engine.sampler import Draw, Picker, not_finite, scores_of
from graft.models.anatomy import blocks_of, hooked
from graft.models.taps import Tap
from graft.models.tokens import Prompt
from graft.probes.skipping import recording, skipping
from graft.probes.states import StateReader
from graft.vectors.surroundings import ALONE, Surroundings

LENS_TOKENS = 5  # that the lens keeps for each token and block
_LOGITS = 1 << 22  # that are held at once
_FEWEST_ROWS, _MOST_ROWS = 16, 128
# How far the gap between two logits may be from what it was when the chain was decoded, by rounding alone.
_SLACK = {torch.float32: 2e-3, torch.float16: 0.0625, torch.bfloat16: 0.5}


class Output(NamedTuple):
    """Each is [tokens]. Entropy and log-probability are the model's own, before temperature and penalties."""

    log_prob: Tensor
    entropy: Tensor
    likeliest: Tensor  # the token that greedy decoding takes there
    undrawable: Tensor  # whether the sampler could not have drawn the chain's token from these logits


class Lens(NamedTuple):
    """Each block's output, read through the final norm and the output matrix."""

    tokens: Tensor  # [steps, blocks, LENS_TOKENS], from the likeliest
    probs: Tensor  # of those
    log_prob: Tensor  # [steps, blocks], of the chain's own token


class Replay:
    """One teacher-forced pass. Step N is the position from which token N of the reply was chosen.

    It keeps states and no logits. Those are worked out for a few steps of one block at a time.
    """

    def __init__(
        self, reader: StateReader, prompt: Prompt, reply: Prompt, edit: Edit | None = None, around: Surroundings = ALONE
    ) -> None:
        self.model = reader.model
        self.prompt = prompt
        self.reply = reply
        self.blocks = blocks_of(self.model)
        self.last = len(self.blocks) - 1
        taps = [Tap(layer) for layer in range(len(self.blocks))]
        with recording(self.blocks, [self.last]) as outputs:
            states = reader.read((*prompt, *reply[:-1]), len(prompt), taps, edit, around)
        steps = slice(len(prompt) - 1, None)
        self.states = torch.stack([states.pop(tap)[steps] for tap in taps], 1)  # [steps, blocks, width]
        # A model may carry more than the residual stream into its output, as Gemma 3n does.
        self._final = outputs[self.last][0].at(steps)
        self._rows = min(max(_LOGITS // self.model.config.get_text_config().vocab_size, _FEWEST_ROWS), _MOST_ROWS)

    @torch.no_grad()
    def output(self, decoding: Decoding) -> Output:
        sampler = Picker(SampleArm(0), 0, self.prompt)
        greedy = Picker(GREEDY, 0, self.prompt)
        slack = _SLACK.get(self.model.dtype, _SLACK[torch.float32])
        parts = []
        for steps, taken in self._chunks(range(len(self.reply))):
            logits = self._logits(steps, self.last)
            logs = logits.log_softmax(-1)
            if logs.isnan().any():
                raise not_finite(self.model.dtype)
            undrawable = outside_sampler(self._penalised(logits, steps, sampler, decoding), taken, decoding, slack)
            for row, step in enumerate(steps if decoding.thinking else ()):
                forced = decoding.thinking and decoding.thinking.forced(self.prompt, self.reply[:step])
                if forced is not None:
                    undrawable[row] = forced != self.reply[step]
            part = Output(
                log_prob=logs.gather(1, taken)[:, 0],
                entropy=torch.special.entr(logs.exp()).sum(-1),
                likeliest=self._penalised(logits, steps, greedy, decoding).argmax(-1),
                undrawable=undrawable,
            )
            parts.append(part)
        return Output(*(torch.cat(column) for column in zip(*parts, strict=True)))

    @torch.no_grad()
    def lens(self, steps: Sequence[int]) -> Lens:
        shape = len(steps), len(self.blocks)
        lens = Lens(
            tokens=torch.empty(*shape, LENS_TOKENS, dtype=torch.long),
            probs=torch.empty(*shape, LENS_TOKENS),
            log_prob=torch.empty(shape),
        )
        done = 0
        for chunk, taken in self._chunks(steps):
            rows = slice(done, done + len(chunk))
            for layer in range(len(self.blocks)):
                logs = self._logits(chunk, layer).log_softmax(-1)
                best = logs.topk(LENS_TOKENS)
                lens.tokens[rows, layer] = best.indices
                lens.probs[rows, layer] = best.values.exp()
                lens.log_prob[rows, layer] = logs.gather(1, taken)[:, 0]
            done += len(chunk)
        return lens

    def _chunks(self, steps: Sequence[int]) -> Iterator[tuple[list[int], Tensor]]:
        """Yield a few steps at a time, with the reply's tokens [steps, 1] there."""
        for first in range(0, len(steps), self._rows):
            chunk = list(steps[first : first + self._rows])
            yield chunk, torch.tensor([[self.reply[step]] for step in chunk])

    def _logits(self, steps: list[int], layer: int) -> Tensor:
        """The states go in as the last block's output, so that any final norm, scale or cap applies."""
        final = self._final.at(torch.tensor(steps))
        states = self.states[steps, layer][None].to(final.states)
        ids = torch.full((1, len(steps)), self.prompt[-1], device=self.model.device)
        with (
            skipping(self.blocks, dict.fromkeys(range(len(self.blocks)), final)),
            hooked(self.blocks, [self.last], lambda *_: states),
        ):
            logits: Tensor = self.model(input_ids=ids, use_cache=False).logits[0]
        return logits.float().cpu()

    def _penalised(self, logits: Tensor, steps: Sequence[int], picker: Picker, decoding: Decoding) -> Tensor:
        return scores_of(logits, [Draw(row, picker, self.reply[:step]) for row, step in enumerate(steps)], decoding)


def outside_sampler(scores: Tensor, taken: Tensor, decoding: Decoding, slack: float) -> Tensor:
    """Return whether top-k or top-p cuts off each row's token, even if every gap between scores is off by `slack`.

    `scores` are [rows, vocabulary], with the penalties in them, and `taken` is [rows, 1].
    """
    own = scores.gather(1, taken)
    ahead = scores > own + slack
    outside = own[:, 0].isneginf()
    if decoding.top_k and decoding.top_k < scores.shape[-1]:
        outside |= ahead.sum(-1) >= decoding.top_k
        scores = scores.masked_fill(scores < scores.topk(decoding.top_k).values[:, -1:], -torch.inf)
    if decoding.top_p < 1:
        # The nucleus ends with the token that brings its mass to top-p. As log-odds, that mass is a gap too.
        tempered = scores / decoding.temperature
        log_mass_ahead = tempered.masked_fill(~ahead, -torch.inf).logsumexp(-1)
        log_mass_behind = tempered.masked_fill(ahead, -torch.inf).logsumexp(-1)
        edge = math.log(decoding.top_p / (1 - decoding.top_p))
        outside |= log_mass_ahead - log_mass_behind >= edge + slack / decoding.temperature
    return outside
