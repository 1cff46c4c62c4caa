"""What a setting says about itself. Flags, help, the manual, storing, resuming and comparing all follow from it."""

from dataclasses import dataclass
from enum import Enum


class Role(Enum):
    """The values are the manual's words."""

    FIXED = "fixed"  # a change would make new chains unlike the stored ones, so a resume refuses it
    COMPARED = "compared"  # may change on a resume; like a fixed one, it makes two runs' rates unlike
    SOURCE = "source"  # says where the problems come from
    STORED = "stored"  # may change on a resume, and leaves two runs' rates alike
    UNSTORED = "not stored"  # a folder can never supply it, so a folder cannot run code or name a host


@dataclass(frozen=True)
class Setting:
    """A setting's declaration, besides its type and its default value."""

    group: str  # its heading in the help and the manual
    role: Role
    help: str  # in full sentences
    default: str | None = None  # in words, where the value does not say it
    also: str = ""  # the commands besides `run` that take it
    metavar: str | None = None  # what stands for its value in the help, if that is no plain number
    path: bool = False  # in a study file, it is looked for beside the file first
    only_with: str | None = None  # the setting without which it changes nothing
    repeated: bool = False  # its flag may be given several times

    def goes_with(self, command: str) -> bool:
        return command in ("run", *self.also.split())
