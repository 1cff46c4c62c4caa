"""Ranks doubtful golds by how many different models agree on another answer."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Literal

from graft.analyses.agreement.voting import equal_answers, graded_equal
from graft.analyses.golds.pooling import Attempts, models_of, pooled
from graft.grading import by_value
from graft.problems.golds import share_a_gold
from graft.records import Problem
from graft.stats.result import Result

Reason = Literal["models_agree", "rounding", "one_model"]
Votes = Counter[str | None]  # of one model, by answer; None stands for the gold
_FEWEST_AGREEING = 4  # chains, where one model is all the evidence
_PLACES = re.compile(r"\D*\d[\d,]*(?:\.(\d+))?\D*|\D*\.(\d+)\D*")
_DECIMAL = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?(?:e-?\d\d?)?")


class Suspect(Result):
    problem_id: str  # as `run` has it
    reason: Reason
    answer: str
    gold: str
    models: int  # that agree on `answer`
    models_for_gold: int
    model_names: list[str | None]  # of those that agree; None stands for the imports that name no model
    agreeing_chains: int
    answered_chains: int
    run: str
    question: str


class DoubtfulGolds(Result):
    models: list[str]
    unnamed_runs: list[str]
    problems: int
    shared_problems: int  # that two different models or more have tried
    suspects: list[Suspect]


def doubtful_golds(folders: Sequence[Path]) -> DoubtfulGolds:
    models = models_of(folders)
    problems = pooled(folders, models)
    suspects = [suspect for attempts in problems for suspect in _suspects(attempts)]
    suspects.sort(key=lambda it: (-it.models, it.models_for_gold, -it.agreeing_chains / it.answered_chains))
    return DoubtfulGolds(
        models=list(dict.fromkeys(filter(None, models))),
        unnamed_runs=[str(folder) for folder, model in zip(folders, models, strict=True) if not model],
        problems=len(problems),
        shared_problems=sum(len({it.model for it in attempts if it.model}) > 1 for attempts in problems),
        suspects=suspects,
    )


def _suspects(attempts: Sequence[Attempts]) -> Iterator[Suspect]:
    """Runs may give one problem different golds, and each of those is judged by all the answers."""
    judged: list[Problem] = []
    for own in attempts:
        if own.problem.gold and not any(share_a_gold(own.problem, problem) for problem in judged):
            judged.append(own.problem)
            if suspect := _suspect(own, _votes(own.problem, attempts)):
                yield suspect


def _votes(problem: Problem, attempts: Sequence[Attempts]) -> dict[str | None, Votes]:
    """Each model's chains by their answer, with equal answers under their commonest spelling."""
    spelt: dict[str | None, Votes] = defaultdict(Counter)
    for attempt in attempts:
        has_this_gold = share_a_gold(problem, attempt.problem)
        for answer, chains in (attempt.right + attempt.wrong).items():
            is_right = answer in attempt.right if has_this_gold else graded_equal(problem, answer, problem.gold)
            spelt[attempt.model][None if is_right else answer] += chains
    commonest_first = [answer for answer, _ in sum(spelt.values(), Counter()).most_common() if answer]
    spellings = equal_answers(problem, commonest_first)
    return {
        model: Counter(answer and spellings[answer] for answer in votes.elements()) for model, votes in spelt.items()
    }


def _backers(votes: dict[str | None, Votes]) -> dict[str | None, list[str | None]]:
    """The models whose commonest answer each is. A model whose chains tie has no vote."""
    backers = defaultdict(list)
    for model, counts in votes.items():
        (answer, most), *others = counts.most_common(2)
        if not others or others[0][1] < most:
            backers[answer].append(model)
    # A run that names no model may be of any, so it adds nothing to a named one.
    return {answer: [model for model in models if model] or models for answer, models in backers.items()}


def _suspect(own: Attempts, votes: dict[str | None, Votes]) -> Suspect | None:
    backers = _backers(votes)
    chains: Votes = sum(votes.values(), Counter())
    for_gold = len(backers.get(None, ()))
    answer = max(filter(None, backers), key=lambda it: (len(backers[it]), chains[it]), default=None)
    if answer is None or len(backers[answer]) < for_gold:
        return None
    reason: Reason
    if is_rounding(own.problem.gold, answer):
        reason = "rounding"
    elif len(backers[answer]) > 1:
        reason = "models_agree"
    elif not chains[None] and chains[answer] >= _FEWEST_AGREEING and 5 * chains[answer] >= 4 * chains.total():
        reason = "one_model"
    else:
        return None
    return Suspect(
        problem_id=own.problem.id,
        reason=reason,
        answer=answer,
        gold=own.problem.gold,
        models=len(backers[answer]),
        models_for_gold=for_gold,
        model_names=backers[answer],
        agreeing_chains=chains[answer],
        answered_chains=chains.total(),
        run=str(own.run),
        question=own.problem.question,
    )


def is_rounding(gold: str, answer: str) -> bool:
    """Whether the gold is the answer to fewer places. A gold with decimals may also have been cut short."""
    written, value, exact = _PLACES.fullmatch(gold), by_value(gold), by_value(answer)
    if not (written and _DECIMAL.fullmatch(value) and _DECIMAL.fullmatch(exact)):
        return False
    scale = 10 ** len(written[1] or written[2] or "")
    rounded, precise = Fraction(value) * scale, Fraction(exact) * scale
    if not rounded or precise.denominator == 1:
        return False
    return abs(precise - rounded) <= Fraction(1, 2) or (scale > 1 and math.trunc(precise) == rounded)
