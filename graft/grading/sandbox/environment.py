"""The environment of a grading subprocess, which holds no secrets."""

import os
import re

# A secret can have any name, so only what a program needs to find its files and libraries is passed on.
_NEEDED = re.compile(
    r"\w*PATH|(?:\w+_)?HOME|\w+_(?:DIR|ROOT|PREFIX|NUM_THREADS|VISIBLE_DEVICES)|(?:PYTHON|LC_|LD_|DYLD_|XDG_)\w*"
    r"|USER|LOGNAME|SHELL|TERM|LANG|LANGUAGE|TZ|TMP|TEMP|TMPDIR|VIRTUAL_ENV"
    r"|SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|USERNAME|USERPROFILE|APPDATA|LOCALAPPDATA",
    re.IGNORECASE,
)
_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH", re.IGNORECASE)
_FOR_CHECKERS = "GRAFT_CHECKER_"  # opens the name of a variable that the user sets for a checker


def is_passed_on(name: str) -> bool:
    """Whether a grading subprocess may see the environment variable of this name."""
    if name.startswith(_FOR_CHECKERS):
        return True
    return bool(_NEEDED.fullmatch(name)) and not _SECRET.search(name)


def without_secrets() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if is_passed_on(name)}
