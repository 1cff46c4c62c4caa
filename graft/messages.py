"""The chat that a problem becomes."""

from string import ascii_uppercase

from graft.records import Problem

DEFAULT_PROMPT = "{question}\n\nWork step by step, then give the final answer in \\boxed{}."
FEEDBACK = "That answer was checked, and it is wrong. Try again, and answer in the same form."


def with_options(problem: Problem) -> str:
    if not problem.options:
        return problem.question
    lines = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, problem.options, strict=False))
    return problem.question + "\n\nOptions (answer with one letter):\n" + "\n".join(lines)


def chat_of(problem: Problem, template: str, system: str | None) -> list[dict[str, str]]:
    """The source's own messages if it has them, or else `template` round the question."""
    user = {"role": "user", "content": template.replace("{question}", with_options(problem))}
    messages = [dict(message) for message in problem.messages or [user]]
    if system is not None and messages[0]["role"] != "system":
        messages.insert(0, {"role": "system", "content": system})
    return messages
