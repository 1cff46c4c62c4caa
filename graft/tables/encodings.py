"""Which encoding a text file is in."""

import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from graft.errors import GraftError, log

_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# charset-normalizer scores Czech or Hungarian the same in Windows-1250 and 1252, and French too. Rather than refuse
# them all, a Windows-1252 reading is refused if it holds what Western languages do not write.
_NOT_WESTERN = re.compile(
    r"[¡-ÿ]{4}"  # another script
    r"|[Â-ß][\x80-¿]|[à-ï][\x80-¿]{2}"  # UTF-8 with a damaged byte
    r"|[ìù][a-z]|[a-z]{2}[cdklnr]ù|[èÈ][aeiouáí]|ø[íáì]"  # Czech and Croatian: ě ů č ř
    r"|[a-z][¹¿¾][a-z]|[a-z]³[aeouó][a-z]|a³[aoy]|[£¯][a-zó]{3}"  # Polish and Slovak: ą ż ľ ł Ł Ż
    r"|õ(?!e)|[ãr]þi|þ\b| ºi"  # Hungarian, Romanian and Turkish: ő ţ ş
)


def encoding_of(sample: bytes, path: Path, given: str | None) -> str:
    # By the library's measure LaTeX is a mess, so the threshold is only to tell UTF-16 from text full of NULs.
    candidates, threshold = (_NARROW + _WIDE, 3) if 0 in sample else (_NARROW, math.inf)
    matches = from_bytes(sample, threshold=threshold, cp_isolation=candidates)
    # UTF-16 in the wrong byte order still decodes, but to nothing that separates cells.
    sound = [match for match in matches if match.encoding in _NARROW or re.search("[\n,:]", str(match))]
    found = min(sound, key=lambda match: match.encoding != "utf_8", default=None)
    if found is not None and found.encoding != "cp1252":
        if given and sample.decode(given, "replace").lstrip("\ufeff") != str(found).lstrip("\ufeff"):
            raise GraftError(f"{path} is {found.encoding.replace('_', '-')}, not {given}. Leave out --encoding.")
        return found.encoding
    if given:
        if 0 in " ".encode(given) and 0 not in sample:
            raise GraftError(f"{path} is not {given}. Name its encoding with --encoding.")
        return given
    if found is None or _NOT_WESTERN.search(sample.decode("latin-1")):
        raise GraftError(
            f"{path} is a binary file, damaged, or in an encoding that cannot be told. "
            "Save it as UTF-8, or name its encoding, as in --encoding cp1250."
        )
    log.warning("%s is not UTF-8; reading it as Windows-1252. If it is in another, name that with --encoding.", path)
    return found.encoding
