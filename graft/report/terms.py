"""The words that a report explains. The page, the terminal and the manual's glossary all take them from here."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from graft.report.section import Section


class Term(NamedTuple):
    name: str
    meaning: str  # it is printed after the name and a colon
    pattern: str  # which finds it in a text, whatever the case


def _word(name: str, meaning: str, pattern: str = "") -> Term:
    """The pattern passes over a flag or a file of the same name."""
    return Term(name, meaning, rf"(?<![\w-])(?:{pattern or re.escape(name) + 's?'})(?!\w|\.jsonl)")


def _vector(name: str, meaning: str) -> Term:
    """The names of these grafts are also plain words, so they count only in an arm's name."""
    return Term(name, f"a graft of {meaning}", rf"(?<![\w-]){name}(?=[@*])")


# Where a screen has no room for all, the first are explained.
TERMS = (
    _word("Graft", "a swap of one hidden state for a cheap vector, followed by greedy decoding", "grafts|a graft"),
    _word("Stratum", "the problems on which every one of the first k samples is wrong"),
    _word("Recovered", "in the stratum, but right on some further try of any kind"),
    _word("Branching", "greedy decoding after a less likely first token, with no graft", r"branching|branch:\d+"),
    _word("Twin", "a rewrite of a problem that keeps its answer"),
    _word("Greedy", "decoding that always takes the likeliest token"),
    _word("Solved", "right in at least one of the first k samples", r"\d+ solved"),
    _word("Unsolved", "wrong on every try that the run asked for"),
    _word("Incomplete", "lacking a chain or a grade that would decide the verdict"),
    _word("More samples", "fresh samples after the first k, which show what luck alone gets right"),
    _word("Forking", "greedy decoding with the second likeliest token at a step of doubt", r"forking|fork:\d+"),
    _word("Hotter samples", "samples at rising temperatures", r"hotter samples|hot:\d+"),
    _word("Hint", "a sample whose prompt holds the start of the worked solution"),
    _word("Chain", "one reply of the model"),
    _word("Arm", "one way to decode a problem, such as greedy or one sample"),
    _word("Live", "mostly giving a new chain, which is neither empty nor greedy's"),
    _word("Gold", "the answer that the problem set gives as right"),
    _word("Block", "one layer of the model, counted from 0"),
    _word("pass@k", "the chance that at least one of k samples is right", r"pass@(?:k|\d+)"),
    _word("Chance", "what the same answers score against other problems' golds", r"(?-i:Chance)|near chance"),
    _word("Stated answer", "one that is boxed or announced, and not guessed from a last sentence"),
    _word("Audit", "a seeded part of the stratum that gets every arm, and feeds the rates", "audit(?:ed)?"),
    _word("Cut off", "stopped by the cap on tokens"),
    _word("Loop", "a chain that kept repeating itself, and was ended early"),
    _word("Deep sample", "one that --depth adds to measure how rare a success is; it is no try"),
    _word("Blind spot", "problems that grafts get right and that many samples never do"),
    # Steering and the mechanism
    _word("Steering", "moving a hidden state along a vector, followed by greedy decoding"),
    _word("Dose", "one strength of steering, at one place"),
    _word("Nulls", "fixed random directions, steered in the same way as the vector"),
    _word("Clean", "as the model computes it with no graft"),
    _word("KL", "how far two distributions over tokens differ, in nats; 0 is not at all"),
    _word("Cache", "the keys and values that later tokens read from earlier ones"),
    _word("Logit lens", "the token that the model would pick if it stopped at a block", "lens"),
    _word("Donor", "the prompt whose states are copied into another's"),
    _word("Patching", "copying one of a donor's states, to see how much likelier the gold becomes"),
    _word("Nats", "the unit of a natural logarithm of probability"),
    _word("Entropy", "how unsure a distribution is"),
    _word("Ridge probe", "a linear classifier of hidden states, with a penalty on its weights"),
    _word("Siblings", "problems from one template, which differ only in names or numbers", "siblings?"),
    # Twins
    _word("CCD", "conditional causal difficulty, the share of a problem's twins that greedy gets wrong"),
    _word("CRD", "the part of CCD that a problem's steps, words and numbers do not predict"),
    _word("Fragile", "right as it is worded, but wrong in a twin"),
    _word("Re-roll", "a sample of the unchanged problem, which shows how often luck alone fails it"),
    _word("Non-robust", "losing 25 points of accuracy or more under its worst rewrite"),
    _word("Distractor", "a twin with one more sentence, off the topic"),
    _word("Neutral twin", "one that changes only a space or the final mark"),
    _word("Frail-π", "a predictor of CCD from the problem's text alone"),
    # Histories
    _word("Visit", "one problem's samples at one step of training"),
    _word("Zero at first", "with no right sample at its first visit; an early zero", "zero at first|early zeros?"),
    _word("Frozen model", "one that training has not changed, and that still solves some early zeros by luck"),
    _word("Forgotten", "worse at its last three visits than at some earlier three, beyond luck"),
    # The parts of an arm's name
    Term("@N", "the block at which an arm acts, so @26 is block 26", r"(?<!pass)@\d+"),
    _vector("zero", "all zeros"),
    _vector("gaussian", "a random direction, as long as the state"),
    _vector("avg", "the block's mean output over the prompt"),
    _vector("bos", "the block's output for the token that begins a text"),
    _vector("prev", "the block's own input, which skips the block"),
    _vector("shuf", "the state with its dimensions shuffled"),
    _vector("unit", "a random direction of length 1"),
    _vector("noise", "normal noise of a fixed size"),
    _vector("first", "the block's output at the first position"),
    _vector("avg-rest", "the block's mean output over the rest of the prompt"),
    _vector("avg-nosink", "the block's mean output over the prompt, less its first position"),
    _vector("identity", "the state itself, which must repeat greedy"),
    Term("add", "in an arm's name, it adds the vector to the state", r"\badd:(?=\w)"),
    Term("ablate", "in an arm's name, it removes the state's part along the vector", r"\bablate:(?=\w)"),
    Term("clamp", "in an arm's name, it sets the state's part along the vector", r"\bclamp:(?=\w)"),
    Term("*S", "in an arm's name, its strength", r"\w\*[-+.\de]+@"),
    Term(".attn, .mlp, .head", "in an arm's name, the part of the block that it edits", r"@[\d.]+\.(?:attn|mlp|head)"),
    Term(
        "/PLACE", "in an arm's name, its tokens; without it, the prompt's last", r"@[\w.:]+/(?:every|step|prompt|tok)"
    ),
    Term("#N", "in an arm's name, a sample under the graft, in place of greedy", r"@\S+#\d"),
    # Statistics
    Term("p", "how often luck alone would give so large a difference", r"\bp [=<] \d"),
    _word("Holm", "a p that is corrected for the number of comparisons"),
    _word("AUROC", "how often a score ranks two problems of different sides rightly; 0.5 is guessing", "AUROC|AUC"),
    _word("Spearman", "a correlation of ranks, from -1 to 1"),
    _word("Jaccard index", "what two sets share, as a part of all that is in either", "Jaccard|overlap by"),
    _word("Lift", "how many times commoner such problems are at the top of a ranking than overall"),
)


class Glossary:
    """Hands out each term once, so that one report explains it where it first stands."""

    def __init__(self) -> None:
        self._unexplained = list(TERMS)

    def new_in(self, texts: Iterable[str]) -> list[Term]:
        """Gives the terms that these texts use, and that no earlier ones did."""
        text = "\n".join(texts)
        return self.named(*(term.name for term in self._unexplained if re.search(term.pattern, text, re.IGNORECASE)))

    def explain(self, texts: Iterable[str]) -> list[Term]:
        """Gives those terms, and then any that their meanings use."""
        found = self.new_in(texts)
        return found + self.explain(term.meaning for term in found) if found else []

    def named(self, *names: str) -> list[Term]:
        """Gives those of these terms that are still unexplained."""
        found = [term for term in self._unexplained if term.name in names]
        self._unexplained = [term for term in self._unexplained if term not in found]
        return found

    def explain_section(self, section: Section) -> list[Term]:
        cells = (cell for row in section.rows for cell in row)
        return self.explain([section.title, section.reading, *section.notes, *cells])
