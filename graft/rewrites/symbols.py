"""The letters that a question uses as symbols or labels, any of which may be someone's initial."""

import re
import unicodedata

from graft.rewrites.passage import Passage

_COMMAND = re.compile(r"\\(?:begin|end)\{\w+\*?\}|\\[A-Za-z]+")
_TEXT = re.compile(r"\\(?:text\w*|mbox)\s*\{[^{}]*\}")
# The article, the pronoun, and abbreviations such as p.m. A sum such as "a and b" or "a + b" holds no article.
_NO_SYMBOL = re.compile(r"\b[Aa] (?=(?!(?:and|or|is|be|for)\b)[\w$])|\bI(?= [a-z]|['’])|\b(?:[A-Za-z]\.){2}")
_LONE = re.compile(r"(?<![A-Za-z])(?<![A-Za-z]['’])[A-Za-z](?![A-Za-z])")
_SUBSCRIPT = re.compile(r"[_^][\s{(]{0,6}([A-Za-z]+)")
_JOINED = re.compile(r"\b[A-Za-z][A-Z]{1,2}\b")  # the segment ML, or the speed vM
_SHORT = 3  # a longer subscript is a word, of which only the initial counts


def symbol_letters(passage: Passage) -> set[str]:
    """In lower case, from maths, prose, code and tables alike. A unit such as m counts too, since it looks the same."""
    # NFKC turns subscript and italic letters into plain ones, which the spaces keep apart from their neighbours.
    spaced = re.sub("[\u1d2c-\u1d6a\u2090-\u209c\u2c7c]", r" \g<0> ", f"{passage.text}\n{passage.answers}")
    text = _COMMAND.sub(" ", unicodedata.normalize("NFKC", spaced))
    found = [*_LONE.findall(_NO_SYMBOL.sub(" ", text)), *_JOINED.findall(text)]
    found += [label if len(label) <= _SHORT else label[0] for label in _SUBSCRIPT.findall(text)]
    for start, end, kind in passage.spans:
        if kind == "maths":  # where every letter of a product such as ml is a symbol
            found.append(_COMMAND.sub(" ", _TEXT.sub(" ", passage.text[start:end])))
    return {letter for letter in "".join(found).lower() if letter.isalpha()}
