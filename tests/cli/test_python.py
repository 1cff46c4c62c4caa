"""Each command in Python gives what it prints."""

import ast
import inspect
import json

import pytest

import graft
from tests.analyses.fragility.test_predict import planted
from tests.support.helpers import exported, parse_jsonl, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")
ROWS = [
    {"id": f"q{i}", "question": f"Žluťoučký kůň úpěl {i} ódy?", "answer": i, "responses": ["1", "2"]} for i in range(3)
]


def test_import_and_compare(cli, tmp_path):
    source = write_jsonl(tmp_path / "rollouts.jsonl", ROWS)
    run = graft.import_run(str(source), tmp_path / "a", temperature=0.6)
    assert cli("import", source, "--out", tmp_path / "b", "--temperature=0.6").exit_code == 0
    assert exported(run) == exported(tmp_path / "b") and run.settings == graft.open_run(tmp_path / "b").settings
    printed = cli("compare", run.path, tmp_path / "b", "--json", "--to", tmp_path / "cli.md").stdout
    assert graft.compare([run, tmp_path / "b"], to=tmp_path / "own.md") == json.loads(printed)
    assert (tmp_path / "own.md").read_text() == (tmp_path / "cli.md").read_text()


def test_twins(cli):
    printed = parse_jsonl(cli("twins", "builtin", "--limit=2", "--rewrites=rename,typos", "--twin-count=2").stdout)
    assert (
        printed
        and json.loads(json.dumps(graft.twins("builtin", limit=2, rewrites=["rename", "typos"], twin_count=2)))
        == printed
    )


def test_predict(cli, tmp_path):
    planted(tmp_path / "run", 30)
    assert graft.predict(tmp_path / "run", seeds=1) == json.loads(
        cli("predict", tmp_path / "run", "--seeds=1", "--json").stdout
    )
    new = write_jsonl(tmp_path / "new.jsonl", ROWS)
    assert graft.predict(tmp_path / "run", data=new) == parse_jsonl(
        cli("predict", tmp_path / "run", "--data", new).stdout
    )


def test_check(cli, checkpoint):
    printed = cli("check", checkpoint, "--limit=1", "--max-new-tokens=2", "--json").stdout
    assert graft.check(checkpoint, limit=1, max_new_tokens=2) == json.loads(printed)


def test_the_encoding_flag_reaches_every_reader(cli, checkpoint, tmp_path):
    def saved(name, rows):
        (tmp_path / name).write_bytes(
            "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode("iso8859_2")
        )
        return tmp_path / name

    source, flag, question = saved("rows.jsonl", ROWS), "--encoding=iso8859_2", ROWS[0]["question"]
    assert parse_jsonl(cli("problems", source, flag).stdout)[0]["question"] == question
    assert cli("import", source, "--out", tmp_path / "imported", flag).exit_code == 0
    twins = saved("twins.jsonl", [{"twin_of": "q0", "rewrite": "rephrase", "question": "Příliš žluté?", "answer": 0}])
    tiny = {"model": checkpoint, "k": 1, "grafts": (), "controls": (), "max_new_tokens": 1, "progress": False}
    run = graft.run(data=source, twins=twins, encoding="iso8859_2", out=tmp_path / "run", **tiny)
    assert run.problems[0].question == graft.open_run(tmp_path / "imported").problems[0].question == question
    assert exported(run, "twins")[0]["question"] == "Příliš žluté?"
    graded = saved("graded.jsonl", [{"id": "šť", "gold": "1", "response": "1"}])
    assert parse_jsonl(cli("grade", graded, flag).stdout)[0]["id"] == "šť"


def test_type_checkers_see_the_public_names_where_they_are():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(graft))) if isinstance(node, ast.ImportFrom)]
    typed = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    del typed["__version__"]
    assert sorted(typed) == sorted(graft.__all__)
    assert all(getattr(graft, name).__module__.startswith(module) for name, module in typed.items())
