"""An import with `--steps` keeps every step apart, and adds to a history whole or not at all."""

import io
import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

import graft
from graft.analyses.contents import Contents
from graft.errors import GraftError
from graft.pipeline.importing import build_run
from graft.pipeline.regrade import regrade_run
from graft.rollouts import ImportOptions
from graft.store.folder import Folder
from graft.store.history import read_history
from tests.support.helpers import assert_refused, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")


def visit(problem, step, answers, **more):
    """Replies are short, so that other samples and other steps agree with them by chance."""
    row = {"id": f"p{problem}", "question": f"What is {problem} less {problem - 7}?", "gold": "7", "step": step}
    return [{**row, "text": f"\\boxed{{{answer}}}", **more} for answer in answers]


def add(out, *files, steps="all", grades=None, **settings):
    build_run(files, out, graft.Study(**settings), ImportOptions(steps=steps, grades=grades))


def counts(out):
    """Samples and right samples, by problem id and step."""
    run = Contents(out)
    return {
        (problem.id, step): (samples, right)
        for problem in run.problems
        for step, samples, right in zip(*(it.tolist() for it in run.history.counts(problem.key)), strict=True)
    }


def verdicts(out):
    run = Contents(out)
    return {problem.id: verdict for problem, verdict in zip(run.problems, run.verdicts, strict=True)}


