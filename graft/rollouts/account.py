"""What became of each row of an import, and what its reader should be warned of."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from graft.rollouts.faults import detokenised, is_failure
from graft.rollouts.responses import Rollout, RolloutGroup

_FATES = {
    "used": "used",
    "repeated": "repeated",
    "empty": "empty or failed",
    "no_gold": "with no gold",
    "unmatched": "with no problem in --data",
    "ambiguous": "whose problem in --data is in doubt",
    "conflicting_golds": "with conflicting golds",
    "repeated_twins": "of repeated twins",
    "other_filter": "of another filter",
    "other_step": "of another step",
}


class Account:
    """Screens responses, and counts each row under one of `_FATES`."""

    def __init__(self) -> None:
        self.rows: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()  # responses, by problem
        self.repeats = self.undecoded = 0
        self.unread_grades: Counter[str] = Counter()  # rows, by column
        self._seen: dict[int, Path] = {}
        self._first: dict[str, tuple[str, int]] = {}
        self._index_varies = self._index_recurs = False

    def is_repeat(self, key: str, group: RolloutGroup, path: Path) -> bool:
        """Whether an earlier row had this id, sample index and text, as when a resumed job writes it again."""
        if group.sample is None or all(map(_failed, group.rollouts)):
            return False
        texts = hash(tuple((it.arm, it.greedy, it.text, it.source_outcome) for it in group.rollouts))
        if group.sample:
            index, first = self._first.setdefault(key, (group.sample, texts))
            self._index_varies |= index != group.sample
            self._index_recurs |= index == group.sample and first != texts
        mark = hash((group.problem and group.problem.id, key, group.step, group.sample, texts))
        earlier, self._seen[mark] = self._seen.get(mark), path
        # A column such as sample_id may number the problems, and two runs may agree on a short reply.
        numbers_samples = not group.sample or self._index_varies or (group.sample in "01" and not self._index_recurs)
        if not earlier or not numbers_samples or (earlier != path and group.is_short):
            return False
        self.repeats += len(group.rollouts)
        return True

    def screened(self, key: str, group: RolloutGroup) -> Iterator[Rollout]:
        """The responses that the model gave, decoded."""
        if group.unread_grade:
            self.unread_grades[group.unread_grade] += 1
        for rollout in group.rollouts:
            if _failed(rollout):
                self.failed[key] += 1
                continue
            text = rollout.text if rollout.arm and rollout.tokens else detokenised(rollout.text)
            self.undecoded += text != rollout.text
            yield rollout if text is rollout.text else rollout._replace(text=text)

    def totals(self) -> dict[str, int]:
        """Rows by fate."""
        return {fate: self.rows[fate] for fate in _FATES if self.rows[fate]}

    def notes(self) -> Iterator[str]:
        if self.repeats:
            yield f"Responses that repeat an earlier row's id, sample index and text count once: {self.repeats:,}."
        for column, rows in self.unread_grades.most_common(3):
            yield (
                f"Rows whose own grade was not compared with graft's: {rows:,}. It seems to be in {column}. "
                "If that holds a reward for each reply, name it with --reward-column."
            )
        if self.undecoded:
            yield (
                f"Responses that were logged as undecoded tokens, with marks such as Ġ, Ċ or ▁, were decoded before "
                f"grading: {self.undecoded:,}. Check the tokenizer that wrote them."
            )


def described(totals: dict[str, int]) -> str:
    fates = ", ".join(f"{number:,} {_FATES[fate]}" for fate, number in totals.items())
    return f"Rows read: {sum(totals.values()):,}" + (f" ({fates})." if fates else ".")


def _failed(rollout: Rollout) -> bool:
    """A model can spend its whole cap unseen, or end at once; then its tokens, its stop or its arm show it."""
    if rollout.failed:
        return True
    if rollout.tokens:
        return False
    if rollout.text.strip():
        return rollout.source_outcome != "correct" and is_failure(rollout.text)
    if rollout.source_outcome:  # a log of rewards needs no text
        return False
    is_plain = not rollout.arm or rollout.arm.startswith(("sample:", "greedy"))  # a graft may well silence a model
    return is_plain and rollout.stop != "length"
