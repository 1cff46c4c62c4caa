"""No command writes over what a run was read from, or over a run's own files."""

import json
import shutil
from pathlib import Path

import pytest

import graft
from graft.store.guard import check_destination
from tests.support.helpers import assert_refused, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")


def rollouts(path, start=0):
    rows = [
        {"question": f"What is {i} + 1?", "answer": str(i + 1), "responses": ["\\boxed{1}", "\\boxed{2}"]}
        for i in range(start, start + 4)
    ]
    return write_jsonl(path, rows)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit_header(run, change):
    header = json.loads((run / "run.json").read_text())
    change(header)
    (run / "run.json").write_text(json.dumps(header))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder, with the runs `a` and `b`, which were imported from a.jsonl and b.jsonl."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr("graft.commands.open_run.Run.report", lambda run: None)
    for start, name in enumerate("ab"):
        graft.import_run(rollouts(Path(f"{name}.jsonl"), start), name)
    return folder


def test_each_writer_refuses_each_protected_path(project, cli):
    Path("soft.jsonl").symlink_to("a.jsonl")
    Path("hard.jsonl").hardlink_to("a.jsonl")
    Path("shard.jsonl").hardlink_to(next(Path("b").glob("chains/*")))
    Path("header.jsonl").symlink_to("b/run.json")
    Path("door").symlink_to("a")
    sources = ["a.jsonl", "a/../a.jsonl", project / "a.jsonl", "soft.jsonl", "hard.jsonl", "b.jsonl"]
    own = ["problems.jsonl", "disagreements.jsonl", "report.html", "repeats/chains/x.jsonl", "figures/x.csv"]
    own += ["locate/x/y.jsonl", "predictor/encoder/model.safetensors", "probes/x.md"]
    paths = [*sources, "shard.jsonl", "header.jsonl", *(f"{run}/{name}" for run in ("a", "b", "door") for name in own)]
    before = contents(project)
    for path in paths:
        for what in ("chains", "recovered", "activations"):
            with pytest.raises(graft.GraftError, match="itself"):
                graft.open_run("a").export(what, path)
        with pytest.raises(graft.GraftError, match="itself"):
            graft.compare(["a", "b"], to=path)
        with pytest.raises(graft.GraftError, match="itself"):
            graft.predict("a", data="builtin", to=path)
    assert_refused(cli("compare", "a", "b", "--to", "a/report.html"), "report.html")
    assert contents(project) == before


def test_a_run_that_is_far_away_keeps_its_files(project, tmp_path):
    far = shutil.copytree("b", tmp_path / "far/away/run")
    (far / "run.json").unlink()
    with pytest.raises(graft.GraftError, match="itself"):
        graft.open_run("a").export("chains", far / "problems.jsonl")


def test_the_table_beside_activations_is_guarded_too(project):
    run = graft.import_run(rollouts(Path("states.rows.jsonl")), "c")
    with pytest.raises(graft.GraftError, match=r"states\.rows\.jsonl is the source"):
        run.export("activations", "states.safetensors")


@pytest.mark.parametrize("name", ["data", "vectors", "checker", "model", "encoder"])
def test_what_the_call_names(project, name):
    (folder := Path("given")).mkdir()
    file = rollouts(folder / "x.jsonl", 9)
    given = {"data": file, "vectors": [str(file)], "checker": f"{file}:check"}.get(name, folder)
    with pytest.raises(graft.GraftError, match=f"--{name}"):
        check_destination(file, [Path("a")], {name: given})
    check_destination(file, [Path("a")])


@pytest.mark.parametrize("name", ["data", "twins", "model"])
def test_a_stored_folder_or_file(project, name):
    (folder := project / "saved").mkdir()
    (folder / "weights.safetensors").symlink_to(rollouts(project / "blob.jsonl", 9))  # as in the hub's cache
    edit_header(Path("a"), lambda header: header["settings"].update({name: str(folder)}))
    for path in (folder / "weights.safetensors", folder / "new.safetensors", project / "blob.jsonl"):
        with pytest.raises(graft.GraftError, match="part of the source"):
            check_destination(path, [Path("a")])
    inside = shutil.move("a", folder / "run")
    assert graft.open_run(inside).export("problems", inside / "table.csv").exists()


def test_a_source_that_was_renamed_and_has_grown(project):
    moved = Path("a.jsonl").rename("old.jsonl")
    moved.write_text(moved.read_text() + '{"question": "More?"}\n')
    with pytest.raises(graft.GraftError, match=r"read as .*a\.jsonl"):
        graft.open_run("a").export("chains", moved)


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("older", [False, True])
def test_a_project_that_was_moved_or_copied(project, tmp_path, carry, older):
    if older:
        edit_header(Path("a"), lambda header: header.pop("sources"))
    moved = carry(project, tmp_path / "moved")
    with pytest.raises(graft.GraftError, match="source itself"):
        graft.open_run(moved / "a").export("chains", moved / "a.jsonl")


def test_what_may_be_written(project):
    (other := Path("other")).mkdir()
    (other / "run.json").write_text("{}")  # another program's
    shutil.copy("a.jsonl", "kept.jsonl")  # as an export that kept every row
    for path in ("a/recovered.jsonl", "a/mine/chains.jsonl", "kept.jsonl", "other/figures/x.jsonl", "new/a.jsonl"):
        for what, rows in (("chains", 8), ("problems", 4)):
            assert len(graft.open_run("a").export(what, path).read_text().splitlines()) == rows
