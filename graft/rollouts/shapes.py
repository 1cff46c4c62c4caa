"""Where the rows that share a set of columns keep their replies and their problem. It is worked out once for them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from graft.errors import GraftError
from graft.problems.columns import (
    GOLD_NAMES,
    QUESTIONS,
    Columns,
    Route,
    listed,
    normal,
    objects_in,
    route_named,
)
from graft.rollouts.facts import Fields, is_of_one_response, may_be_of_one_response
from graft.rollouts.fields import decoded, is_chat, messages_of
from graft.rollouts.options import ImportOptions
from graft.rollouts.responses import OTHER_TEXTS, TEXT_COLUMNS

_SAMPLE_INDEX = re.compile(
    r"(?:sample|rollout|generation|gen|response|completion|repeat|attempt|trial|run)(?:index|idx|id|number|num|no)"
    r"|sample|rollout|repeat|attempt|trial|epoch|seed"
)
_SURE_SAMPLE_INDEX = re.compile(r"(?:sample|generation|completion|attempt)(?:index|idx|number|num)")
# Columns that are never a problem's own, whatever they hold.
_PER_CHAIN = {
    *TEXT_COLUMNS,
    *("arm", "tokens", "token_ids", "stop", "finish_reason", "finish_reasons", "stop_reason"),
    *("correct", "acc", "is_correct", "correctness_math_verify", "score", "scores", "reward", "rewards", "accuracy"),
    *("prompt_tokens", "prompt_token_ids", "messages", "twin_of", "rewrite"),
    *("pred", "report", "outcome", "answer_source", "extracted_answer", "predicted_answer", "applied"),
    *("advantage", "response_length", "loss_mask", "rollout_log_probs", "trajectory"),
}
_TEXTS = (*TEXT_COLUMNS, *OTHER_TEXTS)
_OF_THE_REQUEST = {*QUESTIONS, *GOLD_NAMES, "doc", "request", "extrainfo", "rewardmodel"}


class Writer(NamedTuple):
    """A tool whose column names mean something else elsewhere. The rows of any other are read by their names alone."""

    name: str
    marks: frozenset[str] = frozenset()  # the columns by which its rows are known
    reply: str | None = None
    golds: tuple[str, ...] = ()  # the first of these that a row has filled in is its gold
    ignored: tuple[str, ...] = ()
    only: tuple[str, ...] = ()  # if any, the sole columns that are a problem's own
    decodes_prompts: bool = False  # it logs the templated prompt, without its special tokens


ANY_WRITER = Writer("chains")
_WRITERS = (
    Writer(
        "verl dump",
        frozenset({"input", "output", "gts"}),
        "output",
        only=("input", "gts", "step", "data_source"),
        decodes_prompts=True,
    ),
    # Its `gt` has been normalised with loss.
    Writer("Qwen2.5-Math", frozenset({"code", "gt", "question"}), "code", golds=("answer", "gt")),
    # Its `messages` is a training example made from a generation, and not the prompt.
    Writer("OpenR1", frozenset({"generations", "problem"}), "generations", ignored=("messages",)),
    Writer("verl generation", frozenset({"responses", "reward_model"}), "responses"),
    ANY_WRITER,
)


@dataclass(frozen=True)
class RowShape:
    writer: Writer
    renamed: Mapping[str, str | None]  # the columns that go by another name here, or are left out
    reply: Route | None  # None for rows with a reward and no text
    of_problem: tuple[str, ...]  # the columns that may be the problem's own
    doubtful: frozenset[str]  # those of them whose values may show a stop or a grade
    asks_in_messages: bool  # the row's chat is its only question
    indexes: tuple[str, ...]  # the columns that number a problem's samples
    gold_may_be_correct: bool  # as in AQuA, where `correct` holds the gold's letter

    def named(self, fields: Fields) -> Fields:
        """The row under the names that are used here."""
        row = fields
        if self.renamed:
            row = {new: value for name, value in fields.items() if (new := self.renamed.get(name, name)) is not None}
        if self.gold_may_be_correct and re.fullmatch("[A-Z]", str(row["correct"])):
            row = {"correct_option" if name == "correct" else name: value for name, value in row.items()}
        return row

    def problem_fields(self, row: Fields) -> dict[str, Any]:
        """The columns of a `named` row that describe its problem."""
        fields = {
            name: row[name]
            for name in self.of_problem
            if name in row
            and not (name in self.doubtful and (row[name] is None or is_of_one_response(name, row[name])))
        }
        if self.asks_in_messages:
            fields["messages"] = list(messages_of(row["messages"]) or ())
        if self.reply and self.reply[1:] and self.reply[0] in fields:
            fields[self.reply[0]] = _without(fields[self.reply[0]], self.reply[1:])
        return fields


def shape_of(rows: Sequence[Fields], columns: Columns, options: ImportOptions) -> RowShape:
    """`rows` have the same columns."""
    keys = tuple(rows[0])
    writer = next(writer for writer in _WRITERS if writer.marks <= set(keys))
    renamed: dict[str, str | None] = {key: low for key in keys if (low := key.strip().lower()) in _PER_CHAIN - {key}}
    renamed |= dict.fromkeys(name for name in writer.ignored if name in keys)
    named = [it for it in (columns.question, columns.gold, columns.id, columns.options) if it]
    given = {route[0] for path in named if (route := route_named(keys, path))}
    if "gold" in keys and "answer" in keys and "answer" not in given:
        renamed["answer"] = None  # beside a gold, it is the chain's own answer
    renamed = {key: new for key, new in renamed.items() if key not in given}
    rows = [{new: it for key, it in row.items() if (new := renamed.get(key, key)) is not None} for row in rows]
    names = tuple(rows[0])

    taken = {path for path in named if path in names}
    reply = _reply_route(rows, [name for name in names if name not in taken], writer, options)
    gold_may_be_correct = "correct" in names and not columns.gold and sum(normal(it) in GOLD_NAMES for it in names) == 1
    not_own = _PER_CHAIN | {options.reward_column}
    if reply and not reply[1:]:
        not_own |= {reply[0]}
    of_problem = [
        name for name in names if name in given or (name in writer.only if writer.only else name not in not_own)
    ]
    asks = [name for name in of_problem if normal(name) in QUESTIONS and normal(name) != "task"]
    is_index = (_SAMPLE_INDEX if reply else _SURE_SAMPLE_INDEX).fullmatch  # no text tells the samples of an epoch apart
    return RowShape(
        writer=writer,
        renamed=renamed,
        reply=reply,
        of_problem=(*of_problem, *(["correct_option"] if gold_may_be_correct else ())),
        doubtful=frozenset(name for name in of_problem if name not in given and may_be_of_one_response(name)),
        asks_in_messages="messages" in names and not asks and not columns.question,
        indexes=() if writer.only else tuple(name for name in names if name not in given and is_index(normal(name))),
        gold_may_be_correct=gold_may_be_correct,
    )


def _reply_route(rows: Sequence[Fields], names: Sequence[str], writer: Writer, options: ImportOptions) -> Route | None:
    """A column of the row outranks one inside an object, and that outranks the end of a chat."""
    if options.response_column:
        if route := route_named(names, options.response_column):
            return route
        raise GraftError(f"there is no column {options.response_column!r} for --response-column: {listed(names)}.")
    if column := writer.reply or _text_column(names):
        return (column,)
    if any(_is_a_servers(row.get("choices")) for row in rows):
        return ("choices",)
    for parent, keys in objects_in(rows):
        is_asked = any(normal(step) in _OF_THE_REQUEST for step in parent)
        if not is_asked and (column := _text_column(keys)):
            return (*parent, normal(column))
    chats = [decoded(row.get("messages")) for row in rows]
    if any(is_chat(chat) and chat[-1]["role"] == "assistant" for chat in chats):
        return ("messages",)
    if options.has_source_grades:
        return None
    raise GraftError(
        f"found {listed(names)}, but no responses. Name their column with --response-column, "
        "or give --grades source if the rows have rewards and no text."
    )


def _is_a_servers(choices: Any) -> bool:
    """Whether `choices` are a server's replies, and not a question's options."""
    return isinstance(choices, list) and any(isinstance(it, dict) and "finish_reason" in it for it in choices)


def _text_column(names: Sequence[str]) -> str | None:
    """A flattened table has a whole path as its header, and ranks last."""
    by_name = {normal(name): name for name in names}
    for path, name in list(by_name.items()):
        *parents, last = path.split(".")
        if parents and _OF_THE_REQUEST.isdisjoint(parents) and by_name.keys().isdisjoint(_TEXTS):
            by_name[last] = name
    return next((by_name[name] for name in _TEXTS if name in by_name), None)


def _without(value: Any, steps: Route) -> Any:
    """An object, less what lies at `steps` inside it."""
    if not isinstance(value := decoded(value), dict):
        return None
    rest = {key: it for key, it in value.items() if steps[1:] or normal(str(key)) != steps[0]}
    return {key: _without(it, steps[1:]) if normal(str(key)) == steps[0] else it for key, it in rest.items()}
