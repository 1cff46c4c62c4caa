"""Whether a server has the engine's model. The engine scores a few of the server's greedy replies, token by token."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from graft.backends.sample_server import SampleServer
from graft.backends.token_replies import TokenReply
from graft.engine.base import Engine
from graft.errors import GraftError
from graft.models.prompts import Prompter
from graft.models.tokens import Prompt
from graft.records import Problem

# Open questions leave a model in doubt, and only there do two models differ much.
_QUESTIONS = (
    "Invent a riddle about a lighthouse.",
    "Which three things would you take on a long walk, and why?",
    "Describe an imaginary town in a few sentences.",
    "A train covers 84 km in 70 minutes. How far does it go in two hours?",
    "Suggest a name for a bakery, and explain it.",
    "Write the opening of a letter to an old friend.",
    "What might a crow think of a bicycle?",
    "Give some advice to someone who is learning to paint.",
)
_PROMPTS = 8
_TOKENS = 32
_LOGIT_TOLERANCE = 0.07  # the error in a logit that rounding may cause, as a share of the logits' spread
_BFLOAT16_STEP = 2**-7  # between neighbouring values, at most, as a share of their size
_CHOICE_TOLERANCE = 0.1  # the same for the loss from choosing other tokens, as a share of that error


class Scores(NamedTuple):
    """What the engine makes of each token that the server chose."""

    chosen: Tensor  # its log-probability
    best: Tensor  # that of the engine's own choice
    rounding: Tensor  # how far rounding may move a logit there


def check_same_model(server: SampleServer, engine: Engine, prompter: Prompter, problems: Sequence[Problem]) -> None:
    """Raises unless rounding can explain how the server differs. `problems` are the first of the prompts."""
    contexts = [context for context in (engine.decoding.context, server.server.context) if context]
    asked = [*problems, *(Problem("", question, "") for question in _QUESTIONS)]
    prompts = [prompt for prompt in map(prompter.encode, asked) if prompt]
    prompts = [prompt for prompt in prompts if all(len(prompt) + 2 < context for context in contexts)][:_PROMPTS]
    longest = max(map(len, prompts), default=0)
    cap = min([_TOKENS, *(context - longest - 1 for context in contexts)])
    scored = []
    for prompt, reply in zip(prompts, server.greedy(prompts, cap), strict=True):
        if reply.prompt_tokens and reply.prompt_tokens != len(prompt):
            raise _refusal(f"it reads a prompt of {len(prompt):,} tokens as {reply.prompt_tokens:,}")
        if tokens := _tokens_of(reply, prompter):
            scored.append((_scores(engine, prompt, tokens), reply))
    if not scored:
        raise _refusal("its replies are empty")
    scores = Scores(*map(torch.cat, zip(*(each for each, _ in scored), strict=True)))
    theirs = None
    if all(reply.has_ids and len(reply.logprobs) == len(reply.tokens) for _, reply in scored):
        theirs = torch.tensor([logprob for _, reply in scored for logprob in reply.logprobs])
    excess = difference(scores, theirs)
    if not excess <= 1:
        what = "greedy choices" if theirs is None else "log-probabilities"
        raise _refusal(f"its {what} differ from those of --model by {excess:.1f} times what rounding can explain")


def difference(scores: Scores, theirs: Tensor | None) -> float:
    """How far the server is from the engine, where 1 is the most that rounding explains.

    An error in a logit moves a token's log-probability by about that error times the doubt about the token. Dividing
    by the doubt keeps a long stretch of obvious tokens from hiding a difference.
    """
    doubt = 1 - scores.best.exp()
    allowed = (doubt * scores.rounding).sum() + scores.rounding.mean()
    if theirs is not None:
        return float((theirs - scores.chosen).abs().sum() / allowed)
    # Text may be split into other tokens than the model chose, so the worst few are not held against the server.
    losses = (scores.best - scores.chosen).sort().values
    return float(losses[: len(losses) - len(losses) // 100].sum() / (_CHOICE_TOLERANCE * allowed))


def scores_of(logits: Tensor, tokens: Sequence[int]) -> Scores:
    logits = logits.float().cpu()
    logprobs = logits.log_softmax(-1)
    spread = logits.masked_fill(~logits.isfinite(), 0).std(-1)
    rounding = torch.maximum(_LOGIT_TOLERANCE * spread, _BFLOAT16_STEP * logits.amax(-1).abs())
    return Scores(logprobs[range(len(tokens)), list(tokens)], logprobs.amax(-1), rounding)


def _scores(engine: Engine, prompt: Prompt, tokens: Sequence[int]) -> Scores:
    width = next(engine.logits_along(prompt[:1], [0])).shape[-1]
    if not all(0 <= token < width for token in tokens):
        raise _refusal("it has another vocabulary")
    return scores_of(torch.cat(list(engine.logits_along(prompt, tokens))), tokens)


def _tokens_of(reply: TokenReply, prompter: Prompter) -> Sequence[int]:
    if reply.has_ids:
        return reply.tokens
    # Past a broken character, the text no longer shows what the model wrote.
    return prompter.tokenizer.encode(reply.text.partition("\ufffd")[0], add_special_tokens=False)


def _refusal(how: str) -> GraftError:
    return GraftError(
        f"The server of --sample-endpoint has another model: {how}. Serve the same checkpoint, not quantised below "
        "8 bits. If the server has several models, name this one with --request-args model=NAME."
    )
