"""One function per writer, each from a row to a problem and its responses."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from graft.errors import GraftError, log
from graft.problems.columns import GOLDS, QUESTIONS, Columns, normal
from graft.problems.golds import gold_of
from graft.problems.layouts import is_empty, to_problem
from graft.problems.survey import surveyed
from graft.records import Problem
from graft.rewrites.files import lineage
from graft.rollouts.facts import Facts, Fields, Step, is_of_one_response
from graft.rollouts.fields import (
    content_of,
    decoded,
    ids_of,
    messages_in,
    messages_of,
    verdict_of,
)
from graft.rollouts.options import ImportOptions
from graft.rollouts.own_answers import Logged, own_columns
from graft.rollouts.responses import (
    MISSING,
    OTHER_TEXTS,
    TEXT_COLUMNS,
    RolloutGroup,
    rollout_of,
    rollouts_in,
    settings_of,
)

_SAMPLE_INDEX = re.compile(
    r"(?:sample|rollout|generation|gen|response|completion|repeat|attempt|trial|run)(?:index|idx|id|number|num|no)"
    r"|sample|rollout|repeat|attempt|trial|epoch|seed"
)
_GOLD_NAMES = {name for tier in GOLDS for name in tier}
_END_TOKEN = re.compile(r"</s>|<eos>|<end_of_turn>|<[|｜][^|｜]{0,20}(?:end|eo[st])[^|｜]{0,20}[|｜]>", re.IGNORECASE)
_LM_EVAL_CAP = 256  # tokens, where a task sets none
# Columns that are never a problem's own, whatever they hold.
_PER_CHAIN = {
    *TEXT_COLUMNS,
    *("arm", "tokens", "token_ids", "stop", "finish_reason", "finish_reasons", "stop_reason"),
    *("correct", "acc", "is_correct", "correctness_math_verify", "score", "scores", "reward", "rewards", "accuracy"),
    *("prompt_tokens", "prompt_token_ids", "messages", "twin_of", "rewrite"),
    *("pred", "report", "outcome", "answer_source", "extracted_answer", "predicted_answer", "applied"),
    *("advantage", "response_length"),
}


@dataclass
class RolloutReader:
    """Remembers what spans rows: the layout, the training step and the sampling settings."""

    columns: Columns = field(default_factory=Columns)
    options: ImportOptions = field(default_factory=ImportOptions)
    encoding: str | None = None  # of text files
    layout: str = ""
    settings: dict[str, set[Any]] = field(default_factory=dict)
    steps: dict[Step, None] = field(default_factory=dict)  # all that the rows state
    file_step: int | None = None  # of rows that state none, from the path of their file
    rounds_are_steps: bool = False  # whether an epoch or an iteration counts training
    filters: dict[tuple[Any, str], Any] = field(default_factory=dict)
    passed_over: Counter[str] = field(default_factory=Counter)  # rows, by reason
    own_answers: set[str] = field(default_factory=set)  # columns

    def survey(self, rows: Sequence[Fields], source: str) -> None:
        """Settle from a file's first rows what its columns mean."""
        logged = []
        for row in rows:
            with suppress(GraftError, KeyError, TypeError, AttributeError):  # reading the row reports it
                if _layout_for(row)[0] in ("chains", "verl generation"):
                    row, column = _named(row)
                    first = rollouts_in(row, column)[:1] or [MISSING]
                    logged.append(Logged(_of_problem(row, column, self.columns), first[0].text, first[0].correct))
        self.rounds_are_steps |= _rounds_are_steps(logged)
        self.own_answers = set() if self.columns.gold else own_columns(logged)
        if self.own_answers:
            names = " and ".join(map(repr, sorted(self.own_answers)))
            log.warning("%s: %s is taken for the model's own answer. --gold-column overrides that.", source, names)
        fields = [{name: it for name, it in row.fields.items() if name not in self.own_answers} for row in logged]
        documents = [row["doc"] for row in rows if "resps" in row and isinstance(row.get("doc"), dict)]
        columns = replace(self.columns, blank=frozenset(), builds_options=False)
        columns = surveyed(fields or documents or [row for row in rows if "resps" not in row], columns, source)
        self.columns = replace(columns, blank=frozenset()) if documents else columns  # lm-eval has its `target`

    def read(self, row: Fields) -> RolloutGroup | None:
        self.layout, read = _layout_for(row)
        if not (group := read(self, row)):
            return None
        unstated: int | str | None = self.file_step
        if unstated is None and self.layout == "chains" and (self.rounds_are_steps or self._is_told_of_steps):
            unstated = Facts(row).round
        rollouts = group.rollouts
        if unstated is not None:
            rollouts = [it._replace(step=unstated) if it.step is None else it for it in rollouts]
        self.steps |= dict.fromkeys(it.step for it in rollouts if it.step is not None)
        if rollouts and not (rollouts := [it for it in rollouts if self.options.keeps(it.step)]):
            self.passed_over["other_step"] += 1
            return None
        for rollout in rollouts:
            if rollout.settings:
                self.note_settings(**rollout.settings)
        if self.options.has_source_grades:
            outcomes: dict[bool | None, Any] = {True: "correct", False: "wrong", None: "no_reward"}
            rollouts = [it._replace(source_outcome=outcomes[it.correct]) for it in rollouts]
        return group._replace(rollouts=rollouts, step=rollouts[0].step if rollouts else None)

    @property
    def _is_told_of_steps(self) -> bool:
        return self.options.step is not None or self.options.steps is not None

    def check_step_was_found(self) -> None:
        if not self._is_told_of_steps or any(map(self.options.keeps, self.steps)):
            return
        flag, asked = ("--steps", self.options.steps) if self.options.steps else ("--step", self.options.step)
        listed = ", ".join(map(str, list(self.steps)[:12])) + (" and more" if len(self.steps) > 12 else "")
        mend = f"Give {flag} one of: {listed}." if self.steps else f"No row states its step, so leave out {flag}."
        which = "any step" if asked == "all" else f"step {asked}"
        raise GraftError(f"The files hold no samples of {which}. {mend}")

    def note_settings(self, **settings: Any) -> None:
        for name, value in settings.items():
            self.settings.setdefault(name, set()).add(value)

    def known_settings(self) -> dict[str, Any]:
        """Those that every row stated alike."""
        return {name: next(iter(seen)) for name, seen in self.settings.items() if len(seen) == 1 and all(seen)}


