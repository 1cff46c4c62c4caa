"""Responses that say nothing about the model: failed requests and undecoded tokens."""

import re

_FAILED = re.compile(
    r"[\[<$(]?(?:(?:api|request|generation)[ _]?)?(?:error|failed|failure|timeout|no[ _]response)[\]>$)]?\.?\Z"
    r"|[\[<$](?:api[ _])?error[\]>$:]|LMEVAL_MODEL_NONE|Error code: \d{3}|\{\s*['\"]error['\"]\s*:"
    r"|(?:\w{1,20}\.){0,3}(?:API\w{0,20}|RateLimit|InternalServer|BadRequest|Authentication|ServiceUnavailable)Error\b"
    r"|(?:api |request )?(?:error|failed|exception)\b.{0,80}?"
    r"(?:rate.?limit|timed out|timeout|connection|overloaded|too many requests|server error|bad gateway|max retries)",
    re.IGNORECASE,
)
# Byte-level tokenizers write each byte that is not printable as a letter from U+0100 on.
_PRINTABLE = (*range(33, 127), *range(161, 173), *range(174, 256))
_BYTES = {256 + at: byte for at, byte in enumerate(byte for byte in range(256) if byte not in _PRINTABLE)}
_GLUED = re.compile(r"[a-z\d.,:}$][ĠĊ]|[ĠĊ][\d\\$ĠĊ]")  # Maltese has these letters too, at the head of a word
_SPECIAL = re.compile(r"<｜[^｜]{1,40}｜>")
_BYTE_PIECES = re.compile(r"(?:<0x[0-9A-F]{2}>)+")


def is_failure(text: str) -> bool:
    """Whether a harness logged a request's error in place of a reply."""
    return len(text) < 1000 and bool(_FAILED.match(text.strip())) and "\\boxed" not in text


def detokenised(text: str) -> str:
    """`text` with a tokenizer's marks for spaces and bytes decoded, if it was logged with them."""
    if "Ġ" in text or "Ċ" in text:
        if text.count(" Ġ") > max(2, text.count(" ") / 3):  # tokens joined by spaces
            text = text.replace(" ", "")
        elif not _GLUED.search(text):
            return text
        try:
            return text.translate(_BYTES).encode("latin-1").decode()
        except UnicodeError:  # partly decoded already
            return text.replace("Ġ", " ").replace("Ċ", "\n")
    if "▁" in text and (marks := _SPECIAL.sub("", text).count("▁")):
        if text.count(" ▁") > max(2, text.count(" ") / 3):
            text = text.replace(" ", "")
        if marks > text.count(" ") and any(map(str.isalnum, text)):
            return _BYTE_PIECES.sub(_bytes_of, text.replace("▁", " "))
    return text


def _bytes_of(pieces: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("<0x|>", "", pieces[0])).decode(errors="replace")
