"""A single token as a label, in which every character can be seen."""

_VISIBLE = {" ": "␣", "\n": "\\n", "\t": "\\t"}


def token_label(text: str, most: int = 16) -> str:
    label = "".join(
        _VISIBLE.get(letter) or (letter if letter.isprintable() else ascii(letter)[1:-1]) for letter in text
    )
    return (label if len(label) <= most else label[: most - 1] + "…") or "∅"
