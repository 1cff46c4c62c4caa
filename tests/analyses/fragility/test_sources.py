"""GlassGSM's files, the twins of a stored run, and tries inside one conversation."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import graft
from graft.backends.local import LocalBackend
from graft.pipeline.request import Request
from graft.records import Problem
from graft.rewrites.files import read_twins
from graft.store.folder import Folder
from tests.support.helpers import exported

pytestmark = pytest.mark.usefixtures("undrawn")
BASE, TWIN = "Ann has 2 cats and 3 dogs. How many pets?", "Bo has 2 cats and 3 dogs. How many pets?"


@pytest.mark.parametrize(
    "rows",
    [
        [{"base_id": "7", "operator": "rename", "question": TWIN, "answer": "5"}],
        [{"base_id": "g_0", "op": op, "question": q, "answer": 5} for op, q in (("Rename", TWIN), ("base", BASE))],
        [{"Base ID": "g_0", "family": "rename", "base_question": BASE, "twin_question": TWIN, "gold": "5"}],
        [{"base_id": "g_0", "question": BASE, "answer": "2+3\n#### 5", "twins": [{"op": "rename", "text": TWIN}]}],
    ],
)
def test_glass_layouts(rows, tmp_path):
    pd.DataFrame(rows).to_parquet(tmp_path / "glass.parquet")
    problems = [Problem("7", BASE, "5")]
    (twin,) = read_twins(tmp_path / "glass.parquet", problems, lambda: problems)
    assert (twin.twin_of, twin.rewrite, twin.question, twin.gold) == ("7", "rename", TWIN, "5")


@pytest.mark.parametrize(
    "asked", [{}, {"twin_count": 12}, {"rewrites": "rename,reorder,inject,typos,distractor,neutral"}]
)
def test_a_released_run_keeps_its_twins(asked, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "fixtures/format-1", tmp_path / "run")
    held = {problem.key for problem in Folder(folder).read_problems() if problem.twin_of}
    twins = {twin.key for twin in Request(graft.Study(out=folder, **asked)).selection.twins}
    assert held and (held < twins if asked else held == twins)


def test_a_conversation_goes_on_until_the_checker_agrees_and_resumes(study, tmp_path, monkeypatch):
    (checker := tmp_path / "check.py").write_text("def check(problem, response):\n    return len(response) % 3 == 0\n")
    settings, chats, apart = {"grafts": "none", "controls": "none", "checker": checker, "k": 4}, [], LocalBackend._apart
    monkeypatch.setattr(LocalBackend, "_apart", lambda *given: chats.append(given[2].messages) or apart(*given))
    whole = graft.run(study, out=tmp_path / "whole", turns=3, feedback="No.", **settings)
    rows = exported(whole)
    for problem in whole.problems:
        said = [row for row in rows if row["problem_id"] == problem.id and row["arm"].startswith(("sample:0", "turn"))]
        right = [row["correct"] for row in said]
        assert not any(right[:-1]) and (right[-1] or len(right) == 4)
        turns = [text for row in said[:-1] for text in (row["text"], "No.")]
        assert not turns or turns in ([m["content"] for m in chat[1:]] for chat in chats)
    summary = whole.summary()
    assert chats and summary["conversation"]["tries"] == 4 and "turn" not in json.dumps(summary["recovered_by"])
    for turns in (0, 1, 3):
        part = graft.run(study, out=tmp_path / "part", turns=turns, feedback="No.", batch_size=3, **settings)
    assert exported(part) == rows
    with pytest.raises(graft.GraftError, match="max_new_tokens"):
        graft.run(out=part.path, checker=checker, max_new_tokens=99)
