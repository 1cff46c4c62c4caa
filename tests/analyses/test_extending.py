"""A kind of retry and an analysis, each added by one file outside the package, reach every report."""

import json
import runpy
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import pytest

import graft
from graft.analyses.base import ANALYSES
from graft.arms.base import KINDS
from graft.arms.registry import parse_arm
from tests.support.helpers import exported


@pytest.fixture
def extended():
    with patch.dict(KINDS), patch.dict(ANALYSES):
        for name in ("new_retry", "new_analysis"):
            runpy.run_path(Path(__file__).parent / "extensions" / f"{name}.py")
        yield
    parse_arm.cache_clear()


def test_both_reach_the_json_the_terminal_and_the_page(extended, study, tmp_path, cli, undrawn):
    run = graft.run(study, controls="resample,nudge", probes=0, out=tmp_path / "run", progress=False)
    right = defaultdict(dict)
    for chain in exported(run, "chains"):
        right[chain["problem_id"]][chain["arm"]] = chain["correct"]
    samples = {problem: sum(arms[f"sample:{i}"] for i in range(3)) for problem, arms in right.items()}
    nudged = [any(right[problem][f"nudge:{i}"] for i in range(3)) for problem in right if samples[problem] == 0]
    again = [right[problem]["sample:1000"] for problem in right if samples[problem] == 1]
    assert nudged and again and sum("sample:1000" in arms for arms in right.values()) == len(again)

    report = json.loads(cli("report", run.path, "--json").stdout)
    point = report["recovery"]["curves"]["nudge"][-1]
    assert (point["hits"], point["n"]) == (sum(nudged), len(nudged))
    assert [control["kind"] for control in report["rivals"]] == ["nudge"]
    assert (report["right_again"]["hits"], report["right_again"]["n"]) == (sum(again), len(again))

    terminal = cli("report", run.path).stdout
    page = (run.path / "report.html").read_text("utf-8")
    for text in (terminal, page):
        assert "Nudging" in text and "Where one sample was right, a fresh one is right in" in text
    assert "Nudging" in [label.get_text() for label in run.figure("spending").legends[0].get_texts()]


def test_a_run_that_lacks_the_chains_names_the_flag(extended, finished):
    with pytest.raises(graft.GraftError, match="To add them: graft run --out RUN --k 2"):
        graft.open_run(finished.path).figure("luck")