def _rounds_are_steps(rows: Sequence[Logged]) -> bool:
    """Where an epoch or an iteration numbers samples, it counts up by one, and a problem has one response in each."""
    texts: dict[tuple[Step, str], set[str]] = defaultdict(set)
    for row in rows:
        if (number := Facts(row.fields).round) is not None:
            asked = str([value for name, value in row.fields.items() if normal(name) in QUESTIONS])
            texts[number, asked].add(row.text)
    rounds = {number for number, _ in texts}
    whole = {number for number in rounds if isinstance(number, int)}
    has_gaps = rounds != whole or max(whole, default=0) - min(whole, default=0) > 2 * len(whole)
    return has_gaps or 2 * sum(len(it) > 1 for it in texts.values()) > len(texts)


_LAYOUTS: list[tuple[str, set[str], Callable[[RolloutReader, Fields], RolloutGroup | None]]] = []


def layout(name: str, *keys: str) -> Callable[[Callable[[RolloutReader, Fields], RolloutGroup | None]], None]:
    """Register a reader for rows that have all of `keys`. The first that fits is used."""
    return lambda read: _LAYOUTS.append((name, set(keys), read))


def _layout_for(row: Fields) -> tuple[str, Callable[[RolloutReader, Fields], RolloutGroup | None]]:
    return next((name, read) for name, keys, read in _LAYOUTS if keys <= row.keys())


