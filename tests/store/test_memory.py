"""What recurs in a run is held once."""

from graft.grading.rules import Rules
from graft.records import Chain, Grade, Problem
from graft.store.folder import Folder
from graft.store.ledger import Graded, Ledger
from tests.support.planted import imported


def test_a_problem_holds_one_copy_of_each_text(tmp_path):
    rows = []
    for number in range(2):
        question = f"What is {number} + 10?"
        chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
        rows.append({"question": question, "messages": chat, "gold": str(number + 10), "response": "No idea."})
    imported(tmp_path / "run", rows)
    first, second = Folder(tmp_path / "run").read_problems()
    assert first.columns["question"] is first.question and first.columns["gold"] is first.gold
    assert first.messages[1]["content"] is first.question
    assert first.messages[0]["content"] is second.messages[0]["content"]


def test_entries_share_their_traits_and_grades(tmp_path):
    problem = Problem("a", "What is 5 + 7?", "12")
    stops = ("eos", "eos", "length")
    chains = [Chain(problem.key, f"sample:{n}", f"Try {n}: 12", stop=stop, cap=9) for n, stop in enumerate(stops)]
    writer = Ledger(tmp_path, [problem], Rules(), 9)
    with writer.writing():
        writer.add([*chains, *(Graded(problem.key, chain.hash, Grade("correct", "12", "box")) for chain in chains)])
    ledger = Ledger(tmp_path, [problem], Rules(), 9)
    first, second, cut = entries = ledger.entries[problem.key].values()
    assert first.traits is second.traits and (cut.stop, cut.cap) == ("length", 9)
    assert ledger.grade(problem.key, first) is ledger.grade(problem.key, cut)
    assert list(map(ledger.chain, entries)) == chains
