"""Evaluation harnesses whose rows need more than a path: they repeat rows, store texts apart, or index their golds."""

import re
from dataclasses import replace
from typing import Any

from graft.errors import GraftError
from graft.problems.columns import Columns, fetch, route_named
from graft.problems.layouts import is_empty, to_problem
from graft.records import Problem
from graft.rollouts.facts import Fields, facts_of, settings_of
from graft.rollouts.fields import content_of, decoded, messages_of
from graft.rollouts.options import ImportOptions
from graft.rollouts.responses import MISSING, Rollout, RolloutGroup, rollout_of
from graft.rollouts.rewards import graded

_MARKS = {"lm-eval": {"doc", "resps"}, "Inspect": {"epoch", "input", "target"}, "lighteval": {"doc", "model_response"}}
_END_TOKEN = re.compile(r"</s>|<eos>|<end_of_turn>|<[|｜][^|｜]{0,20}(?:end|eo[st])[^|｜]{0,20}[|｜]>", re.IGNORECASE)
_LM_EVAL_CAP = 256  # tokens, where a task sets none
_NO_TEXT = "this task scores likelihoods and holds no generated text. Import a generative task."
Scored = tuple[RolloutGroup, Any]  # with the row's one score, or None


def harness_of(row: Fields, options: ImportOptions) -> str | None:
    """The name of the harness that wrote a row. A row whose reply the user points to is read as any other log's."""
    if options.response_column or not ("doc" in row or "epoch" in row):
        return None
    return next((name for name, marks in _MARKS.items() if marks <= row.keys()), None)


class Harnesses:
    """Reads their rows, and remembers which of lm-eval's filters came first."""

    def __init__(self) -> None:
        self._filters: dict[tuple[Any, int], Any] = {}

    def read(self, harness: str, row: Fields, columns: Columns, options: ImportOptions) -> RolloutGroup | None:
        """None for a row that repeats its responses under another filter."""
        group, score = {"lm-eval": _lm_eval, "Inspect": _inspect, "lighteval": _lighteval}[harness](row, columns)
        if harness == "lm-eval":
            asked = row.get("doc_id"), hash(str(_request_of(row)[0]))
            if self._filters.setdefault(asked, row.get("filter")) != row.get("filter"):
                return None
        if options.reward_column:
            if not (route := route_named(tuple(row), options.reward_column)):
                raise GraftError(f"there is no column {options.reward_column!r} for --reward-column.")
            score = fetch(row, route)
        if len(group.rollouts) == 1:
            return group._replace(rollouts=[graded(group.rollouts[0], score, options)])
        # The score is about one filtered answer, so it says nothing of several responses.
        if options.has_source_grades:
            raise GraftError(f"{harness} gives one score to all of a row's replies. Leave out --grades source.")
        return group._replace(unread_grade=None if score is None else f"{harness}'s metric")


def _request_of(row: Fields) -> tuple[Any, Any]:
    arguments = row.get("arguments") or [[None, {}]]
    prompt, options = arguments["gen_args_0"].values() if isinstance(arguments, dict) else arguments[0]
    return prompt[0] if isinstance(prompt, list) and isinstance(prompt[0], str) else prompt, options


def _lm_eval(row: Fields, columns: Columns) -> Scored:
    prompt, options = _request_of(row)
    if not isinstance(options, dict):
        raise GraftError(_NO_TEXT)
    texts = row["resps"][0]
    rollouts = [rollout_of(text, {}) for text in (texts if isinstance(texts, list) else [texts])]
    stated = facts_of({"generation": options})
    greedy = stated.greedy if stated.greedy or stated.states_sampling else "presumed"  # lm-eval's default
    # The model's own arguments, which are not logged, can raise the default. A longer reply shows that they did.
    fits = all(len(rollout.text.split(maxsplit=_LM_EVAL_CAP)) <= _LM_EVAL_CAP for rollout in rollouts)
    settings = settings_of(stated, greedy) | {"max_new_tokens": stated.cap or (_LM_EVAL_CAP if fits else None)}
    rollouts = [rollout._replace(greedy=greedy, settings=settings) for rollout in rollouts]
    problem, chat = _lm_eval_problem(row, prompt, columns), messages_of(prompt)
    problem = problem and replace(problem, messages=chat, prompt=None if chat else prompt)
    group = RolloutGroup(problem, rollouts, until=_stop_texts(options.get("until")))
    score = row.get(row["metrics"][0]) if row.get("metrics") else facts_of({**row, "arguments": None}).reward
    return group.as_whole() if "filter" in row else group._replace(sample=""), score


