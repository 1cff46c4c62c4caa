"""The manual's paths, run as their pages give them.

Commands on the demo run for real, and the output that a page quotes under them must be what they print. Where a
page names a real model or a download, a tiny model or made-up data stands in, and the command need only succeed.
"""

import json
import random
import re
import shlex
from pathlib import Path

import pytest

import graft
from tests.support.helpers import ROOT, parse_jsonl, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")
OMISSION = "…"  # alone on a line of quoted output, it stands for lines that the page leaves out
TINY_DEMO = "runs/tiny-demo"
DOWNLOADED = ("trainer.jsonl", "runs/history")  # what comes from the public training run


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    Path("experiments").symlink_to(ROOT / "experiments")


def stood_in(words, checkpoint):
    """The command with a tiny model in place of a real one, or None if it needs no model."""
    if words[0] == "run":
        return [*words, "--model", checkpoint, "--max-new-tokens", 12, "--nulls", 2]
    if words[0] == "patch" or "--lens" in words:
        return [word.replace("runs/demo", TINY_DEMO).replace("@26", "@1") for word in words]
    return words if words[0] == "direction" else None


def run_block(block, cli, checkpoint):
    """Runs a block of commands. Returns what they print, or None if a stand-in took part."""
    printed, is_real = "", True
    for line in block.splitlines():
        program, *words = shlex.split(line, comments=True)
        assert program == "graft", line
        file = None
        if ">" in words:
            *words, _, file = words
        small = stood_in(words, checkpoint)
        result = cli(*(small or words))
        assert result.exit_code == 0, (line, result.stderr)
        if file:
            Path(file).write_text(result.stdout)
        printed += result.output
        is_real = is_real and not small and not any(name in words for name in DOWNLOADED)
    return printed if is_real else None


def is_quoted_from(quoted, printed):
    """Spacing and line breaks aside, since they follow the terminal's width."""
    parts = re.split(rf"^{OMISSION}$", quoted, flags=re.MULTILINE)
    pattern = ".*".join(re.escape("".join(part.split())) for part in parts)
    return bool(re.fullmatch(pattern, "".join(printed.split()), re.DOTALL))


def follow(page, cli, checkpoint):
    """Does what the page says, from top to bottom. Returns how many quotations it checked."""
    printed, checked = None, 0
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, {})
        elif language == "csv":
            Path("mine.csv").write_text(block)
        elif language == "sh" and block.startswith("graft "):
            printed = run_block(block, cli, checkpoint)
        elif language == "text" and printed is not None:
            assert is_quoted_from(block, printed), f"{page} quotes:\n{block}\nBut the command prints:\n{printed}"
            checked += 1
    return checked


def unrelated_problems(count):
    """No two are siblings, so that some can be held out of a direction's fit."""
    rng = random.Random(0)
    questions = (" ".join("".join(rng.choices("abcdefgh", k=3)) for _ in range(4)) + "?" for _ in range(count))
    return [{"question": question, "answer": index % 4} for index, question in enumerate(questions)]


def make_tiny_demo(checkpoint):
    """A run of the tiny model, on the demo's problems that the tutorial looks inside."""
    named = [problem for problem in graft.load_problems("builtin") if problem.id in ("builtin-6", "builtin-151")]
    rows = [{"id": problem.id, "question": problem.question, "gold": problem.gold} for problem in named]
    graft.run(
        model=checkpoint,
        data=write_jsonl(Path("named.jsonl"), rows),
        out=TINY_DEMO,
        k=1,
        grafts="unit",
        layer=1,
        scope="all",
        controls="none",
        probes=0,
        twins="builtin",
        rewrites="rename",
        twin_count=2,
        prompt="{question}",
        max_new_tokens=6,
    )


def test_diagnose_and_explain(cli, checkpoint):
    make_tiny_demo(checkpoint)
    write_jsonl(Path("gsm8k"), unrelated_problems(4))
    Path("SVAMP.json").write_text(json.dumps(unrelated_problems(80)))

    assert follow("docs/tutorial.md", cli, checkpoint) == 3

    inside = graft.open_run(TINY_DEMO).summary()
    assert len(inside["patches"]) == len(inside["traces"]) == 1
    (steered,) = graft.open_run("runs/svamp").summary()["steering"]["vectors"]
    assert len(steered["doses"]) == 3 and steered["n"] > 0 and steered["fitted"] > 0


def test_curate(cli, checkpoint):
    accuracies = {"learning": [0, 0.25, 0.5, 0.5], "learnt": [0, 1, 1, 1], "never": [0, 0, 0, 0]}
    Path("acc_step_500.json").write_text(json.dumps(accuracies))

    assert follow("docs/curating.md", cli, checkpoint) == 3

    train, test, kept = (
        {problem.id for problem in graft.load_problems(file)} for file in ("train.jsonl", "test.jsonl", "next.parquet")
    )
    assert kept and kept <= train - test and test <= train
    assert [row["id"] for row in parse_jsonl(Path("learning.jsonl").read_text())] == ["learning"]


def test_a_changed_or_missing_line_of_output_is_noticed():
    printed = "58 of 150\nmissed\nReport: here\n"
    assert is_quoted_from("58 of 150 missed\n…\n", printed)
    assert not is_quoted_from("57 of 150 missed\n…\n", printed)
    assert not is_quoted_from("58 of 150\nReport: here\n", printed)
