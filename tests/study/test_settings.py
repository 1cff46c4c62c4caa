"""Each setting is declared once."""

import ast
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import graft

ROOT = Path(__file__).parents[2]


def test_the_manuals_table_is_up_to_date():
    page = (ROOT / "docs/running.md").read_text()
    assert runpy.run_path(str(ROOT / "docs/settings.py"))["table"]() in page, "Run: python docs/settings.py"


def test_a_class_name_has_one_meaning():
    trees = [ast.parse(path.read_text()) for path in (ROOT / "graft").rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


TRIAL = """
import json, sys
from dataclasses import replace
from pathlib import Path
from typer.testing import CliRunner
import graft
from graft.cli import app
from graft.pipeline.resuming import check_settings
from graft.store.folder import Folder

old, new = map(Path, sys.argv[1:])
Path("study.toml").write_text("wobble = 0.5")
study = graft.Study.from_file("study.toml")
header = Folder(new).read_header()
header = replace(header, study=header.study.replace(wobble=study.wobble))
Folder(new).write_header(header)
try:
    check_settings(old, Folder(old).read_header(), header.study)
except graft.GraftError as error:
    refusal = str(error)
helps = {name: CliRunner().invoke(app, [name, "--help"]).stdout for name in ("run", "import", "probe")}
bad = CliRunner().invoke(app, ["run", "--wobble=-1"]).stderr
warnings = graft.compare([old, new])["warnings"]
print(json.dumps([study.wobble, graft.open_run(old).settings["wobble"], refusal, helps, bad, warnings]))
"""


def test_a_new_setting_takes_one_line(tmp_path):
    shutil.copytree(ROOT / "graft", tmp_path / "graft")
    source = tmp_path / "graft/study/settings.py"
    line = '    wobble: Annotated[float, Field(ge=0), Setting("Decoding", FIXED, "Shakes it.", also="import")] = 0.25\n'
    source.write_text(source.read_text().replace("    top_k: ", line + "    top_k: ", 1))
    runs = [shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / name) for name in ("old", "new")]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", TRIAL, *runs], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    from_file, stored, refusal, helps, bad, warnings = json.loads(done.stdout)
    assert (from_file, stored) == (0.5, 0.25) and "wobble = 0.25" in refusal and "Bad wobble" in bad
    assert [name for name, text in helps.items() if re.search(r"--wobble.*Shakes it.*0\.25", text, re.DOTALL)] == [
        "run",
        "import",
    ]
    assert any(warning.startswith("wobble differs") for warning in warnings)


def test_a_command_refuses_a_setting_that_it_does_not_take(tmp_path):
    with pytest.raises(graft.GraftError, match="workers cannot be set here"):
        graft.import_run(tmp_path / "rollouts.jsonl", tmp_path / "run", workers=2)
