"""One function per writer, each from a row to a problem and its responses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from graft.errors import GraftError
from graft.problems.layouts import Columns, gold_of, to_problem
from graft.records import Arm, Problem, Stop
from graft.rewrites.files import lineage
from graft.rollouts.fields import content_of, decoded, ids_of, messages_in, messages_of, stop_of, verdict_of

Fields = Mapping[str, Any]
_LISTS = ("responses", "generations", "code", "completions", "outputs", "samples")
TEXT_COLUMNS = ("text", "response", "completion", "output", "generation", *_LISTS)
# Each fact about a response, with the columns that may hold it, alone or in a list beside the responses.
_FACTS = {
    "arm": ("arm",),
    "tokens": ("tokens", "token_ids"),
    "stop": ("stop", "finish_reason", "finish_reasons", "stop_reason"),
    "correct": ("correct", "acc", "is_correct", "correctness_math_verify", "score", "scores", "reward", "rewards"),
}
_PER_CHAIN = {
    *TEXT_COLUMNS,
    *(name for names in _FACTS.values() for name in names),
    *("prompt_tokens", "prompt_token_ids", "messages", "twin_of", "rewrite"),
    *("pred", "report", "outcome", "answer_source"),
}


class Rollout(NamedTuple):
    text: str
    arm: str | None = None  # None for the next sample
    tokens: tuple[int, ...] | None = None
    stop: Stop | None = None
    correct: bool | None = None  # by the source's grader


class Group(NamedTuple):
    problem: Problem | None  # None if the row has no gold; its id is "" if the row has none
    rollouts: Sequence[Rollout]
    prompt_tokens: tuple[int, ...] | None = None


@dataclass
class RolloutReader:
    """Remembers what spans rows: the layout, the training step and the sampling settings."""

    columns: Columns = field(default_factory=Columns)
    step: int | None = None  # the one to keep; None if there must be only one
    encoding: str | None = None  # of text files
    layout: str = ""
    settings: dict[str, set[Any]] = field(default_factory=dict)
    steps: set[Any] = field(default_factory=set)
    filters: dict[tuple[Any, str], Any] = field(default_factory=dict)

    def read(self, row: Fields) -> Group | None:
        name, read = next((name, read) for name, keys, read in _LAYOUTS if keys <= row.keys())
        self.layout = name
        return read(self, row)

    def note_settings(self, stated: Fields, cap: Any) -> None:
        sampled = stated.get("do_sample", True) and stated.get("temperature") != 0
        found = {name: stated.get(name) if sampled else None for name in ("temperature", "top_p")}
        for name, value in {**found, "max_new_tokens": cap}.items():
            self.settings.setdefault(name, set()).add(value)

    def known_settings(self) -> dict[str, Any]:
        """Those that every row stated alike."""
        return {name: next(iter(seen)) for name, seen in self.settings.items() if len(seen) == 1 and all(seen)}


_LAYOUTS: list[tuple[str, set[str], Callable[[RolloutReader, Fields], Group | None]]] = []


def layout(name: str, *keys: str) -> Callable[[Callable[[RolloutReader, Fields], Group | None]], None]:
    """Register a reader for rows that have all of `keys`. The first that fits is used."""
    return lambda read: _LAYOUTS.append((name, set(keys), read))


@layout("lm-eval", "doc", "resps")
def _lm_eval(reader: RolloutReader, row: Fields) -> Group | None:
    arguments = row.get("arguments") or [[None, {}]]
    prompt, options = arguments["gen_args_0"].values() if isinstance(arguments, dict) else arguments[0]
    if not isinstance(options, dict):
        raise GraftError("this task scores likelihoods and holds no generated text. Import a generative task.")
    prompt = prompt[0] if isinstance(prompt, list) and isinstance(prompt[0], str) else prompt
    # A problem is written once per filter, with the same responses.
    if reader.filters.setdefault((row.get("doc_id"), str(prompt)), row.get("filter")) != row.get("filter"):
        return None
    reader.note_settings(options, options.get("max_gen_toks"))
    try:
        problem = to_problem(row["doc"], str(row.get("doc_id", "")), reader.columns)
    except GraftError:
        problem = to_problem({"question": str(prompt), "gold": row["target"]}, str(row.get("doc_id", "")))
    chat = messages_of(prompt)
    texts = row["resps"][0]
    # The metric is about one filtered answer, so it says nothing of several responses.
    correct = verdict_of(row.get((row.get("metrics") or ["exact_match"])[0])) if len(texts) == 1 else None
    problem = problem and replace(problem, messages=chat, prompt=None if chat else prompt)
    return Group(problem, [Rollout(content_of(text), correct=correct) for text in texts])


@layout("verl dump", "input", "output", "gts")
def _verl_dump(reader: RolloutReader, row: Fields) -> Group | None:
    if reader.step is not None and str(row.get("step")) != str(reader.step):
        return None
    reader.steps.add(row.get("step"))
    if len(reader.steps) > 1:
        steps = " and ".join(sorted(map(str, reader.steps)))
        raise GraftError(f"steps {steps} are different models, so their samples cannot be pooled. Pass --step.")
    prompt, gold = content_of(row["input"]), gold_of(row["gts"])
    chat = messages_in(prompt) or ({"role": "user", "content": prompt},)
    columns = {name: row[name] for name in ("step", "data_source") if name in row}
    problem = Problem("", chat[-1]["content"], gold, None, chat, prompt, columns) if gold else None
    return Group(problem, _rollouts(row, "output"))


@layout("Inspect", "epoch", "input", "target")
def _inspect(reader: RolloutReader, row: Fields) -> Group | None:
    def attached(text: str) -> str:
        return str((row.get("attachments") or {}).get(text.removeprefix("attachment://"), text))

    def chat(value: Any) -> Any:
        return tuple({**m, "content": attached(m["content"])} for m in messages_of(value) or ()) or None

    config = row.get("config") or {}
    reader.note_settings(config, config.get("max_tokens"))
    given = chat(row["input"])
    fields = {"question": given[-1]["content"] if given else attached(row["input"]), "gold": row["target"]}
    problem = to_problem({**fields, "options": row.get("choices")}, str(row.get("id", "")))
    columns = {**(row.get("metadata") or {}), "input": fields["question"], "target": row["target"]}
    problem = problem and replace(problem, columns=columns, messages=chat(row.get("messages")) or given)
    choices = (row.get("output") or {}).get("choices")
    if not choices:
        return Group(problem, [])  # the request failed: a missing chain, not a wrong one
    correct = next((verdict_of(score.get("value")) for score in (row.get("scores") or {}).values()), None)
    text = attached(content_of(choices[0]["message"]["content"]))
    return Group(problem, [Rollout(text, stop=stop_of(choices[0].get("stop_reason")), correct=correct)])


@layout("Qwen2.5-Math", "code", "gt", "question")
def _qwen(reader: RolloutReader, row: Fields) -> Group | None:
    # `gt` has been normalised with loss.
    gold = next((name for name in ("answer", "gt") if gold_of(row.get(name))), "gt")
    columns = replace(reader.columns, question="question", gold=reader.columns.gold or gold)
    return _general(row, "code", columns)


@layout("OpenR1", "generations", "problem")
def _open_r1(reader: RolloutReader, row: Fields) -> Group | None:
    # `messages` there is a training example made from a generation, not the prompt.
    return _general({**row, "messages": None}, "generations", reader.columns)


@layout("verl generation", "responses", "reward_model")
def _verl_generation(reader: RolloutReader, row: Fields) -> Group | None:
    return _general(row, "responses", reader.columns)


@layout("chains")
def _chains(reader: RolloutReader, row: Fields) -> Group | None:
    """graft's own export, and any table with a question, a gold and responses."""
    row = {low if (low := name.strip().lower()) in _PER_CHAIN else name: value for name, value in row.items()}
    column = next((name for name in TEXT_COLUMNS if name in row), None)
    if column is None:
        raise GraftError(f"found {', '.join(row)}, but no responses. Name their column text, or responses for a list.")
    if "gold" in row:
        row.pop("answer", None)  # beside a gold, it is the chain's own answer
    group = _general(row, column, reader.columns)
    if group.problem and (named := lineage(row)):
        return group._replace(problem=replace(group.problem, twin_of=named[0], rewrite=named[1]))
    return group


