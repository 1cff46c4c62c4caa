"""What became of each row of an import, and what its reader should be warned of."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from graft.records import Problem
from graft.rollouts.faults import copies_note, detokenised, is_failure
from graft.rollouts.layouts import Group, Rollout

_FATES = {
    "used": "used",
    "repeated": "repeated",
    "empty": "empty or failed",
    "no_gold": "with no gold",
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
        self.used: Counter[str] = Counter()  # rows, by problem
        self.repeats = self.undecoded = 0
        self._samples: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._seen: dict[int, Path] = {}
        self._first: dict[str, tuple[str, int]] = {}
        self._index_varies = self._index_recurs = False

    def is_repeat(self, problem: Problem, group: Group, path: Path) -> bool:
        """Whether an earlier row had this id, sample index and text, as when a resumed job writes it again."""
        if group.sample is None or all(map(_failed, group.rollouts)):
            return False
        texts = hash(tuple((rollout.arm, rollout.text) for rollout in group.rollouts))
        if group.sample:
            index, first = self._first.setdefault(problem.key, (group.sample, texts))
            self._index_varies |= index != group.sample
            self._index_recurs |= index == group.sample and first != texts
        mark = hash((problem.id, problem.key, group.sample, texts))
        earlier, self._seen[mark] = self._seen.get(mark), path
        # A column such as sample_id may number the problems, and two runs may agree on a short reply.
        numbers_samples = not group.sample or self._index_varies or (group.sample in "01" and not self._index_recurs)
        if not earlier or not numbers_samples or (earlier != path and group.is_short):
            return False
        self.repeats += len(group.rollouts)
        return True

    def screened(self, key: str, group: Group) -> Iterator[Rollout]:
        """The responses that the model gave, decoded."""
        for rollout in group.rollouts:
            if _failed(rollout):
                self.failed[key] += 1
                continue
            text = rollout.text if rollout.arm and rollout.tokens else detokenised(rollout.text)
            self.undecoded += text != rollout.text
            if not rollout.arm or rollout.arm.startswith("sample:"):
                self._samples[key].append((hash(text), len(text)))
            yield rollout._replace(text=text)

    def totals(self, dropped: Collection[str]) -> dict[str, int]:
        """Rows by fate, given the problems that were dropped for their golds."""
        lost = sum(self.used[key] for key in dropped)
        counts = {**self.rows, "used": self.used.total() - lost, "conflicting_golds": lost}
        return {fate: counts[fate] for fate in _FATES if counts.get(fate)}

    def notes(self) -> Iterator[str]:
        if self.repeats:
            yield f"Responses that repeat an earlier row's id, sample index and text count once: {self.repeats:,}."
        if self.undecoded:
            yield (
                f"Responses that were logged as undecoded tokens, with marks such as Ġ, Ċ or ▁, were decoded before "
                f"grading: {self.undecoded:,}. Check the tokenizer that wrote them."
            )
        if copies := copies_note(self._samples.values()):
            yield copies


def described(totals: dict[str, int]) -> str:
    fates = ", ".join(f"{number:,} {_FATES[fate]}" for fate, number in totals.items())
    return f"Rows read: {sum(totals.values()):,}" + (f" ({fates})." if fates else ".")


def _failed(rollout: Rollout) -> bool:
    """A model can spend its whole cap unseen, or end at once; then its tokens, its stop or its arm show it."""
    if rollout.failed:
        return True
    if rollout.tokens or (rollout.arm and not rollout.arm.startswith("sample:")):
        return False
    return is_failure(rollout.text) if rollout.text.strip() else rollout.stop != "length"
