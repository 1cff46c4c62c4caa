"""Which position of one text stands for which position of another."""

from collections.abc import Sequence
from difflib import SequenceMatcher


def shared_opening(one: Sequence[int], other: Sequence[int]) -> int:
    """Return how many tokens both texts begin with."""
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def align(recipient: Sequence[int], donor: Sequence[int]) -> list[int | None]:
    """Return the donor's position for each of the recipient's, or None where it has none.

    Texts of one length are aligned by position, and others by their matching tokens, in order.
    """
    if len(recipient) == len(donor):
        return list(range(len(donor)))
    # The ends are matched first, so that the positions from which the answer is read always meet their own.
    closing = shared_opening(recipient[::-1], donor[::-1])
    recipient_end, donor_end = len(recipient) - closing, len(donor) - closing
    opening = shared_opening(recipient[:recipient_end], donor[:donor_end])
    middle: list[int | None] = [None] * (recipient_end - opening)
    matcher = SequenceMatcher(None, recipient[opening:recipient_end], donor[opening:donor_end], autojunk=False)
    for start, donor_start, size in matcher.get_matching_blocks():
        middle[start : start + size] = range(opening + donor_start, opening + donor_start + size)
    return [*range(opening), *middle, *range(donor_end, len(donor))]
