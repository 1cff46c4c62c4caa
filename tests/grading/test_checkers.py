"""Checkers, the Spearman example, and tries to the first success."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import graft
from graft.analyses.sampling.numbers import tries
from graft.grading.sandbox.checker import Checker, _worker
from graft.records import Problem
from tests.support.designs import design_of
from tests.support.helpers import assert_refused, exported, parse_jsonl, stored, write_jsonl
from tests.support.planted import table_of

EXAMPLE = Path(__file__).parents[2] / "experiments/spearman"
pytestmark = pytest.mark.usefixtures("undrawn")


def test_the_example_agrees_with_scipy_ties_included():
    check, rng, hits = runpy.run_path(str(EXAMPLE / "checker.py"))["check"], np.random.default_rng(0), 0
    for _ in range(1500):
        x, y = rng.integers(1, 5, (2, rng.integers(3, 7))).tolist()
        want = len(set(x)) > 1 and len(set(y)) > 1 and abs(stats.spearmanr(x, y).statistic - 0.5) < 1e-9
        assert check(None, f"X = {x}\nY = {y}")[0] == want
        hits += want
    assert hits > 20
    assert check(
        None, r"Try X = [1,1], Y = [1,1]. So $\mathbf{X} = \left(-1, \frac{1}{2}, 3.5\right)$ and **Y**: [1, 3, 2]"
    )[0]
    assert check(None, "X = [1, 2, 3]\nY = [__import__('os'), 1/0, 2]") is None


def test_a_checker_that_fails_is_never_wrong(tmp_path):
    (file := tmp_path / "c.py").write_text(
        "import os, sys\n"
        "def judge(problem, response):\n"
        "    print('noise')\n"
        "    while response == 'loop': pass\n"
        "    acts = {'raise': lambda: 1 / 0, 'exit': sys.exit, 'die': lambda: os._exit(1), 'text': lambda: 'wrong',\n"
        "            'hog': lambda: bytearray(1 << 32), 'none': lambda: None}\n"
        "    return acts.get(response, lambda: response == problem.columns['want'])()\n"
    )
    checker, problem = Checker.named(f"{file}:judge"), Problem("p", "q", "", columns={"want": "yes"})
    want = dict.fromkeys(("raise", "exit", "die", "text", "hog"), "error")
    want |= {"none": "no_answer", "<think>no</think>yes": "correct", "no": "wrong"}
    assert {text: checker.submit(problem, text, "eos").result().outcome for text in want} == want
    _worker(checker).seconds = 0.5
    assert checker.submit(problem, "loop", "eos").result().outcome == "timeout"
    with pytest.raises(graft.GraftError, match="no function check"):
        Checker.named(str(file))


def test_a_run_needs_its_checker_again_and_regrades_when_it_changes(checkpoint, cli, tmp_path):
    (file := tmp_path / "c.py").write_text("def check(problem, response):\n    raise KeyError('oops')\n")
    (data := tmp_path / "open.csv").write_text("question\nName a number.\nName another.\n")
    run = graft.run(model=checkpoint, data=data, checker=file, k=2, layer=1, max_new_tokens=6, out=tmp_path / "run")
    found = run.summary()
    assert (found["stratum"], found["undecided"]) == (0, 2) and any("KeyError('oops')" in w for w in found["warnings"])
    assert_refused(cli("run", "--out", run.path), "c.py:check", "--checker")
    assert_refused(cli("grade", run.path), "--checker")
    file.write_text("def check(problem, response):\n    return 'another' in problem.question\n")
    found = graft.run(out=run.path, checker=file).summary()
    assert (found["solved"], found["stratum"], found["recovery"]["curves"]["grafts"][0]["chance"]) == (1, 1, None)
    assert len(stored(run.path)) == len(exported(run.path))
    file.write_text("import nothing_of_the_kind")
    assert_refused(cli("run", "--out", run.path, "--checker", file), "nothing_of_the_kind")


def test_compare_shows_tries_to_the_first_success(cli, tmp_path):
    right, wrong = "X = [1, 2, 3]\nY = [1, 3, 2]", "X = [1, 2, 3]\nY = [3, 2, 1]"
    for name, texts in {"quick": [wrong, right, wrong], "never": [wrong, "No idea.", wrong]}.items():
        rows = [
            {"id": "plain", "question": "Spearman?", "text": text, "stop": "eos", "checker": "evil.py"}
            for text in texts
        ]
        file = write_jsonl(tmp_path / f"{name}.jsonl", rows)
        assert (
            cli(
                "import", file, "--out", tmp_path / name, "--model", name, "--checker", EXAMPLE / "checker.py"
            ).exit_code
            == 0
        )
    arguments = "compare", tmp_path / "quick", tmp_path / "never", "--to", tmp_path / "page.html"
    quick, never = (run["first_success"] for run in json.loads(cli(*arguments, "--json").stdout)["runs"])
    assert (quick["median"], never["median"], never["problems"][0]["censored"]) == (2, None, True)
    assert never["wrong_stated_as_final"]["hits"] == 2 and ">3" in cli(*arguments).stdout
    graded = cli("grade", write_jsonl(tmp_path / "r.jsonl", [{"response": right}]), "--checker", EXAMPLE / "checker.py")
    assert parse_jsonl(graded.stdout)[0]["correct"]


def test_the_example_study_runs(checkpoint, tmp_path):
    found = graft.run(EXAMPLE / "study.toml", model=checkpoint, max_new_tokens=4, k=2, out=tmp_path).summary()
    assert (found["first_success"]["n"], found["first_success"]["censored"]) == (5, 5)


def test_censoring_against_scipy():
    rng, design = np.random.default_rng(0), design_of(8, ())
    results = np.where(np.arange(8) < rng.integers(1, 9, (300, 1)), rng.random((300, 8)) < 0.2, -1)
    found = tries(table_of({f"sample:{i}": results[:, i] for i in range(8)}, design))
    solved = (results == 1).any(1)
    data = stats.CensoredData((results == 1).argmax(1)[solved] + 1, right=(results == 0).sum(1)[~solved])
    assert found.solved_by_try == pytest.approx(stats.ecdf(data).cdf.evaluate(np.arange(1, 9)))
