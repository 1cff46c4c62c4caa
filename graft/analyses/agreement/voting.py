"""Joins the answers to one problem that the grader calls equal, so that they do not split a vote."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from graft.analyses.table import NONE, WRONG, Table
from graft.arms.base import Arm
from graft.errors import GraftError
from graft.grading import by_value
from graft.grading.grader import awaited
from graft.grading.rules import Rules
from graft.records import Problem
from graft.store.ledger import Ledger

_MOST_COMPARED = 16  # groups that a form is tried against, so that the cost is linear in the number of samples
_VALUE = re.compile(r"[-+\d.]+(?:e[-+]\d+)?(?:[-+][\d.]+(?:e[-+]\d+)?i)?")


def with_equal_answers(table: Table, voters: Sequence[Arm], problems: Sequence[Problem], ledger: Ledger) -> Table:
    """A copy in which the voters' equal wrong answers share a number. Right ones are one answer already.

    The table has grouped answers by their value, so the grader is asked only about forms that have no plain one.
    """
    if ledger.rules.checker_id:  # a checker judges a reply, and cannot compare two answers
        return table
    columns = table.columns(voters)
    wrong = np.where(table.result[:, columns] == WRONG, table.answer[:, columns], NONE)
    texts: dict[int, str] = {}
    for number, cell in zip(*np.unique(wrong, return_index=True), strict=True):
        row, column = divmod(int(cell), len(voters))
        if number != NONE:
            texts[int(number)] = _answer(ledger, problems[row], voters[column])
    valueless = {number for number, text in texts.items() if not _VALUE.fullmatch(by_value(text))}

    answers = table.answer.copy()
    for row in np.flatnonzero(np.isin(wrong, list(valueless)).any(1)).tolist():
        if problems[row].options:  # its answers are letters
            continue
        forms = [number for number, _ in Counter(wrong[row].tolist()).most_common() if number != NONE]
        for first, *others in _groups(problems[row], forms, texts, valueless):
            if others:
                answers[row, columns] = np.where(np.isin(wrong[row], others), first, answers[row, columns])
    return replace(table, answer=answers)


def equal_answers(problem: Problem, answers: Sequence[str]) -> dict[str, str]:
    """Maps each of `answers`, which come commonest first, to the first that equals it."""
    numbers: dict[str, int] = {}
    number_of = [numbers.setdefault(by_value(answer), at) for at, answer in enumerate(answers)]
    texts = {number: answers[number] for number in numbers.values()}
    valueless = {number for value, number in numbers.items() if not problem.options and not _VALUE.fullmatch(value)}
    firsts = {form: group[0] for group in _groups(problem, list(texts), texts, valueless) for form in group}
    return {answer: answers[firsts[number]] for answer, number in zip(answers, number_of, strict=True)}


def _answer(ledger: Ledger, problem: Problem, arm: Arm) -> str:
    grade = ledger.grade(problem.key, ledger.entries[problem.key][arm.name])
    assert grade and grade.answer is not None
    return grade.answer


def _groups(problem: Problem, forms: Sequence[int], texts: Mapping[int, str], valueless: set[int]) -> list[list[int]]:
    """Groups `forms`, which come commonest first.

    Equality is not transitive: `2` equals both `2 red` and `2 blue`. So a form must equal each member of its group.
    """

    def equal(form: int, other: int) -> bool:
        return not valueless.isdisjoint((form, other)) and graded_equal(problem, texts[form], texts[other])

    groups: list[list[int]] = []
    for form in forms:
        for group in groups[:_MOST_COMPARED]:
            if all(equal(form, member) for member in group[:_MOST_COMPARED]):
                group.append(form)
                break
        else:
            groups.append([form])
    return groups


def graded_equal(problem: Problem, answer: str, other: str) -> bool:
    """Whether `answer` would be right, if `other` were the gold."""
    try:
        begun = Rules().begin(replace(problem, gold=other, other_golds=None), f"\\boxed{{{answer}}}", "eos")
    except GraftError:  # a model's answer need not be fit to be a gold
        return False
    return bool(awaited(begun).correct)