@layout("lm-eval", "doc", "resps")
def _lm_eval(reader: RolloutReader, row: Fields) -> RolloutGroup | None:
    arguments = row.get("arguments") or [[None, {}]]
    prompt, options = arguments["gen_args_0"].values() if isinstance(arguments, dict) else arguments[0]
    if not isinstance(options, dict):
        raise GraftError("this task scores likelihoods and holds no generated text. Import a generative task.")
    prompt = prompt[0] if isinstance(prompt, list) and isinstance(prompt[0], str) else prompt
    # A problem is written once per filter, with the same responses.
    if reader.filters.setdefault((row.get("doc_id"), str(prompt)), row.get("filter")) != row.get("filter"):
        reader.passed_over["other_filter"] += 1
        return None
    texts = row["resps"][0]
    # The metric is about one filtered answer, so it says nothing of several responses.
    metrics = {"score": row.get(row["metrics"][0])} if row.get("metrics") else {**row, "doc": None, "arguments": None}
    rollouts = [rollout_of(text, {}) for text in (texts if isinstance(texts, list) else [texts])]
    if len(rollouts) == 1:
        rollouts = [rollouts[0]._replace(correct=Facts(metrics).correct)]
    stated = Facts({"generation": options})
    greedy = stated.greedy if stated.greedy or stated.states_sampling else "presumed"  # lm-eval's default
    # The model's own arguments, which are not logged, can raise the default. A longer reply shows that they did.
    fits = all(len(rollout.text.split(maxsplit=_LM_EVAL_CAP)) <= _LM_EVAL_CAP for rollout in rollouts)
    settings = settings_of(stated, greedy) | {"max_new_tokens": stated.cap or (_LM_EVAL_CAP if fits else None)}
    rollouts = [rollout._replace(greedy=greedy, settings=settings) for rollout in rollouts]
    problem, chat = _lm_eval_problem(row, prompt, reader.columns), messages_of(prompt)
    group = RolloutGroup(problem and replace(problem, messages=chat, prompt=None if chat else prompt), rollouts)
    group = group._replace(until=_stop_texts(options.get("until")))
    return _whole(group) if "filter" in row else group._replace(sample="")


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


def _whole(group: RolloutGroup) -> RolloutGroup:
    """Marks a row that holds all its problem's samples, so that its like is a repeat."""
    return group if group.is_short else group._replace(sample="")


@layout("verl dump", "input", "output", "gts")
def _verl_dump(reader: RolloutReader, row: Fields) -> RolloutGroup | None:
    prompt = content_of(row["input"])
    found = to_problem({"question": prompt, "gold": row["gts"]}, "", Columns(needs_gold=reader.columns.needs_gold))
    chat = messages_in(prompt) or ({"role": "user", "content": prompt},)
    columns = {name: row[name] for name in ("step", "data_source") if name in row}
    problem = found and replace(found, question=chat[-1]["content"], messages=chat, prompt=prompt, columns=columns)
    return RolloutGroup(problem, rollouts_in(row, "output"))


@layout("Inspect", "epoch", "input", "target")
def _inspect(reader: RolloutReader, row: Fields) -> RolloutGroup | None:
    def attached(text: str) -> str:
        return str((row.get("attachments") or {}).get(text.removeprefix("attachment://"), text))

    def chat(value: Any) -> Any:
        return tuple({**m, "content": attached(m["content"])} for m in messages_of(value) or ()) or None

    config = row.get("config") or {}
    given = chat(row["input"])
    fields = {"question": given[-1]["content"] if given else attached(row["input"]), "gold": row["target"]}
    problem = to_problem(
        {**fields, "options": row.get("choices")}, str(row.get("id", "")), Columns(gold_is=reader.columns.gold_is)
    )
    columns = {**(row.get("metadata") or {}), "input": fields["question"], "target": row["target"]}
    problem = problem and replace(problem, columns=columns, messages=chat(row.get("messages")) or given)
    choices = (row.get("output") or {}).get("choices")
    if not choices:
        return RolloutGroup(problem, [MISSING])  # the request failed: a missing chain, not a wrong one
    correct = next((verdict_of(score.get("value")) for score in (row.get("scores") or {}).values()), None)
    text = attached(content_of(choices[0]["message"]["content"]))
    rollout = rollout_of(text, {"stop": choices[0].get("stop_reason"), "correct": correct, "generation": config})
    return RolloutGroup(problem, [rollout], sample=str(row["epoch"]), until=_stop_texts(config.get("stop_seqs")))


