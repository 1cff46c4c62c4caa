"""The fields that one server is sent, and what to say of settings that it refuses or may not apply.

Every sampler that the run does not use is switched off by name. Left unnamed, it would take the checkpoint's value
on vLLM and SGLang, and the server's own on llama.cpp.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from graft.arms.base import Arm
from graft.backends.refusals import Refusal
from graft.backends.servers import Server
from graft.records import Problem, seed_of
from graft.study import Study

CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_CAPS = ("max_tokens", "max_completion_tokens")
_PENALTIES = ("repetition_penalty", "repeat_penalty")  # vLLM's name, and llama.cpp's
_SAMPLERS = ("top_k", "min_p", *_PENALTIES)  # not in OpenAI's API
_SETTINGS = ("temperature", "top_p", "presence_penalty", "seed", "chat_template_kwargs", *_SAMPLERS)
_LLAMA_CPP_OFF = {
    "typical_p": 1.0,
    "top_n_sigma": -1.0,
    "xtc_probability": 0.0,
    "dry_multiplier": 0.0,
    "dynatemp_range": 0.0,
    "mirostat": 0,
    # Its own order applies the temperature last, and so cuts top_p from another distribution.
    "samplers": ["penalties", "dry", "temperature", "top_n_sigma", "top_k", "typ_p", "top_p", "min_p", "xtc"],
}
_UNKNOWN = r"(?:unsupported|unknown|unrecogni[sz]ed|does not support|not permitted)[\w ]{0,30}\W{0,6}"
_REFUSED = r"\W{1,3}(?:is not supported|is unsupported|does not support|is deprecated|is not allowed|may only be)"


class Dialect:
    def __init__(self, study: Study, server: Server) -> None:
        self.study = study
        self.server = server
        self.cap_name = "max_tokens"
        self.refused: set[str] = set()  # optional fields that the server will not take

    def fields(
        self, problem: Problem, arm: Arm, chat: bool, cap: int | None, without: Collection[str] = ()
    ) -> dict[str, Any]:
        """All but the prompt. A null in the request arguments leaves its field out."""
        given = self.study.request_args
        optional = {"stream": True, "stream_options": {"include_usage": True}, **self._neutral()}
        fields = {name: value for name, value in optional.items() if name not in self.refused and name not in without}
        fields |= {"model": self.study.model, **self._chosen(problem, arm)}
        if not cap_of(given):
            fields[self.cap_name if chat else "max_tokens"] = cap
        fields |= given
        if not fields.get("stream"):
            fields.pop("stream_options", None)
        return {name: value for name, value in fields.items() if value is not None}

    def _neutral(self) -> dict[str, Any]:
        """The fields that switch the server's samplers off. The run's own choices go on top."""
        kind = self.server.kind
        if kind in ("openai", "transformers"):
            return {}
        fields: dict[str, Any] = {"min_p": 0.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
        if kind == "llama.cpp":
            # Its penalties otherwise look back over 64 tokens alone.
            return fields | _LLAMA_CPP_OFF | {"top_k": 0, "repeat_penalty": 1.0, "repeat_last_n": self.server.context}
        fields |= {"top_k": -1, "repetition_penalty": 1.0}  # SGLang refuses a top_k of 0
        if kind == "other":
            fields["repeat_penalty"] = self.study.repetition_penalty  # it may be llama.cpp behind a gateway
        return fields

    def _chosen(self, problem: Problem, arm: Arm) -> dict[str, Any]:
        """The fields that the run's settings call for. A server that refuses one cannot serve the run."""
        study = self.study
        fields: dict[str, Any] = {"temperature": 0}
        if arm.sampled:
            seed = seed_of(study.seed, problem.key, arm.name) % 2**31
            fields = {"temperature": arm.temperature(study.temperature), "top_p": study.top_p, "seed": seed}
            if study.presence_penalty:
                fields["presence_penalty"] = study.presence_penalty
        if study.template_args:
            fields["chat_template_kwargs"] = study.template_args
        if self.server.kind == "transformers":
            # It decodes greedily at any temperature, unless it is told otherwise in a field of its own.
            config = {"do_sample": arm.sampled, "repetition_penalty": study.repetition_penalty}
            sampling = {"top_k": study.top_k or 0, "min_p": 0.0} if arm.sampled else {}
            return fields | {"generation_config": json.dumps(config | sampling)}
        if arm.sampled and study.top_k:
            fields["top_k"] = study.top_k
        if study.repetition_penalty != 1:
            name = "repeat_penalty" if self.server.kind == "llama.cpp" else "repetition_penalty"
            fields[name] = study.repetition_penalty
        return fields

    def optional(self, problem: Problem, arm: Arm, sent: Mapping[str, Any]) -> set[str]:
        """The fields of a request that the run can do without."""
        needed = {*self._chosen(problem, arm), *self.study.request_args}
        return {"stream", "stream_options", *self._neutral()}.intersection(sent) - needed

    def adapts(self, refusal: Refusal, sent: Mapping[str, Any], optional: set[str]) -> bool:
        """Whether the refusal names something that later requests can leave out, or spell in another way."""
        if named := {name for name in optional - {"stream"} if refusal.names(name)}:
            self.refused |= named
            return True
        if refusal.of_length:
            return False  # vLLM names both caps when the cap is only too large
        if "stream" in optional and refusal.of_streaming:
            self.refused.add("stream")
            return True
        is_ours = "messages" in sent and "max_tokens" in sent and not self.study.request_args.get("max_tokens")
        if is_ours and refusal.names("max_completion_tokens"):
            self.cap_name = "max_completion_tokens"
            return True
        return False

    def notes(self, problem: Problem, arm: Arm, sent: Mapping[str, Any], fingerprint: object) -> Iterator[str]:
        """How a request that was answered differed from the run's settings, or may have."""
        given = self.study.request_args
        chosen = self._chosen(problem, arm)
        for name, value in (self._neutral() | chosen).items():
            if name not in _SETTINGS or name not in given or given[name] == value:
                continue
            how = "replaces" if name in sent else "leaves out"
            if name == "temperature" and not arm.sampled:
                yield f"Greedy is not greedy here: --request-args {how} its temperature of 0, so it is one more sample."
            else:
                yield f"The run's {name} was not applied: --request-args {how} that field."
        if not cap_of(sent) or cap_of(given) not in (None, self.study.max_new_tokens):
            yield "The run's --max-new-tokens was not applied: --request-args replaces it or leaves it out."
        if self.server.kind == "transformers" and "presence_penalty" in chosen:
            yield "The run's presence_penalty was not applied: transformers serve ignores it."
        if names := self._in_doubt(sent):
            if fingerprint == "fp_ollama":
                yield f"The run's {names} were not applied: Ollama ignores them, and uses the Modelfile's."
            else:
                yield (
                    f"The endpoint may not sample as the run says: it refused or may have ignored {names}, "
                    "and then uses its own defaults."
                )

    def _in_doubt(self, sent: Mapping[str, Any]) -> str:
        """A list of the settings that the server refused, or is not known to read."""
        if self.server.kind == "openai":
            return ""  # it has no such samplers to leave on

        def arrives(name: str) -> bool:
            return name in sent and self.server.reads(name)

        doubted = []
        if self.server.kind != "transformers":
            doubted += [name for name in ("top_k", "min_p") if not arrives(name)]
            if not any(map(arrives, _PENALTIES)):
                doubted.append("repetition_penalty")
        if "chat_template_kwargs" in sent and not arrives("chat_template_kwargs"):
            doubted.append("chat_template_kwargs")
        return ", ".join(doubted)


def cap_of(fields: Mapping[str, Any]) -> int | None:
    return next((fields[name] for name in reversed(_CAPS) if isinstance(fields.get(name), int)), None)


def mend_for_field(error: str, sent: Mapping[str, Any]) -> str | None:
    """What to do if `error` refuses a setting, which it would for any prompt."""
    for name in _SETTINGS:
        if name in sent and re.search(rf"(?i){_UNKNOWN}{name}\b|\b{name}{_REFUSED}", error):
            names = ("temperature", "top_p") if name in ("temperature", "top_p") else (name,)
            flags = " ".join(f"--request-args {name}=null" for name in names)
            return f"To send no {' or '.join(names)}, add {flags}. A run that has chains then needs another --out."
    return None