def contents(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_a_problem_has_the_verdict_of_its_own_last_step(cli, tmp_path):
    rows = [*visit(1, 9, [1, 2]), *visit(1, 2, [7, 7]), *visit(2, 2, [1, 1]), *visit(2, 4, [1, 7]), *visit(3, 1, [7])]
    file, out = write_jsonl(tmp_path / "log.jsonl", rows), tmp_path / "run"
    assert_refused(cli("import", file, "--out", out), "--steps all", "with --step.")
    assert cli("import", file, "--out", out, "--steps", "all").exit_code == 0
    assert verdicts(out) == {"p1": "unsolved", "p2": "solved", "p3": "solved"}
    key = Contents(out).problems[0].key
    found = [(step, chain.arm, grade.answer) for step, chain, grade in read_history(out).all_chains(key)]
    assert found == [(2, "sample:0", "7"), (2, "sample:1", "7"), (9, "sample:0", "1"), (9, "sample:1", "2")]
    assert read_history(out).chains(key, 4) == []
    assert_refused(cli("import", file, "--out", out), "is a history", "--steps")
    assert_refused(cli("run", "--out", out, "--model", "any"), "is a history", "--step N")


def test_steps_that_are_batches_of_other_problems_need_the_flag_too(tmp_path):
    file = write_jsonl(tmp_path / "log.jsonl", [*visit(1, 1, [7]), *visit(2, 2, [7])])
    with pytest.raises(GraftError, match="--steps all"):
        graft.import_run(file, tmp_path / "run")


@pytest.mark.parametrize("seed", range(3))
def test_any_split_and_order_of_the_rows_gives_the_same_history(tmp_path, seed):
    rng = random.Random(seed)
    rows = [
        row
        for step in range(6)
        for problem in rng.sample(range(10, 30), 8)
        for row in visit(problem, step, rng.choices([7, 1, 2], k=rng.randint(1, 6)))
    ]
    samples = Counter((row["id"], row["step"]) for row in rows)
    right = Counter((row["id"], row["step"]) for row in rows if "7" in row["text"])
    add(tmp_path / "whole", write_jsonl(tmp_path / "whole.jsonl", rows))
    rng.shuffle(rows)
    files = [write_jsonl(tmp_path / f"part-{part}.jsonl", rows[part::5]) for part in range(5)]
    for file in [*files, files[1]]:
        add(tmp_path / "parts", file)
    assert counts(tmp_path / "parts") == counts(tmp_path / "whole") == {at: (samples[at], right[at]) for at in samples}
    assert Contents(tmp_path / "parts").study.k == Contents(tmp_path / "whole").study.k


def test_a_file_that_comes_again_adds_only_what_is_new(tmp_path):
    rows, out = [*visit(1, 1, [7, 7, 1]), *visit(1, 2, [7, 1])], tmp_path / "run"
    file = write_jsonl(tmp_path / "log.jsonl", rows)
    add(out, file, steps="1-1")
    assert counts(out) == {("p1", 1): (3, 2)}
    add(out, file, file)
    before = contents(out)
    add(out, file)
    add(out, Path(shutil.copy(file, tmp_path / "copy.jsonl")))
    assert contents(out) == before
    add(out, write_jsonl(file, [*rows, *visit(1, 2, [7])]))
    assert counts(out) == {("p1", 1): (3, 2), ("p1", 2): (3, 2)}


def test_a_new_file_beside_an_old_one_keeps_its_own_rewards(tmp_path):
    old = write_jsonl(tmp_path / "old.jsonl", visit(1, 1, [7], reward=0))
    add(tmp_path / "run", old, grades="source")
    add(tmp_path / "run", write_jsonl(tmp_path / "new.jsonl", visit(1, 1, [7], reward=1)), old)
    assert counts(tmp_path / "run") == {("p1", 1): (2, 1)}


def test_long_replies_are_known_in_a_file_that_was_written_again(tmp_path):
    rows = [row | {"text": f"Try {at}. " * 20 + row["text"]} for at, row in enumerate(visit(1, 1, [7, 1, 7]))]
    add(tmp_path / "run", write_jsonl(tmp_path / "a.jsonl", rows))
    add(tmp_path / "run", write_jsonl(tmp_path / "b.jsonl", rows[::-1]))
    assert counts(tmp_path / "run") == {("p1", 1): (3, 2)}


def test_adding_opens_no_earlier_file_and_no_stored_chain(tmp_path, monkeypatch):
    out, first = tmp_path / "run", write_jsonl(tmp_path / "a.jsonl", visit(1, 1, [7, 1]))
    second = write_jsonl(tmp_path / "b.jsonl", [*visit(1, 1, [2]), *visit(2, 2, [7, 1])])
    add(out, first)
    opened, plain = [], io.open
    monkeypatch.setattr(io, "open", lambda file, *rest, **more: opened.append(file) or plain(file, *rest, **more))
    add(out, second)
    assert Contents(out).summary.problems == 2
    assert str(second) in map(str, opened)
    assert not [file for file in map(str, opened) if file == str(first) or "steps/chains" in file]


def test_golds_that_conflict_between_files_leave_the_problem_out_for_good(tmp_path):
    out = tmp_path / "run"
    add(out, write_jsonl(tmp_path / "a.jsonl", [*visit(1, 1, [7]), *visit(2, 1, [7])]))
    add(out, write_jsonl(tmp_path / "b.jsonl", visit(1, 2, [7], gold="8")))
    add(out, write_jsonl(tmp_path / "c.jsonl", [*visit(1, 3, [7]), *visit(2, 3, [1])]))
    assert counts(out) == {("p2", 1): (1, 1), ("p2", 3): (1, 0)}
    assert len(read_history(out).keys) == 1
    assert Folder(out).read_header().left_out == {"conflicting_golds": 1}


def test_an_addition_is_graded_as_the_history_was(tmp_path):
    out = tmp_path / "run"
    files = [write_jsonl(tmp_path / f"log-{step}.jsonl", visit(1, step, [1, 2], reward=1)) for step in (1, 2)]
    add(out, files[0], grades="source", k=1, model="mine")
    with pytest.raises(GraftError, match="without --stop"):
        add(out, files[1], stop=["END"])
    add(out, files[1])
    assert counts(out) == {("p1", 1): (2, 2), ("p1", 2): (2, 2)}
    assert (Contents(out).study.k, Contents(out).header.model_name) == (1, "mine")


@pytest.mark.parametrize(("step", "said"), [(None, "states no step"), ("final", "no whole"), (2**70, "no whole")])
def test_a_step_that_has_no_order_is_refused_and_nothing_changes(tmp_path, step, said):
    add(tmp_path / "run", write_jsonl(tmp_path / "a.jsonl", visit(1, 1, [7])))
    before = contents(tmp_path / "run")
    with pytest.raises(GraftError, match=f"line 2.*{said}"):
        add(tmp_path / "run", write_jsonl(tmp_path / "b.jsonl", [*visit(1, 2, [7]), *visit(1, step, [7])]))
    assert contents(tmp_path / "run") == before


def loose_log(tmp_path):
    """Strict grading takes no answer from a last sentence."""
    rows = [row for step in (1, 2) for row in visit(1, step, [7]) + visit(1, step, [7], text="That leaves 7 pens.")]
    return write_jsonl(tmp_path / "loose.jsonl", rows)


def test_a_regrade_reaches_every_step_and_later_ones_follow_it(cli, tmp_path):
    out = tmp_path / "run"
    add(out, loose_log(tmp_path))
    assert set(counts(out).values()) == {(2, 2)}
    assert cli("grade", out, "--strict").exit_code == 0
    add(out, write_jsonl(tmp_path / "b.jsonl", visit(1, 3, [7], text="That leaves 7 pens.")))
    assert counts(out) == {("p1", 1): (2, 1), ("p1", 2): (2, 1), ("p1", 3): (1, 0)}
    assert len(list((out / "steps" / "visits").glob("*.npz"))) == 2


@pytest.mark.parametrize("part", ["chains/*.jsonl", "visits/*.jsonl", "visits/*.npz"])
def test_a_damaged_file_is_named(tmp_path, part):
    add(tmp_path / "run", loose_log(tmp_path))
    (file,) = (tmp_path / "run" / "steps").glob(part)
    file.write_bytes(file.read_bytes().replace(b"p", b"q"))
    with pytest.raises(GraftError, match=f"{file.name} is damaged"):
        list((history := read_history(tmp_path / "run")).all_chains(history.keys[0]))


def test_disagreements_are_those_of_the_last_steps(tmp_path):
    add(tmp_path / "run", write_jsonl(tmp_path / "a.jsonl", [*visit(1, 5, [7], score=0), *visit(2, 1, [7], score=0)]))
    add(tmp_path / "run", write_jsonl(tmp_path / "b.jsonl", [*visit(1, 2, [7], score=1), *visit(2, 2, [7], score=1)]))
    rows = map(json.loads, (tmp_path / "run" / "disagreements.jsonl").read_text().splitlines())
    assert [(row["problem_id"], row["step"]) for row in rows] == [("p1", 5)]


def test_the_count_of_disagreements_says_which_visits_it_covers(cli, tmp_path):
    log = write_jsonl(tmp_path / "a.jsonl", [*visit(1, 1, [7], score=0), *visit(1, 2, [7], score=0)])
    assert "grades in the last visits: 1," in cli("import", log, "--steps", "all", "--out", tmp_path / "all").stdout
    assert "grades: 1," in cli("import", log, "--step", 1, "--out", tmp_path / "one").stdout


def killed_copies(out, work):
    """Copies of `out` as a kill would leave it before each change that `work` makes to the disk."""
    copies, copying = [], False

    def watched(change):
        def after_a_copy(*arguments, **keywords):
            nonlocal copying
            if not copying and out.exists():
                copying = True
                copies.append(shutil.copytree(out, out.with_name(f"killed-{len(copies)}")))
                copying = False
            return change(*arguments, **keywords)

        return after_a_copy

    with pytest.MonkeyPatch.context() as patch:
        for name in ("write", "replace", "rename", "mkdir", "rmdir", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        work()
    return copies


@pytest.mark.parametrize("doing", ["first import", "addition", "regrade"])
def test_a_kill_at_any_write_leaves_the_old_history_or_the_new(tmp_path, doing):
    out = tmp_path / "run"
    file = write_jsonl(tmp_path / "b.jsonl", [*visit(1, 2, [1]), *visit(2, 3, [7, 1], score=1)])

    def state(folder):
        if not (folder / "run.json").exists() and not (folder / ".graft-staged").exists():
            return None
        header = Folder(folder).read_header()
        return counts(folder), verdicts(folder), header.imported, header.study.strict

    def work(folder):
        return regrade_run(folder, strict=True) if doing == "regrade" else add(folder, file)

    if doing != "first import":
        add(out, loose_log(tmp_path))
    before = state(out)
    copies = killed_copies(out, lambda: work(out))
    after, seen = state(out), []
    for copy in copies:
        seen.append([before, after].index(state(copy)))
        work(copy)
        assert state(copy) == after
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}
