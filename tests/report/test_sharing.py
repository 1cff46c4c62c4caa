"""A page holds no path and no secret, and the commands that it prints work."""

import html
import json
import re
import shlex
import shutil

import pytest

import graft
from graft.analyses.contents import Contents
from graft.analyses.publish import repeat_command
from graft.analyses.repeating import repeat_commands
from graft.report.privacy import name_of, without_paths
from graft.store.header import Header, ModelFacts
from graft.study import Study
from tests.support.helpers import exported, write_jsonl
from tests.support.planted import imported, planted_rows

pytestmark = pytest.mark.usefixtures("undrawn")
CHECKER = "def check(problem, response):\n    return problem.gold in response\n"
VECTOR = "import graft\n\n@graft.vector('halved')\ndef halved(site, rng):\n    return site.last / 2\n"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("No such file: '/home/Ann Lee/keys/a.txt'", "No such file: 'a.txt'"),
        ("/data/x/a.jsonl repeats /data/y/b.jsonl, line 3", "a.jsonl repeats b.jsonl, line 3"),
        ('File "C:\\Users\\ann\\check.py"', 'File "check.py"'),
        ("'C:\\\\Users\\\\ann\\\\a.txt' and \\\\host\\share\\b.txt", "'a.txt' and b.txt"),
        ("at file:///home/ann/a.txt and ~/b/c.txt", "at a.txt and c.txt"),
        *[(text, text) for text in ("zero@26/step:4 of org/model", "/no_think", "1/2 </s> \\boxed{}", "http://h/v1")],
    ],
)
def test_a_path_becomes_its_last_name(text, shown):
    assert without_paths(text) == shown


def test_a_hub_name_stays_whole():
    assert list(map(name_of, ["org/model", "/a/b c/model", "D:\\a\\b.csv"])) == ["org/model", "model", "b.csv"]


def test_no_page_holds_a_folder_or_a_stored_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (home := tmp_path / "private home").mkdir()
    (home / "model").mkdir()
    (home / "check.py").write_text(f"def check(problem, response):\n    raise OSError({str(home / 'gone.txt')!r})\n")
    runs = [
        imported(home / "a" / "run", planted_rows(3)[:8], model=home / "model", checker=home / "check.py"),
        imported(home / "b" / "run", planted_rows(4), model=home / "model"),
    ]
    header = json.loads((file := runs[0].path / "run.json").read_text())
    keys = {"api_key": "hunter2", "extra": {"Authorization": "hunter3"}, "user": "hunter4abcdefghijklmnop"}
    header["settings"] |= {"request_args": {**keys, "min_p": 0.25}, "system": f"Read {home}/rules.txt"}
    header["notes"] = [f"{home}/a/run.jsonl has a fault."]
    file.write_text(json.dumps(header))
    header = json.loads((file := runs[1].path / "run.json").read_text())
    header["settings"]["request_args"] = {}  # a setting that one log leaves open is not said to differ
    file.write_text(json.dumps(header))
    graft.compare(runs, to="both.html")
    run = graft.open_run(runs[0].path)
    pages = [run.report().read_text(), run._repr_html_(), (tmp_path / "both.html").read_text()]
    assert "gone.txt" in pages[0] and "min_p" in pages[0] and "request_args differs" in pages[2]
    assert not [word for page in pages for word in (tmp_path.name, "private", "hunter") if word in page]


def run_as_printed(cli, commands):
    for command in re.split(r"\n(?=graft )", commands):
        result = cli(*shlex.split(command.replace("VECTORS_FILE", "mine.py"))[1:])
        assert result.exit_code == 0, (command, result.stderr)


def test_the_commands_that_resume_and_repeat_a_run_work(cli, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(study.model, "tiny")
    shutil.copy(study.data, "sums.jsonl")
    (tmp_path / "check.py").write_text(CHECKER)
    (tmp_path / "mine.py").write_text(VECTOR)
    asked = study.replace(model="tiny", data="sums.jsonl", limit=4, probes=0, out="first", checker="check.py")
    asked = asked.replace(vectors="mine.py", grafts="halved", stop=["a, b", "--\n"], end_loops=False, prefill="So")
    graft.run(asked, budget=1, batch_size=1)
    run_as_printed(cli, graft.status("first")["command"])
    assert graft.status("first")["finished"]
    printed = re.search(r"<pre>(.*?)</pre>", (tmp_path / "first/report.html").read_text(), re.DOTALL)[1]
    run_as_printed(cli, html.unescape(printed))
    first, again = graft.open_run("first"), graft.open_run("first-again")
    assert again.settings == first.settings and exported(again) == exported(first)


def test_the_commands_that_repeat_an_import_and_its_run_work(cli, checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(checkpoint, "tiny")
    rows = [{"ask": f"Q{i}", "gold": "1", "responses": ["\\boxed{2}", f"So \\boxed{{{i}}}"]} for i in range(3)]
    graft.import_run(write_jsonl(tmp_path / "log.jsonl", rows), "first", question_column="ask", gold_is="text")
    first = graft.run(out="first", model="tiny", max_new_tokens=4, grafts="zero", probes=0)
    run_as_printed(cli, repeat_command(Contents(first.path)))
    assert exported(graft.open_run("first-again")) == exported(first)


def test_a_repeat_has_no_flag_that_would_be_refused_or_overridden():
    study = Study(preset="paper", twin_count=3, request_args={"api_key": "x"})
    (command,) = repeat_commands(Header(study, model=ModelFacts("endpoint:1")), "again")
    words = shlex.split(command)
    assert {"--top-k=0", "--balance=none", "--end-loops", "--endpoint"} <= set(words)
    assert not [word for word in words if word.startswith(("--twin", "--request-args", "--revision"))]
