"""What one pass over a prompt says of it, before the model writes a token."""

from collections.abc import Callable

import torch

from graft.engine.base import Engine
from graft.models.tokens import Prompt

NAMES = (
    *("first_token_entropy", "first_token_p", "first_token_margin"),
    *("prompt_surprisal", "surprisal_sd", "surprisal_max", "number_surprisal", "prompt_entropy", "prompt_hits"),
)


@torch.inference_mode()
def before_answering(engine: Engine, prompt: Prompt, spell: Callable[[int], str]) -> list[float]:
    """In the order of `NAMES`, in nats. The prompt needs three tokens."""
    rows: list[torch.Tensor] = []
    following = [*prompt[1:], prompt[-1]]  # the last only stands in for the first token of the answer
    for logits in engine.logits_along(prompt[:1], following):
        logs, done = logits.float().log_softmax(-1), sum(map(len, rows))
        taken = torch.tensor(following[done : done + len(logs)], device=logs.device)[:, None]
        entropy = torch.special.entr(logs.exp()).sum(-1, keepdim=True)
        rows.append(torch.cat([entropy, -logs.gather(1, taken), logs.topk(2).values], 1).cpu())
    table = torch.cat(rows)
    (entropy, surprisal, best, _), (doubt, _, first, second) = table[:-1].T, table[-1]
    numbers = surprisal[torch.tensor([any(map(str.isdigit, spell(token))) for token in prompt[1:]])]
    found = (
        *(doubt, first.exp(), first - second),
        *(surprisal.mean(), surprisal.std(), surprisal.max(), numbers.mean(), entropy.mean()),
        (surprisal == -best).float().mean(),
    )
    return [float(value) for value in found]
