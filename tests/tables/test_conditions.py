"""Conditions on rows, and the types of their columns."""

import random
import re

import pandas as pd
import pytest

from graft.errors import GraftError
from graft.tables.conditions import select

COLUMNS = {
    "id": ["007", "7", "1e3", "12345678901234567890"],
    "big": ["12345678901234567890", "12345678901234567891", "1", "2"],
    "level": ["10", "9", "", "NA"],
    "flag": ["False", "TRUE", "", "false"],
    "rate": [0.25, 0.5, None, 1.0],
    "tags": ['["a", "7"]', "[]", "", '["b"]'],
    "options": [["1", "5"], ["3"], None, ["05"]],
    "info": [{"n": 1}, {"n": 2}, {}, None],
    "verdict": ["solved", "unsolved", "solved", "unsolved"],
    "cause": [None] * 4,
}
ROWS = [dict(zip(COLUMNS, cells, strict=True)) for cells in zip(*COLUMNS.values(), strict=True)]
WORDS = {"verdict": ("solved", "unsolved"), "cause": ("loop", "wrong")}


@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        ("id == '7'", [1]),
        ("id in ['7', '1000']", [1]),
        ("big == 12345678901234567891", [1]),
        ("level > 9", [0]),
        ("level == 9.0 or level == '10'", [0, 1]),
        ("level == '09'", []),
        ("level in [9, '10']", [0, 1]),
        ("level is None", [2, 3]),
        ("-level + 1 < -8", [0]),
        ("flag", [1]),
        ("not flag", [0, 2, 3]),
        ("flag == false", [0, 3]),
        ("flag == 'False'", [0]),
        ("flag == 1", [1]),
        ("0.3 < rate <= 1", [1, 3]),
        ("rate / 0 > 1", []),
        ("'7' in tags", [0]),
        ("'5' in options", [0]),
        ("options == ['3']", [1]),
        ("'00' in id", [0]),
        ("info['n'] >= 2", [1]),
        ("verdict not in ('solved',)", [1, 3]),
        ("cause != 'loop'", [0, 1, 2, 3]),
        ("cause in [None, 'wrong']", [0, 1, 2, 3]),
    ],
)
def test_columns_have_types(condition, wanted):
    assert [row for row, holds in enumerate(select(condition, ROWS, WORDS)) if holds] == wanted


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("id == 7", "id holds text such as '007'"),
        ("id > 3", "Cannot compare"),
        ("level > '9'", "Cannot compare"),
        ("rate == '0.5'", "Cannot compare"),
        ("rate == true", "Cannot compare"),
        ("true or rate > 'x'", "Cannot compare"),
        ("id + 1 > 2", "needs numbers"),
        ("id", "neither true nor false"),
        ("level == 1 or 2", "neither true nor false"),
        ("verdict == 'solved' or 'unsolved'", "neither true nor false"),
        ("info['m'] == 1", "The keys are: n"),
        ("verdict[0] == 's'", "needs a list"),
        ("rate > None", "== None"),
        ("not " * 2000 + "flag", "Cannot read"),
        ("rate * 1" + "0" * 400 + " > 1", "Cannot read"),
    ],
    ids=lambda text: text[:30],
)
def test_a_comparison_that_cannot_be_meant_is_refused(condition, words):
    with pytest.raises(GraftError, match=re.escape(words)):
        select(condition, ROWS, WORDS)


@pytest.mark.parametrize("column", WORDS)
@pytest.mark.parametrize(
    "shape",
    [
        *("@ == 'hard'", "'hard' != @", "@ is 'hard'", "@ in [None, 'hard']", "@ not in ('hard',)", "'hard' in [@]"),
        *("'solved' in @", "@ in 'hard'", "@ > 'hard'", "@ == hard", "@ == 1", "@ == ['hard']", "@ == 'Solved'"),
        *("rate > 2 and not @ == 'hard'", "[@] == ['hard']"),
    ],
)
def test_an_unknown_word_is_refused_wherever_it_stands(column, shape):
    with pytest.raises(GraftError, match=", ".join(WORDS[column])):
        select(shape.replace("@", column), ROWS, WORDS)


def test_numbers_compare_as_in_pandas_also_when_they_are_text():
    draw = random.Random(0)
    rows = [{"a": draw.randrange(-20, 20), "b": draw.randrange(100) / 4} for _ in range(50)]
    as_text = [{name: str(value) for name, value in row.items()} for row in rows]
    frame = pd.DataFrame(rows)

    def comparison():
        left = draw.choice(["a", "b", "a + b", "a * 2 - b", "-a", "a % 3"])
        return f"{left} {draw.choice(['<', '<=', '==', '!=', '>'])} {draw.choice(['b', 'a', 0, 2, -3, 10.25])}"

    for _ in range(40):
        condition = f"{comparison()} {draw.choice(['and', 'or', 'and not'])} ({comparison()})"
        assert select(condition, rows) == select(condition, as_text) == frame.eval(condition).tolist(), condition
