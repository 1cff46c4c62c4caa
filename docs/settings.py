"""Writes the manual's table of settings from their declarations: python docs/settings.py"""

import re
from pathlib import Path

from graft import Study

PAGE = Path(__file__).with_name("running.md")


def table() -> str:
    declared = Study.declared()
    groups = list(dict.fromkeys(setting.group for setting in declared.values()))
    rows = [["Group", "Setting", "Default", "Meaning", "Role"], ["---"] * 5]
    for name, setting in sorted(declared.items(), key=lambda item: groups.index(item[1].group)):
        meaning = setting.help.replace("*", "\\*")  # a pair of them would be emphasis
        rows.append([setting.group, f"`{name}`", Study.default_in_words(name), meaning, setting.role.value])
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows)


def updated(page: str) -> str:
    return re.sub(r"^\| Group \| Setting .*?\n(?=\n)", lambda _: table(), page, flags=re.MULTILINE | re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
