"""Where greedy was least sure of its next token."""

from collections.abc import Sequence

import torch

from graft.arms.greedy import GREEDY
from graft.engine.base import Engine
from graft.engine.sampler import Draw, Picker, scores_of
from graft.models.tokens import Prompt


@torch.inference_mode()
def openings(engine: Engine, prompt: Prompt, greedy: Sequence[int], most: int) -> list[Prompt]:
    """Greedy up to each of its steps of highest entropy, and then the runner-up token. The earlier wins a tie."""
    decoding, picker = engine.decoding, Picker.of(GREEDY, prompt, 0)
    greedy = greedy[: min(decoding.max_new_tokens, (decoding.context or 1 << 31) - len(prompt))]
    doubts: list[float] = []
    seconds: list[int] = []
    for logits in engine.logits_along(prompt, greedy) if greedy else ():
        steps = range(len(doubts), len(doubts) + len(logits))
        scores = scores_of(logits, [Draw(row, picker, greedy[:step]) for row, step in enumerate(steps)], decoding)
        doubts += torch.special.entr(scores.float().softmax(-1)).sum(-1).tolist()
        taken = torch.tensor(greedy[steps.start : steps.stop], device=scores.device)[:, None]
        seconds += scores.scatter(1, taken, -torch.inf).argmax(-1).tolist()
    thinking = decoding.thinking
    free = [step for step in range(len(doubts)) if not thinking or thinking.forced(prompt, greedy[:step]) is None]
    return [(*greedy[:step], seconds[step]) for step in sorted(free, key=lambda step: -doubts[step])[:most]]
