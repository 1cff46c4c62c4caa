"""A file of problems beside the run's own."""

import pytest

from graft.errors import GraftError
from graft.export.sources import ProblemFile
from graft.problems.columns import Columns


def test_a_file_with_no_question_is_refused_with_its_own_columns(tmp_path):
    (file := tmp_path / "train.csv").write_text("id,answer,level\na,5,1\n")
    with pytest.raises(GraftError, match=r"among: id, answer, level\. "):
        ProblemFile(str(file), Columns()).numbered_problems()
