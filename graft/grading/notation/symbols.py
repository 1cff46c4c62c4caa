r"""Split off a unit that is typeset in symbols, such as `\mathrm{erg\,s^{-1}}`."""

import re

_PREFIXED = "m g s A K mol Hz N Pa J W C V F S Wb T H L l eV pc yr Jy bar cal Ω b"
_OTHERS = "erg ergs dyn dyne dynes AU au ly sr rad arcsec arcmin mag atm torr amu Da dB Å Angstrom Angstroms h hr min"
_SYMBOLS = {prefix + unit for prefix in ("", *"fpnμmckMGT") for unit in _PREFIXED.split()} - {"b"} | {*_OTHERS.split()}
_START = re.compile(
    r"\\(?:text|mathrm|rm|AA)(?![A-Za-z])|Å"
    r"|(?<=[ ,;~])\\(?:mu|Omega)(?![A-Za-z])|\\mu(?= ?\\(?:text|mathrm))"
)
_NAMES = {r"\mu": "μ", "µ": "μ", r"\Omega": "Ω", r"\AA": "Å"}
_DRESS = re.compile(r"\\(?:text|mathrm|rm|cdot)(?![A-Za-z])|\\[,;:! ]|[{}~·$]")
_TOKEN = re.compile(r"\^ *-?\d|/|[^\W\d_]+|\S")


def without_symbols(answer: str) -> tuple[str, str]:
    """The value and its unit in one spelling; the unit is empty if the answer ends in none."""
    start = _START.search(answer)
    value = answer[: start.start()].rstrip("\\,;:! ~") if start else ""
    if not start or not re.search(r"[\d}]$", value[-1:]) or value.count("{") != value.count("}"):
        return answer, ""
    if "!" in answer[len(value) : start.start()].replace(r"\!", ""):  # a factorial, and no spacing
        return answer, ""
    tail = answer[start.start() :]
    for name, sign in _NAMES.items():
        tail = tail.replace(name, sign)
    tokens = _TOKEN.findall(" ".join(_DRESS.sub(" ", tail).split()).replace("μ ", "μ"))
    known = all(token in _SYMBOLS or token == "/" or (token[0] == "^" and len(token) > 1) for token in tokens)
    if not tokens or tokens[0] not in _SYMBOLS or not known:
        return answer, ""
    return value.lstrip("$"), "".join(tokens).replace(" ", "")
