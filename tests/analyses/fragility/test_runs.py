"""Twins through the commands: made, run, imported, exported and compared."""

import shutil

import pytest

import graft
from graft.records import BASELINES
from tests.support.helpers import assert_refused, exported, parse_jsonl, stored, write_jsonl
from tests.support.planted import imported, twin_rows

pytestmark = pytest.mark.usefixtures("undrawn")


def test_twins_join_a_run_and_stay_out_of_its_counts(twinned, study, tmp_path):
    alone = graft.run(study, data=twinned.settings["data"], out=tmp_path, probes=0).summary()
    found = twinned.summary()
    assert [found[key] for key in ("problems", "stratum", "recovery")] == [
        alone[key] for key in ("problems", "stratum", "recovery")
    ]
    greedy = [row for row in exported(twinned) if row["arm"] == "greedy"]
    solvable = [row["problem_id"] for row in greedy if row["correct"] and not row["twin_of"]]
    fails = {
        name: [not row["correct"] for row in greedy if row["twin_of"] == name and row["rewrite"] not in BASELINES]
        for name in solvable
    }
    assert found["fragility"]["solvable"] == len(solvable) > 0
    assert found["fragility"]["ccd"]["rate"] == pytest.approx(sum(sum(f) / 3 for f in fails.values()) / len(solvable))
    rows = {row["problem_id"]: row for row in exported(twinned, "problems")}
    assert {name: row["ccd"] for name, row in rows.items() if row["solvable"]} == {
        n: sum(f) / 3 for n, f in fails.items()
    }
    assert len(rows) == found["problems"] and all(row["verdict"] and row["robustness"] for row in rows.values())
    assert "M" not in {row["mark"] for row in found["fragility"]["invariance"]}


def test_printed_twins_are_the_built_in_ones_and_resume_runs_nothing(twinned, cli, tmp_path):
    copy, file = shutil.copytree(twinned.path, tmp_path / "run"), tmp_path / "twins.jsonl"
    printed = cli("twins", twinned.settings["data"], "--twin-count", 3)
    file.write_text(printed.stdout)
    assert "rename covers" in printed.stderr
    assert exported(graft.run(out=copy, twins=file)) == exported(twinned)
    file.unlink()
    assert exported(graft.run(out=copy)) == exported(twinned)
    file.write_text(printed.stdout)
    assert len(graft.run(out=copy, limit=3, twins=file).table("twins")) == 15
    assert len(stored(copy)) == len(stored(twinned.path))
    assert graft.run(out=copy, twins="none").summary()["fragility"] is None


def test_solvable_only_gives_ccd_and_nothing_paired(twinned, study, tmp_path):
    settings = {
        "data": twinned.settings["data"],
        "twins": "builtin",
        "twin_count": 3,
        "grafts": "none",
        "controls": "none",
    }
    run = graft.run(study, out=tmp_path, twin_scope="solvable", **settings)
    found = run.summary()["fragility"]
    assert found["ccd"] == twinned.summary()["fragility"]["ccd"]
    assert {row["mark"] for row in found["invariance"]} == {"M"}
    assert sum(bool(row["twin_of"]) for row in exported(run)) == 5 * found["solvable"]


def test_an_export_imports_to_the_same_fragility(twinned, tmp_path):
    again = imported(tmp_path / "again", exported(twinned)[::-1], k=3).summary()["fragility"]
    assert [again[key] for key in ("solvable", "ccd")] == [
        twinned.summary()["fragility"][key] for key in ("solvable", "ccd")
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [({"twin_of": "nobody"}, "unknown parent"), ({"gold": "77"}, "keeps the answer"), ({"rewrite": ""}, "its rewrite")],
)
def test_a_bad_twin_is_refused(change, words, study, cli, tmp_path):
    twin = {"id": "t", "twin_of": "p1", "rewrite": "rephrase", "question": "1 mod 4?", "gold": "1", **change}
    file = write_jsonl(tmp_path / "twins.jsonl", [twin])
    with pytest.raises(graft.GraftError, match=f"line 1.*{words}"):
        graft.run(study, out=tmp_path / "run", twins=file, limit=2 if "twin_of" in change else None)
    write_jsonl(file, [{"id": "p1", "question": "What?", "gold": "1", "text": "1"}, {**twin, "text": "1"}])
    assert_refused(cli("import", file, "--out", tmp_path / "run"), words)
    assert not (tmp_path / "run").exists()


def test_imported_twins_are_compared_and_never_replaced(checkpoint, cli, tmp_path):
    runs = [imported(tmp_path / name, twin_rows(40, seed), model=name).path for seed, name in enumerate("ab")]
    result = cli("compare", *runs, "--to", tmp_path / "page.html", "--format", "markdown")
    assert "Metric invariance" in result.stdout and "NM" in map(str.strip, result.stdout.split("|"))
    assert (tmp_path / "page.html").read_text().count("<img") == 4
    assert "rephrase twin of p0" in cli("show", runs[0], "p0-0").stdout
    assert any("rephrase" in warning for warning in graft.open_run(runs[0]).summary()["warnings"])
    unnamed = imported(tmp_path / "c", twin_rows(3))
    assert_refused(cli("run", "--out", unnamed.path, "--model", checkpoint, "--twins", "builtin"), "imported twins")
    assert parse_jsonl(cli("twins", "builtin", "--limit", 1, "--rewrites", "typos").stdout)[0]["rewrite"] == "typos"
