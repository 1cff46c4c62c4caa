"""The manual's examples, on stand-ins for the large models and data sets that they name.

The tutorial and the path for curating are run by `test_paths.py`.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main

import graft
from graft.cli import app
from tests.analyses.fragility.test_predict import planted
from tests.support.helpers import exported, write_jsonl

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "experiments/README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands
pytestmark = pytest.mark.usefixtures("undrawn")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = (line.removeprefix(".venv/bin/") for block in blocks(page, "sh") for line in block.splitlines())
    words = (shlex.split(line, comments=True)[1:] for line in lines if line.startswith("graft "))
    return [line[: line.index(">")] if ">" in line else line for line in words]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_commands_parse(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
    for name, *arguments in commands(page):
        COMMANDS[name].make_context(name, arguments)


def test_every_command_setting_and_public_name_is_in_the_manual():
    api, manual = (ROOT / "docs/api.md").read_text(), "".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS if f"`graft {name}" not in api] == []
    assert [name for name in graft.__all__ if not re.search(rf"`(graft\.)?{name}\b", api)] == []
    assert [name for name in graft.Study.model_fields if f"`{name}`" not in manual and "_column" not in name] == []
    assert f"version: {graft.__version__}\n" in (ROOT / "CITATION.cff").read_text()


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text()
    unlisted = [page.name for page in ROOT.glob("docs/*.md") if f"]({page.name}" not in index]
    assert unlisted == ["README.md"]


@pytest.mark.parametrize("name", ["mechanism", "interventions", "twins", "fragility", "predicting"])
def test_a_pages_commands_run_in_order(name, finished, checkpoint, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {"id": 1234 + i, "question": f"Ann has {i} pens. What is that, modulo 4?", "answer": i % 4} for i in range(2)
    ]
    write_jsonl(tmp_path / "gsm8k", rows)
    (tmp_path / "new.csv").write_text("question\nHow much?\nHow many?\n")
    if name == "mechanism":
        shutil.copytree(finished.path, "runs/first")
    elif name == "predicting":
        planted(tmp_path / "runs/first", 30)
    lines = [line for line in commands(ROOT / f"docs/{name}.md") if "--encoder" not in line]
    lines = [[*line, "--samples=2"] if line[0] == "locate" else line for line in lines]
    for line in lines:
        small = ["--model", checkpoint, "--max-new-tokens", 4] if line[0] == "run" else []
        result = cli(*line, *small)
        assert result.exit_code == 0, (line, result.stderr)
    assert lines


def test_the_python_examples(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = graft.run
    monkeypatch.setattr(
        graft, "run", lambda **asked: run(study, **asked | {"data": study.data, "limit": 3}), raising=False
    )
    for page in ("api", "vectors"):
        exec(blocks(ROOT / f"docs/{page}.md", "python")[0], {})
    Path("check.py").write_text(blocks(ROOT / "docs/hosted.md", "python")[0])
    checked = graft.run(grafts="flipped", checker="check.py", scope="all", out="own")
    assert {row["outcome"] for row in exported(checked) if row["arm"] == "flipped@1"} == {"no_answer"}


def test_the_examples_of_extending_are_those_that_the_tests_run():
    examples = [ROOT / f"tests/analyses/extensions/{name}.py" for name in ("new_retry", "new_analysis")]
    assert blocks(ROOT / "docs/architecture.md", "python") == [example.read_text() for example in examples]
