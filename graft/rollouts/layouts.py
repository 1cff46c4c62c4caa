"""From a row of any log to a problem and its responses."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from graft.errors import GraftError, log
from graft.problems import reading_beside
from graft.problems.columns import QUESTIONS, Columns, Route, normal, route_named
from graft.problems.layouts import is_empty
from graft.problems.survey import surveyed
from graft.records import Problem
from graft.rollouts import rewards
from graft.rollouts.facts import Fields, Step, facts_of
from graft.rollouts.fields import decoded, ids_of
from graft.rollouts.harnesses import Harnesses, harness_of
from graft.rollouts.joining import Join, Unjoined
from graft.rollouts.options import ImportOptions
from graft.rollouts.own_answers import Logged, own_columns
from graft.rollouts.posing import Poser, stand_in
from graft.rollouts.responses import (
    MISSING,
    Response,
    Rollout,
    RolloutGroup,
    each_of,
    responses_in,
    rollout_of,
)
from graft.rollouts.shapes import ANY_WRITER, RowShape, shape_of

_BAD_ROW = (GraftError, KeyError, IndexError, TypeError, AttributeError, ValueError)  # reading the row reports these
_MOST_SHAPES = 1024


@dataclass
class RolloutReader:
    """Remembers what spans rows: where each part is, the training steps and the sampling settings."""

    columns: Columns = field(default_factory=Columns)
    options: ImportOptions = field(default_factory=ImportOptions)
    encoding: str | None = None  # of text files
    layout: str = ""
    settings: dict[str, set[Any]] = field(default_factory=dict)
    steps: dict[Step, None] = field(default_factory=dict)  # all that the rows state
    file_step: int | None = None  # of rows that state none, from the path of their file
    rounds_are_steps: bool = False  # whether an epoch or an iteration counts training
    passed_over: Counter[str] = field(default_factory=Counter)  # rows, by reason

    def __post_init__(self) -> None:
        self._given = self.columns
        self._harnesses = Harnesses()
        self._join: Join | None = None
        self._noted: Fields | None = None  # the last settings that a rollout had
        self._forget_file()

    def _forget_file(self) -> None:
        self._shapes: dict[tuple[str, ...], RowShape] = {}
        self._posers: dict[tuple[tuple[str, ...], tuple[str, ...]], Poser] = {}
        self._own_answers: set[str] = set()  # columns
        self._reward: Route | None = None  # where it is settled, and not only found by its name
        self._reward_like: list[Route] = []

    def survey(self, rows: Sequence[Fields], source: str) -> None:
        """Settle from a file's first rows what its columns mean."""
        self._forget_file()
        self.columns = self._columns_of_log(rows)
        plain = [row for row in rows if not harness_of(row, self.options)]
        alike = defaultdict(list)
        for row in plain:
            alike[tuple(row)].append(row)
        for keys, same in alike.items():
            with suppress(*_BAD_ROW):
                self._shapes[keys] = shape_of(same, self.columns, self.options)
        read = list(self._readable(plain))
        self._settle_rewards(read, source)
        self._settle_columns(read, rows, source)
        if self._join:
            self._join.survey(self._posed_in(read))

    def _columns_of_log(self, rows: Sequence[Fields]) -> Columns:
        """With `--data`, the gold and the options are that file's. The other flags are for whichever has the column."""
        given = self._given
        if not self.options.data:
            return given
        names = tuple(dict.fromkeys(name for row in rows for name in row))
        in_log = {path for path in (given.question, given.id) if path and route_named(names, path)}
        if self._join is None:
            reading, columns = reading_beside(self.options.data, given, in_log, self.encoding)
            self._join = Join(reading.problems, self.options.data, columns, id_is_named=given.id in in_log)
        question = given.question if given.question in in_log else None
        return Columns(question, id=given.id if given.id in in_log else None, needs_gold=False, reads_gold=False)

    def _readable(self, rows: Sequence[Fields]) -> Iterator[tuple[RowShape, Fields, list[Response]]]:
        for fields in rows:
            with suppress(*_BAD_ROW):
                shape = self._shapes[tuple(fields)]
                row = shape.named(fields)
                yield shape, row, responses_in(row, shape.reply) if shape.reply else [Response("", row, row)]

    def _settle_rewards(self, read: Sequence[tuple[RowShape, Fields, list[Response]]], source: str) -> None:
        if not read:
            return
        options = self.options
        responses = [response for _, _, some in read for response in some[:8]]
        if options.response_column and all(response.value is None for response in responses):
            raise GraftError(f"no row holds a reply at {options.response_column}. Check --response-column.")
        if options.reads_rewards:
            self._reward = rewards.reward_route(responses, options, read[0][0].reply)
            log.info("%s: the source's grades are read from %s.", source, ".".join(self._reward))
        else:
            self._reward_like = list(rewards.candidates([row for _, row, _ in read]))

    def _settle_columns(
        self, read: Sequence[tuple[RowShape, Fields, list[Response]]], rows: Sequence[Fields], source: str
    ) -> None:
        logged = []
        for shape, row, responses in read:
            with suppress(*_BAD_ROW):
                first = rollout_of(*responses[0][:2]) if responses else MISSING
                logged.append(Logged(shape.problem_fields(row), first.text, first.correct))
        self.rounds_are_steps |= _rounds_are_steps(logged)
        is_known = any(shape.writer.golds or shape.writer.only for shape, _, _ in read)
        if not (is_known or self.columns.gold or self._join or self.options.has_source_grades):
            self._own_answers = own_columns(logged)
        if self._own_answers:
            names = " and ".join(map(repr, sorted(self._own_answers)))
            log.warning("%s: %s is taken for the model's own answer. --gold-column overrides that.", source, names)
        fields = [self._without_own_answers(row.fields) for row in logged]
        documents = [row["doc"] for row in rows if "resps" in row and isinstance(row.get("doc"), dict)]
        columns = surveyed(fields or documents, replace(self.columns, builds_options=False), source)
        self.columns = columns if fields else replace(columns, blank=frozenset())  # lm-eval has its `target`

    def _without_own_answers(self, fields: Fields) -> Fields:
        return (
            {name: it for name, it in fields.items() if name not in self._own_answers} if self._own_answers else fields
        )

    def _posed_in(self, read: Sequence[tuple[RowShape, Fields, list[Response]]]) -> Iterator[Problem]:
        for shape, row, _ in read:
            with suppress(*_BAD_ROW):
                if problem := self._posed(shape, row)[0]:
                    yield problem

    def read(self, row: Fields, where: str = "") -> RolloutGroup | None:
        """None for a row that is passed over, and counted."""
        id_column: str | None = "id"
        if harness := harness_of(row, self.options):
            self.layout = harness
            if not (group := self._harnesses.read(harness, row, self.columns, self.options)):
                self.passed_over["other_filter"] += 1
                return None
        else:
            group, id_column = self._group(row)
        rollouts = self._with_steps(group.rollouts, row)
        if group.rollouts and not rollouts:
            self.passed_over["other_step"] += 1
            return None
        problem = group.problem and self._joined(group.problem, id_column)
        if isinstance(problem, str):
            self.passed_over[problem] += 1
            return None
        for rollout in rollouts:
            if rollout.settings and rollout.settings is not self._noted:
                self._noted = rollout.settings
                self.note_settings(**rollout.settings)
        step = rollouts[0].step if rollouts else None
        return group._replace(problem=problem, rollouts=rollouts, row=row, where=where, step=step)

    def _group(self, fields: Fields) -> tuple[RolloutGroup, str | None]:
        """The row's problem and responses, and the column of its id."""
        self.layout = ANY_WRITER.name
        if (keys := tuple(fields)) not in self._shapes:
            if len(self._shapes) >= _MOST_SHAPES:
                self._shapes.clear()
                self._posers.clear()
            self._shapes[keys] = shape_of([fields], self.columns, self.options)
        shape = self._shapes[keys]
        self.layout = shape.writer.name
        row = shape.named(fields)
        problem, id_column = self._posed(shape, row)
        rollouts = [self._rollout(response, shape) for response in self._responses(shape, row)]
        unread = None
        if self._reward_like and all(rollout.correct is None and not rollout.failed for rollout in rollouts):
            unread = next((".".join(it) for it in self._reward_like if not is_empty(row.get(it[0]))), None)
        prompt_tokens = ids_of(row.get("prompt_tokens", row.get("prompt_token_ids")))
        indexes = [str(row[name]) for name in shape.indexes if not is_empty(row[name])]
        group = RolloutGroup(problem, rollouts, prompt_tokens, " ".join(indexes) or None, unread_grade=unread)
        return group.as_whole() if len(rollouts) > 1 and not indexes else group, id_column

    def _posed(self, shape: RowShape, row: Fields) -> tuple[Problem | None, str | None]:
        fields = self._without_own_answers(shape.problem_fields(row))
        if (keys := (tuple(row), tuple(fields))) not in self._posers:
            may_lack_text = bool(self.options.data) or self.options.has_source_grades
            self._posers[keys] = Poser(shape, fields, self.columns, may_lack_text)
        return self._posers[keys].problem_of(row, fields), self._posers[keys].id_column

    def _responses(self, shape: RowShape, row: Fields) -> list[Response]:
        if shape.reply:
            return responses_in(row, shape.reply)
        whole = Response("", row, row)
        listed = decoded(rewards.reward_of(whole, self._reward)) if self._reward else None
        return list(each_of(whole, [""] * len(listed))) if isinstance(listed, list) else [whole]

    def _rollout(self, response: Response, shape: RowShape) -> Rollout:
        if not self._reward:
            return rollout_of(response.value, response.fields)
        reward = rewards.reward_of(response, self._reward)
        text = response.value
        if shape.reply and not text and self.options.has_source_grades:
            # A log may keep the text of only some replies. But a failed request is no miss, whatever it is paid.
            text = None if reward is None or response.fields.get("error") else ""
        return rewards.graded(rollout_of(text, response.fields), reward, self.options)

    def _with_steps(self, rollouts: Sequence[Rollout], row: Fields) -> list[Rollout]:
        """Those of the steps that are kept."""
        unstated: Step | None = self.file_step
        if unstated is None and self.layout == "chains" and (self.rounds_are_steps or self._is_told_of_steps):
            unstated = facts_of(row).round
        if unstated is not None:
            rollouts = [it._replace(step=unstated) if it.step is None else it for it in rollouts]
        for rollout in rollouts:
            if rollout.step is not None:
                self.steps[rollout.step] = None
        return [rollout for rollout in rollouts if self.options.keeps(rollout.step)]

    def _joined(self, problem: Problem, id_column: str | None) -> Problem | Unjoined:
        if self._join:
            return self._join.problem_of(problem, id_column)
        return problem if problem.question else stand_in(problem)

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
        if (number := facts_of(row.fields).round) is not None:
            asked = str([value for name, value in row.fields.items() if normal(name) in QUESTIONS])
            texts[number, asked].add(row.text)
    rounds = {number for number, _ in texts}
    whole = {number for number in rounds if isinstance(number, int)}
    has_gaps = rounds != whole or max(whole, default=0) - min(whole, default=0) > 2 * len(whole)
    return has_gaps or 2 * sum(len(it) > 1 for it in texts.values()) > len(texts)
