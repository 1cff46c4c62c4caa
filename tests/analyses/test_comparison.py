"""compare, grids and the analysis script."""

import json
import runpy
import sys
from pathlib import Path

import pytest
from scipy import stats

import graft
from graft.models.checkpoints import Checkpoint
from tests.support.helpers import assert_refused, exported, flags
from tests.support.planted import imported, planted_rows

pytestmark = pytest.mark.usefixtures("undrawn")
ROOT = Path(__file__).parents[2]
GRID = sorted(ROOT.glob("experiments/blind-spot/*.toml"))


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [
        imported(tmp_path / "a", planted_rows(50), model="weak_1|x", temperature=0.7),
        imported(tmp_path / "b", planted_rows(40, seed=1, skill=0.2), model="strong", temperature=1.0),
        imported(tmp_path / "c", planted_rows(20, topic="areas"), model="strong", temperature=1.0),
    ]


def test_compare_pairs_on_shared_problems(cli, runs):
    result = cli("compare", *(run.path for run in runs), "--json")
    comparison = json.loads(result.stdout)
    assert [(row["benchmark"], row["problems"]) for row in comparison["runs"]] == [
        ("a + b", 40),
        ("a + b", 40),
        ("c", 20),
    ]
    weak, strong = ([row["verdict"] != "solved" for row in exported(run, "problems")[:40]] for run in runs[:2])
    discordant = [first for first, second in zip(weak, strong, strict=True) if first != second]
    (pair,) = comparison["pairs"]
    assert pair["only_first"] == sum(discordant) and comparison["runs"][0]["stratum"] == sum(weak)
    assert pair["p"] == pytest.approx(stats.binomtest(sum(discordant), len(discordant)).pvalue)
    assert "temperature differs" in result.stderr and "10 problems" in result.stderr
    assert "weak_1|x" in Path("compare.html").read_text()


def test_compare_in_each_form(cli, runs):
    paths = [run.path for run in runs]
    assert "not run" in cli("compare", *paths).stdout
    assert "| weak\\_1\\|x | " in cli("compare", *paths, "--format", "markdown").stdout
    cli("compare", *paths, "--to", "table.tex")
    latex = Path("table.tex").read_text()
    assert "weak\\_1$|$x & " in latex and "\\%" in latex and latex.count("\\begin{tabular}") == 5
    assert_refused(cli("compare", *paths, "--format", "rtf"), "markdown")


def test_the_grid_has_the_twelve_cells():
    studies = [graft.Study.from_file(path) for path in GRID]
    assert len({(study.model, study.data) for study in studies}) == 12
    assert [Path(study.out).name for study in studies] == [path.stem for path in GRID]


def test_a_dry_run_counts_chains_and_memory_and_writes_nothing(cli, study, finished, tmp_path, monkeypatch):
    monkeypatch.delattr(Checkpoint, "load")
    result = cli("run", *GRID, *flags(study), "--out", tmp_path, "--dry-run")
    assert result.stdout.count("24 problems need 96 to 384 more chains") == 12 and not list(tmp_path.iterdir())
    assert "need 0 more chains" in cli("run", "--out", finished.path, "--dry-run").stdout


def test_the_memory_estimate_matches_the_loaded_model(study, tmp_path):
    from graft.backends.local import LocalBackend, load_model
    from graft.engine.kernels.matmul import packed_dtype
    from graft.pipeline.estimate import estimate
    from graft.pipeline.prepare import prepare

    job = prepare(study.replace(out=tmp_path, dtype="bfloat16", batch_size=10, max_new_tokens=400))
    cost, runner = (
        estimate(job),
        LocalBackend(job.study, job.checkpoint, load_model(job.study, job.checkpoint), job.rules).engine.runner,
    )
    model = runner.model
    tied = model.lm_head.weight.numel() * 2 if model.config.tie_word_embeddings else 0
    assert cost.weight_bytes == sum(p.numel() for p in model.parameters()) * packed_dtype(model.dtype).itemsize + tied
    # Before any chain has run, the likely length under so low a cap is half of it.
    assert cost.cache_bytes == pytest.approx(10 * 200 * runner.shape.bytes_per_token, rel=0.05)


def test_the_grid_and_its_analysis_on_a_tiny_model(cli, study, tmp_path, monkeypatch, capsys):
    (tmp_path / "broken.toml").write_text('grafts = "nothing"')
    result = cli("run", tmp_path / "broken.toml", *GRID[:11], *flags(study), "--limit", 4, "--out", tmp_path)
    assert result.exit_code == 2 and "1 of 12 studies failed" in result.stderr and "Who solves what" in result.stdout

    monkeypatch.setattr(sys, "argv", ["", "--runs", str(tmp_path), "--to", str(tmp_path / "paper")])
    runpy.run_path(str(ROOT / "analysis/blind_spot.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert sum("not run" in line for line in lines) == 1 and any("5.1% to 43.5%" in line for line in lines)
    assert len(list((tmp_path / "paper").iterdir())) == 6
