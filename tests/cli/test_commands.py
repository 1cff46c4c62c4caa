import csv
import json
import shlex
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from huggingface_hub import errors as hub_errors
from hypothesis import given
from hypothesis import strategies as st

from graft.models import checkpoints as model_module
from graft.models.checkpoints import Checkpoint
from graft.util.text import from_flag, to_flag
from tests.support.helpers import assert_refused, exported, flags, write_jsonl
from tests.support.models import save_checkpoint

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def no_weights(monkeypatch):
    monkeypatch.delattr(Checkpoint, "load")


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--data=missing.jsonl", ["missing.jsonl"]),
        ("--model=/no/such/model", ["/no/such/model", "not a folder"]),
        ("--layer=4", ["Layer 4", "0 to 3"]),
        ("--layer=-1", ["Layer -1"]),
        ("--layer=deep", ["layer", "deep"]),
        ("--grafts=zero,gausian", ["gausian", "'gaussian'"]),
        ("--k=0", ["k 0"]),
        ("--temperature=nan", ["temperature"]),
        ("--top-p=1.5", ["top_p"]),
        ("--prompt=Solve it.", ["{question}"]),
        ("--scope=some", ["scope", "stratum"]),
        ("--device=abacus", ["abacus"]),
    ],
)
def test_bad_settings_are_refused_before_weights_load(cli, study, tmp_path, no_weights, flag, words):
    assert_refused(cli("run", *flags(study), "--out", tmp_path / "run", flag), *words)
    assert not (tmp_path / "run").exists()


def test_empty_data(cli, study, tmp_path, no_weights):
    assert_refused(cli("run", *flags(study), "--data", write_jsonl(tmp_path / "none.jsonl", [])), "none.jsonl")


@pytest.mark.parametrize(
    ("kind", "words"),
    [(hub_errors.GatedRepoError, "gated. Accept"), (hub_errors.RepositoryNotFoundError, "not found")],
)
def test_hub_refusals(cli, monkeypatch, tmp_path, kind, words):
    def refuse(*_, **__):
        raise kind.__new__(kind)

    monkeypatch.setattr(model_module, "hf_hub_download", refuse)
    assert_refused(cli("run", "--model", "some/model", "--out", tmp_path), "some/model", words)


def test_remote_code_needs_consent(cli, study, tmp_path):
    model = save_checkpoint(tmp_path / "custom")
    config = json.loads((model / "config.json").read_text())
    config |= {"model_type": "custom", "auto_map": {"AutoConfig": "code.Config"}}
    (model / "config.json").write_text(json.dumps(config))
    (model / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert_refused(cli("run", *flags(study), "--model", model, "--out", tmp_path / "run"), "--trust-remote-code")
    assert not (tmp_path / "ran").exists()


def test_a_study_file(cli, checkpoint, tmp_path):
    write_jsonl(tmp_path / "beside.jsonl", [{"question": "One?", "answer": 1}])
    file = tmp_path / "study.toml"
    file.write_text(f'model = "{checkpoint}"\ndata = "beside.jsonl"\nk = 4\nmax-new-tokens = 3\nlayer = [0.5, 1]\n')
    result = cli("run", file, "--k", 2, "--out", tmp_path / "run")
    assert result.exit_code == 0 and " = 0 stratum is " in result.stdout and "tokens/s" in result.stderr
    settings = json.loads((tmp_path / "run/run.json").read_text())["settings"]
    assert (settings["k"], settings["max_new_tokens"], settings["layer"]) == (2, 3, [2, 1])
    file.write_text("temprature = 1\n")
    assert_refused(cli("run", file), "temprature", "'temperature'")


def test_report(cli, finished, tmp_path):
    assert json.loads(cli("report", finished.path, "--json").stdout) == finished.summary()
    assert "95% interval" in cli("report", finished.path).stdout
    assert_refused(cli("report", tmp_path), "not a run folder")


def test_export_formats_agree(cli, finished, tmp_path):
    for suffix in ("csv", "parquet"):
        assert cli("export", finished.path, "--what", "chains", "--to", tmp_path / f"c.{suffix}").exit_code == 0
    rows = exported(finished)
    assert pq.read_table(tmp_path / "c.parquet").to_pylist() == rows
    with (tmp_path / "c.csv").open(newline="") as file:
        assert [json.loads(row["tokens"]) for row in csv.DictReader(file)] == [row["tokens"] for row in rows]
    assert_refused(cli("export", finished.path, "--what", "chains", "--to", tmp_path / "c.txt"), ".parquet")


def test_check(cli, checkpoint):
    result = cli("check", checkpoint, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 0 and report["passed"] and report["engine"] == "fast"
    assert max(report["errors"].values()) < 1e-4
    assert (report["batch_noise"]["hits"], report["batch_noise"]["n"]) == (0, 8)


def modules_after(*args):
    script = "import sys, graft.cli\ntry: graft.cli.main()\nfinally: print('\\n', *sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *map(str, args)], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_and_reports_import_nothing_heavy(finished):
    assert not modules_after("--help") & {"torch", "numpy", "pydantic", "sympy"}
    assert not modules_after("report", finished.path) & {"torch", "transformers", "sympy"}


def test_the_flags_that_end_and_begin_a_reply(cli, monkeypatch):
    studies = []
    monkeypatch.setattr("graft.cli.run._run", studies.append)
    stops = ["--stop", r"\n\nQuestion:", "--stop", "a, b", "--stop", r"\\neq"]
    cli("run", *stops, "--prefill", r"<think>\n\boxed{\text{", "--no-end-loops", "--gold-is", "from-1")
    cli("run")
    asked, usual = studies
    assert asked.stop == ("\n\nQuestion:", "a, b", r"\neq") and asked.prefill == "<think>\n" + r"\boxed{\text{"
    assert (asked.end_loops, asked.gold_is, usual.end_loops, usual.stop) == (False, "from-1", True, None)


@given(st.text("\\n\nt"))
def test_any_text_can_be_typed(text):
    assert from_flag(to_flag(text)) == text


def test_the_command_to_go_on_works_as_printed(cli, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my check.py").write_text("def verdict(problem, response):\n    return False\n")
    (tmp_path / "mine.py").write_text("import graft\ngraft.vector('halved')(lambda site, rng: site.last / 2)\n")
    small = study.replace(limit=2, k=1, grafts="halved", controls="fork", max_new_tokens=3, probes=0)
    own = ["--checker", "my check.py:verdict", "--vectors", "mine.py", "--device", "cpu", "--batch-size", 1]
    stopped = cli("run", *flags(small), *own, "--out=-a run", "--budget", 1)
    command = shlex.split(stopped.stderr.split("To go on: ")[1].splitlines()[0])
    assert {"cpu", "--vectors=mine.py"} <= set(command) and "--budget" not in command
    assert "--checker 'my check.py:verdict'" in cli("status", "./-a run").stdout
    assert cli(*command[1:]).exit_code == 0 and json.loads(cli("status", "./-a run", "--json").stdout)["finished"]


def test_a_report_leaves_a_figure_that_is_the_users(cli, finished, tmp_path):
    run = shutil.copytree(finished.path, tmp_path / "run", ignore=shutil.ignore_patterns(".*"))
    for figure in (figures := list(run.glob("figures/*.pdf"))):
        figure.write_text("mine")
    assert cli("report", run).exit_code == 0
    assert {figure.read_text() for figure in figures} == {"mine"}
