"""The help is written in sentences, and puts first what most people need."""

import re
import shlex

import pytest
import typer.main

from graft.cli import JOBS, app

COMMANDS = typer.main.get_command(app).commands


def test_the_commands_stand_under_the_three_jobs(cli):
    text = cli("--help").stdout
    sections = dict(re.findall(r"^(Diagnose|Explain|Curate) .*:\n((?:  .*\n)+)", text, re.MULTILINE))
    listed = {job: re.findall(r"^  (\w+) ", lines, re.MULTILINE) for job, lines in sections.items()}
    assert list(listed.values()) == [list(commands) for commands in JOBS.values()]
    assert "run" in listed["Diagnose"] and "patch" in listed["Explain"] and "export" in listed["Curate"]
    assert all(lines.endswith(".\n") and "..." not in lines for lines in sections.values())


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help(name, cli):
    command = COMMANDS[name]
    for parameter in command.params:
        words = re.sub(r" \[default: .*\]$", "", parameter.help)
        assert re.fullmatch(r"[A-Z]\S*( \S+){4,}\.", words), (parameter.name, words)

    text = cli(name, "--help").stdout
    example = shlex.split(re.search(r"Example:\n +(.*?)(?: > .*)?\n", text)[1])
    assert example[:2] == ["graft", name]
    command.make_context(name, example[2:])

    flags = re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)
    assert sorted(flags) == sorted(option.opts[0] for option in command.params if option.opts[0].startswith("--"))
    assert flags[: len(command.common)] == command.common and len(command.common) <= 7
    assert command.common or len(flags) <= 5