@layout("lighteval", "doc", "model_response")
def _lighteval(reader: RolloutReader, row: Fields) -> RolloutGroup | None:
    doc, response = decoded(row["doc"]), decoded(row["model_response"])
    if not response.get("text") and response.get("logprobs"):
        raise GraftError("this task scores likelihoods and holds no generated text. Import a generative task.")
    choices, at = doc["choices"], doc["gold_index"]
    right = at if isinstance(at, list) else [at]
    fields = {"question": doc["query"], "gold": [choices[index] for index in right]}
    if len(choices) > len(right) and any(len(str(choice).strip(" ()")) > 1 for choice in choices):
        fields = {"question": doc["query"], "options": choices, "gold_index": right}
    problem = to_problem(fields, str(doc.get("id") or ""), Columns(needs_gold=reader.columns.needs_gold))
    # Where the input was not logged, the query is the prompt: it holds the instruction and any options.
    given = response.get("input") or [{"role": "user", "content": doc["query"]}]
    chat = messages_of(given)
    problem = problem and replace(problem, messages=chat, prompt=None if chat else content_of(given))
    texts, metrics = response.get("text") or [None], decoded(row.get("metric")) or {}
    scores = list(metrics.values())[: len(texts) == 1]
    return _whole(RolloutGroup(problem, rollouts_in({"responses": texts, "score": scores}, "responses")))


@layout("Qwen2.5-Math", "code", "gt", "question")
def _qwen(reader: RolloutReader, row: Fields) -> RolloutGroup | None:
    # `gt` has been normalised with loss.
    gold = next((name for name in ("answer", "gt") if gold_of(row.get(name))), "gt")
    columns = replace(reader.columns, question="question", gold=reader.columns.gold or gold)
    return _general(row, "code", columns)


@layout("OpenR1", "generations", "problem")
def _open_r1(reader: RolloutReader, row: Fields) -> RolloutGroup | None:
    # `messages` there is a training example made from a generation, not the prompt.
    return _general({**row, "messages": None}, "generations", reader.columns)


@layout("verl generation", "responses", "reward_model")
def _verl_generation(reader: RolloutReader, row: Fields) -> RolloutGroup | None:
    return _general(row, "responses", reader.columns)


@layout("chains")
def _chains(reader: RolloutReader, row: Fields) -> RolloutGroup | None:
    """graft's own export, and any table with a question, a gold and responses."""
    row, column = _named(row)
    group = _general({name: it for name, it in row.items() if name not in reader.own_answers}, column, reader.columns)
    if group.problem and (named := lineage(row)):
        return group._replace(problem=replace(group.problem, twin_of=named[0], rewrite=named[1]))
    return group


def _named(fields: Fields) -> tuple[Fields, str]:
    """The row under the names that are used here, and the column of its responses."""
    row = {low if (low := name.strip().lower()) in _PER_CHAIN else name: value for name, value in fields.items()}
    column = next((name for name in TEXT_COLUMNS if name in row), None)
    column = column or next((name for name in row if normal(name) in OTHER_TEXTS), None)
    if column is None:
        raise GraftError(f"found {', '.join(row)}, but no responses. Name their column text, or responses for a list.")
    if "gold" in row:
        row.pop("answer", None)  # beside a gold, it is the chain's own answer
    elif re.fullmatch("[A-Z]", str(row.get("correct"))) and sum(normal(name) in _GOLD_NAMES for name in row) == 1:
        row["correct_option"] = row.pop("correct")  # AQuA's gold letter
    return row, column


def _of_problem(row: Fields, column: str, columns: Columns) -> Fields:
    return {
        name: value
        for name, value in row.items()
        if name not in _PER_CHAIN and name != column and (name == columns.gold or not is_of_one_response(name, value))
    }


def _general(row: Fields, column: str, columns: Columns) -> RolloutGroup:
    problem = to_problem(_of_problem(row, column, columns), "", columns)
    if problem and not problem.messages:
        # Beside a question, a text `prompt` is what the model was given.
        prompt = row.get("prompt") if isinstance(row.get("prompt"), str) else None
        prompt = prompt if prompt and prompt.strip() != problem.question else None
        chat = messages_of(row.get("messages")) or messages_of(row.get("prompt"))
        problem = replace(problem, messages=chat, prompt=prompt) if chat or prompt else problem
    group = RolloutGroup(
        problem, rollouts_in(row, column), ids_of(row.get("prompt_tokens", row.get("prompt_token_ids")))
    )
    if indexes := [str(row[name]) for name in _index_columns(tuple(row)) if not is_empty(row[name])]:
        return group._replace(sample=" ".join(indexes))
    return _whole(group) if len(group.rollouts) > 1 else group


@lru_cache(maxsize=256)
def _index_columns(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _SAMPLE_INDEX.fullmatch(normal(name))]