def _general(row: Fields, column: str, columns: Columns) -> Group:
    kept = {name: value for name, value in row.items() if name not in _PER_CHAIN}
    problem = to_problem(kept, "", columns)
    if problem and not problem.messages:
        # Beside a question, a text `prompt` is what the model was given.
        prompt = row.get("prompt") if isinstance(row.get("prompt"), str) else None
        prompt = prompt if prompt and prompt.strip() != problem.question else None
        chat = messages_of(row.get("messages")) or messages_of(row.get("prompt"))
        problem = replace(problem, messages=chat, prompt=prompt) if chat or prompt else problem
    return Group(problem, _rollouts(row, column), ids_of(row.get("prompt_tokens", row.get("prompt_token_ids"))))


def _rollouts(row: Fields, column: str) -> list[Rollout]:
    texts = decoded(row[column]) if column in _LISTS else row[column]
    if not isinstance(texts, list):
        return [] if texts is None else [_rollout(texts, row)]
    beside = {
        name: values
        for names in _FACTS.values()
        for name in names
        if isinstance(values := decoded(row.get(name)), list) and len(values) == len(texts)
    }
    rollouts = []
    for index, text in enumerate(texts):
        facts = {name: values[index] for name, values in beside.items()}
        if isinstance(text, dict):  # as vLLM gives them
            text, facts = text["text"], {**facts, **text}
        if text is not None:
            rollouts.append(_rollout(text, facts))
    return rollouts


def _rollout(text: Any, facts: Fields) -> Rollout:
    arm, tokens, stop, correct = (next((facts[n] for n in names if n in facts), None) for names in _FACTS.values())
    return Rollout(
        content_of(text), Arm.parse(arm).name if arm else None, ids_of(tokens), stop_of(stop), verdict_of(correct)
    )
