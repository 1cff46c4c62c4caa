"""What the vectors of a task's arms may read beyond their own prompt."""

from collections.abc import Sequence

from graft.arms.needs import DonorText
from graft.edits import Place
from graft.models.prompts import Prompter
from graft.models.tokens import Prompt
from graft.problems.blinding import without_gold
from graft.records import Chain, Problem
from graft.vectors.surroundings import Posed


def posed(problem: Problem, gold_column: str | None = None) -> Posed:
    return Posed(problem.id, problem.question, without_gold(problem.columns, gold_column))


def tokens_of(chain: Chain, prompter: Prompter) -> Sequence[int]:
    """An imported chain may have only its text."""
    return chain.tokens or prompter.tokenizer.encode(chain.text, add_special_tokens=False)


def donor_text(
    donor: DonorText, places: Sequence[Place], prompter: Prompter, context: int | None
) -> tuple[Prompt, int] | None:
    """As much of its prompt and chain as `places` need, and the prompt's length. None if that is too long."""
    prompt = prompter.encode(donor.problem, donor.prompt)
    tokens = tokens_of(donor.greedy, prompter)
    if donor.greedy.tokens:
        tokens = tokens[:-1]  # a chain's last token is never read, so it has no state
    needed = max(place.located(tokens, prompter.decode).positions(len(prompt)).stop for place in places)
    context = context or 1 << 31
    text = (*prompt, *tokens)[: min(max(needed, len(prompt)), context)]
    return (text, len(prompt)) if 0 < len(prompt) <= context else None
