"""Results are read by attribute, so that mypy names every use of a renamed field."""

import ast
import json
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError
from pathlib import Path

import pytest

import graft
from graft.analyses.base import Summary, design_for
from graft.analyses.contents import Contents
from graft.analyses.presenting import sections
from graft.analyses.recovery.numbers import RecoveryResults

ROOT = Path(__file__).parents[2]
# Keyed by kind of arm, verdict or matplotlib option, and by no result's field.
MAPPINGS = ("ladders", "verdicts", "look", "rcParams", "rcParamsDefault", "colormaps", "match")
# These read plain data: a dataclass's own fields, stored files, or a problem's exported columns.
READERS = ("stats/result.py", "analyses/table.py", "analyses/details.py", "source/numbers.py", "mechanism/numbers.py")
READERS += ("fragility/numbers.py", "predictor/encoder.py", "predictor/linear.py")


def by_string(node):
    if isinstance(node, ast.Call):
        return ast.unparse(node.func) in ("getattr", "attrgetter", "itemgetter")
    return (
        isinstance(node, ast.Subscript)
        and isinstance(node.ctx, ast.Load)
        and isinstance(node.slice, ast.Constant)
        and isinstance(node.slice.value, str)
        and not ast.unparse(node.value).endswith((*MAPPINGS, "Literal", "Iterable"))
    )


def test_no_result_is_read_by_a_string():
    package = Path(graft.__file__).parent
    files = [file for part in ("stats", "report", "analyses") for file in (package / part).rglob("*.py")]
    files = [file for file in files if not file.as_posix().endswith(READERS)]
    nodes = [(file, node) for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))]
    assert [f"{file}:{node.lineno}" for file, node in nodes if by_string(node)] == []


def test_a_summary_is_frozen_and_survives_json():
    summary = Contents(ROOT / "tests/fixtures/format-1").summary
    assert Summary.from_json(json.loads(json.dumps(summary.to_json()))) == summary
    with pytest.raises(FrozenInstanceError):
        summary.of(RecoveryResults).recovery.chains = 1


@pytest.mark.parametrize("file", sorted(ROOT.glob("experiments/results/*.json")), ids=lambda file: file.stem)
def test_the_committed_summaries_still_read(file):
    assert sections(Summary.from_json(json.loads(file.read_text())))


def test_a_summary_loads_neither_torch_nor_matplotlib():
    code = "import sys, graft; run = graft.open_run(sys.argv[1]); run.summary(); str(run); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, ROOT / "tests/fixtures/format-2"], text=True)
    assert not {"torch", "matplotlib"} & set(loaded.split())


def test_a_design_takes_the_analyses_needs_to_another_process():
    design = pickle.loads(pickle.dumps(design_for(graft.Study(k=2, layer=1, depth=2))))
    assert [arm.name for arm in design.measures] == ["sample:4", "sample:5"]