def _stop_texts(stated: Any) -> tuple[str, ...]:
    """An end token is left out, since it ends any chain."""
    texts = [stated] if isinstance(stated, str) else stated or []
    return tuple(text for text in texts if text and not _END_TOKEN.fullmatch(text))


def _lm_eval_problem(row: Fields, prompt: Any, columns: Columns) -> Problem | None:
    doc, name = row["doc"], str(row.get("doc_id", ""))
    try:
        problem = to_problem(doc, name, columns)
        if (problem and problem.gold) or columns.gold or is_empty(row.get("target")):
            return problem
        return to_problem({**doc, "target": row["target"]}, name, replace(columns, gold="target"))
    except GraftError:
        return to_problem({"question": str(prompt), "gold": row["target"]}, name)


def _inspect(row: Fields, columns: Columns) -> Scored:
    def attached(text: str) -> str:
        return str((row.get("attachments") or {}).get(text.removeprefix("attachment://"), text))

    def chat(value: Any) -> Any:
        return tuple({**m, "content": attached(m["content"])} for m in messages_of(value) or ()) or None

    config = row.get("config") or {}
    given = chat(row["input"])
    fields = {"question": given[-1]["content"] if given else attached(row["input"]), "gold": row["target"]}
    reading = Columns(needs_gold=columns.needs_gold, gold_is=columns.gold_is)
    problem = to_problem({**fields, "options": row.get("choices")}, str(row.get("id", "")), reading)
    kept = {**(row.get("metadata") or {}), "input": fields["question"], "target": row["target"]}
    problem = problem and replace(problem, columns=kept, messages=chat(row.get("messages")) or given)
    choices = (row.get("output") or {}).get("choices")
    if not choices:
        return RolloutGroup(problem, [MISSING]), None  # the request failed: a missing chain, not a wrong one
    score = next((score.get("value") for score in (row.get("scores") or {}).values()), None)
    text = attached(content_of(choices[0]["message"]["content"]))
    rollout = rollout_of(text, {"stop": choices[0].get("stop_reason"), "generation": config})
    return RolloutGroup(problem, [rollout], sample=str(row["epoch"]), until=_stop_texts(config.get("stop_seqs"))), score


def _lighteval(row: Fields, columns: Columns) -> Scored:
    doc, response = decoded(row["doc"]), decoded(row["model_response"])
    if not response.get("text") and response.get("logprobs"):
        raise GraftError(_NO_TEXT)
    choices, at = doc["choices"], doc["gold_index"]
    right = at if isinstance(at, list) else [at]
    fields = {"question": doc["query"], "gold": [choices[index] for index in right]}
    if len(choices) > len(right) and any(len(str(choice).strip(" ()")) > 1 for choice in choices):
        fields = {"question": doc["query"], "options": choices, "gold_index": right}
    problem = to_problem(fields, str(doc.get("id") or ""), Columns(needs_gold=columns.needs_gold))
    # Where the input was not logged, the query is the prompt: it holds the instruction and any options.
    given = response.get("input") or [{"role": "user", "content": doc["query"]}]
    chat = messages_of(given)
    problem = problem and replace(problem, messages=chat, prompt=None if chat else content_of(given))
    texts, metrics = response.get("text") or [None], decoded(row.get("metric")) or {}
    rollouts: list[Rollout] = [rollout_of(text, {}) for text in (texts if isinstance(texts, list) else [texts])]
    return RolloutGroup(problem, rollouts).as_whole(), next(iter(metrics.values()), None)
