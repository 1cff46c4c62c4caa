"""Which encoding a text file is in."""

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
    r"|[ìù][a-z]|[èÈ][aeiouáí]|ø[íáì]|õ(?!e)|ãþ| ºi|[a-z]{3}[³¹]|[a-z][³¹¿¾][a-zó]{2}"  # ě ů č ř ő ţ ş ł ą ż ľ
)


def encoding_of(sample: bytes, path: Path, given: str | None) -> str:
    # LaTeX is a mess by the library's measure, so the threshold is one that only control characters reach.
    candidates = _NARROW + _WIDE if 0 in sample else _NARROW
    matches = from_bytes(sample, threshold=3, cp_isolation=candidates, enable_fallback=False)
    found = next((match for match in matches if match.encoding == "utf_8"), matches.best())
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
