"""Tokens as the text that each adds, which is not what each decodes to alone."""

from collections.abc import Sequence
from typing import Any

_CONTEXT = 4  # tokens, which cover the bytes of any character
_INCOMPLETE = "\ufffd"


def spell(tokenizer: Any, tokens: Sequence[int], after: Sequence[int] = ()) -> list[str]:
    """Return each token's text, with its leading space. A character of several tokens goes to the last of them."""

    def decode(part: Sequence[int]) -> str:
        return str(tokenizer.decode(part, clean_up_tokenization_spaces=False))

    text = [*after[-_CONTEXT:], *tokens]
    pieces = []
    done = len(text) - len(tokens)  # how many tokens' text has been given out
    for end in range(done + 1, len(text) + 1):
        start = max(done - _CONTEXT, 0)
        piece = decode(text[start:end])[len(decode(text[start:done])) :]
        if piece.endswith(_INCOMPLETE) and end - done < _CONTEXT and end < len(text):
            pieces.append("")
        else:
            pieces.append(piece)
            done = end
    return pieces


def spell_alone(tokenizer: Any, tokens: Sequence[int]) -> list[str]:
    """Return the text of tokens that do not follow each other, each as it reads after a word."""
    word = tokenizer.encode("a", add_special_tokens=False)
    return [spell(tokenizer, [token], word)[0] for token in tokens]
