"""The messages of a training row, laid out as the model's own chat template reads them."""

import json
import re
from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from graft.analyses.contents import Contents
from graft.errors import GraftError
from graft.export.replies import CONTROL_TOKEN, FinishedReply
from graft.messages import chat_of
from graft.records import Problem
from graft.rollouts.fields import messages_in

Message = dict[str, str]

# The keys of a message from which templates read its thinking. gpt-oss reads the second, and most others the first.
_THINKING_KEYS = ("reasoning_content", "thinking")
_ROLE_TOKEN = re.compile(r"(?i)<[|｜](system|user|assistant)[|｜]>")


def prompt_chat(run: Contents, problem: Problem) -> list[Message]:
    """What the model was asked, as messages. A source's templated prompt is taken apart, as a trainer templates it."""
    prompt = problem.prompt
    if prompt is None:
        return chat_of(problem, "{question}" if run.header.only_imported else run.study.prompt, run.study.system)
    if problem.messages and problem.messages[-1]["content"] != prompt:
        return [dict(message) for message in problem.messages]

    untemplated = _ROLE_TOKEN.sub(lambda token: f"\n{token[1].lower()}\n", prompt)
    untemplated = CONTROL_TOKEN.sub("\n", untemplated)
    # DeepSeek's templates write the system message first, under no name.
    if messages := messages_in(untemplated) or messages_in(f"system\n{untemplated.lstrip()}"):
        return [dict(message) for message in messages]
    return [{"role": "user", "content": untemplated.strip()}]


class ChatFormat:
    """Where a model's chat template looks for an assistant's thinking."""

    def __init__(self, template: str | None) -> None:
        """With no `template` to go by, the thinking stands under each key that templates are known to read."""
        self.template = template or ""
        read = [key for key in _THINKING_KEYS if _reads(self.template, key)]
        self.thinking_keys = _THINKING_KEYS if template is None else tuple(read[:1])

    @staticmethod
    def of(run: Contents) -> "ChatFormat":
        model = run.header.model_name
        return ChatFormat(_template(model, run.study.revision) if model else None)

    def message(self, reply: FinishedReply, chat: list[Message]) -> Message:
        """The assistant's message that answers `chat`."""
        if not reply.thinking:
            return {"role": "assistant", "content": reply.text}
        # A tag that the prompt itself asks for is part of the reply, whatever the template.
        is_asked_for = any(reply.closes.strip() in message["content"] for message in chat)
        if self.thinking_keys and not is_asked_for:
            return {"role": "assistant", "content": reply.text, **dict.fromkeys(self.thinking_keys, reply.thinking)}
        opens = reply.opens or self._opening(reply.closes.strip())
        if not opens:
            return {"role": "assistant", "content": reply.text, **dict.fromkeys(_THINKING_KEYS, reply.thinking)}
        return {"role": "assistant", "content": opens + reply.thinking + reply.closes + reply.text}

    def _opening(self, closes: str) -> str:
        """The tag that `closes` ends, as the template writes it at the end of a prompt; "" if it is no such tag."""
        if "/" not in closes:
            return ""
        opens = closes.replace("/", "")
        has_newline = f"{opens}\n" in self.template or f"{opens}\\n" in self.template
        return f"{opens}\n" if has_newline else opens


def _reads(template: str, key: str) -> bool:
    """Whether a template reads that key of a message, as `message.key`, `message["key"]` or `message.get("key")`."""
    return bool(re.search(rf"""\b(?:message|msg|m)(?:\.|\[['"]|\.get\(['"]){key}\b""", template))


def _template(model: str, revision: str | None) -> str | None:
    """The model's chat template, "" if it has none, and None if its files are not on this machine."""
    try:
        if file := _local_file(model, revision, "chat_template.jinja"):
            return file.read_text(encoding="utf-8")
        if file := _local_file(model, revision, "tokenizer_config.json"):
            template = json.loads(file.read_bytes()).get("chat_template") or ""
            # Older checkpoints list several templates by name.
            return template if isinstance(template, str) else "\n".join(named["template"] for named in template)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise GraftError(f"Cannot read the chat template of {model} ({error!r}). Restore its files.") from error
    return None


def _local_file(model: str, revision: str | None, name: str) -> Path | None:
    if Path(model).is_dir():
        return Path(model, name) if Path(model, name).is_file() else None
    try:
        cached = try_to_load_from_cache(model, name, revision=revision)
    except HFValidationError:  # an endpoint's name for its model, or a folder that is gone
        return None
    return Path(cached) if isinstance(cached, str) else None
