"""What spares a large run time hides no change and alters no result."""

import json
import os
import shutil

import pytest

import graft
from graft.grading import ahead
from graft.grading.rules import Rules
from graft.pipeline import execute, regrade
from graft.records import Chain, Problem
from graft.store.ledger import Ledger
from tests.support.helpers import no_figures, write_jsonl


class LongWayError(Exception):
    pass


@pytest.fixture(scope="module")
def original(study, checkpoint, tmp_path_factory):
    home = tmp_path_factory.mktemp("growth")
    data = write_jsonl(home / "data.jsonl", [{"question": f"What is {n}?", "answer": str(n)} for n in range(3)])
    model = shutil.copytree(checkpoint, home / "model")
    brief = study.replace(model=model, data=data, k=1, grafts=(), controls=(), max_new_tokens=2)
    with no_figures():
        return brief, graft.run(brief, out=home / "run")


@pytest.fixture
def copy(original, tmp_path, monkeypatch):
    def refuse(*_):
        raise LongWayError

    monkeypatch.setattr("graft.pipeline.prepare.prepare", refuse)
    return shutil.copytree(original[1].path, tmp_path / "run")


def test_a_finished_run_is_not_read_again(original, copy, monkeypatch):
    study, run = original
    monkeypatch.delattr(Ledger, "refresh")
    assert graft.run(out=copy).summary() == graft.run(study, out=copy).summary() == run.summary()


def flip_a_bit(file):
    """As a disk would, leaving the size and time."""
    before, data = file.stat(), bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "name", ["chains/*", "grades/*", "prompts/*", "problems.jsonl", "report.html", ".finished.json"]
)
@pytest.mark.parametrize("change", [flip_a_bit, os.remove])
def test_a_changed_file_is_noticed(copy, name, change):
    change(next(copy.glob(name)))
    with pytest.raises(LongWayError):
        graft.run(out=copy)


@pytest.mark.parametrize("change", [{"k": 2}, {"max_new_tokens": 3}, {"layer": 0}, {"strict": True}, {"shard": "0/2"}])
def test_a_changed_setting_is_noticed(copy, change):
    with pytest.raises(LongWayError):
        graft.run(out=copy, **change)


def test_a_new_shard_or_grader_is_noticed(copy, monkeypatch):
    new = shutil.copy(next(copy.glob("chains/*")), copy / "chains/new.checked.jsonl")
    with pytest.raises(LongWayError):
        graft.run(out=copy)
    new.unlink()
    monkeypatch.setattr("graft.grading.VERSION", -1)
    with pytest.raises(LongWayError):
        graft.run(out=copy)


def test_a_changed_gold_or_model_is_noticed(original, copy):
    home = original[1].path.parent
    rows = list(map(json.loads, (home / "data.jsonl").read_text().splitlines()))
    write_jsonl(home / "data.jsonl", [rows[0] | {"answer": "9"}, *rows[1:]])
    with pytest.raises(LongWayError):
        graft.run(original[0], out=copy)
    flip_a_bit(home / "model/model.safetensors")
    with pytest.raises(LongWayError):
        graft.run(out=copy)


@pytest.mark.parametrize("change", [flip_a_bit, os.remove])
def test_damage_during_a_run_earns_no_receipt(study, tmp_path, monkeypatch, undrawn, change):
    monkeypatch.setattr(execute, "_measure_noise", lambda *_: change(next(tmp_path.glob("grades/*"))))
    graft.run(study, out=tmp_path, limit=1, k=1, grafts=(), controls=(), max_new_tokens=2)
    assert not (tmp_path / ".finished.json").exists()


def test_other_cores_give_the_same_grades_in_order(monkeypatch):
    problem, texts = Problem("p", "?", "3"), [f"The answer is {n % 5}." for n in range(40)]
    chains = [(problem, Chain(problem.key, f"sample:{n}", text)) for n, text in enumerate(texts)]
    alone = list(regrade.grade_chains(chains, Rules()))
    for name, value in {"_ALONE": 3, "_BATCH_CHAINS": 4, "usable_cores": lambda: 2}.items():
        monkeypatch.setattr(ahead, name, value)
    algebra = problem, Chain(problem.key, "greedy", "\\boxed{\\sqrt{x^2+1}-\\sin x}")
    found = list(ahead.graded_ahead([*chains, algebra], Rules()))
    assert [chain for _, chain, _ in found] == [chain for _, chain in [*chains, algebra]]
    assert [grade for *_, grade in found] == [None] * 3 + [graded.grade for _, graded in alone[3:]] + [None]
