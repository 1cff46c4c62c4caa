import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import MultiLabelBinarizer

from graft.problems import load_problems
from graft.problems.siblings import SIMILARITY, masked_shingles, sibling_groups
from graft.records import Problem
from tests.support.stories import stories


def problems_of(texts):
    return [Problem(str(row), text, "1") for row, text in enumerate(texts)]


def partition(groups):
    return {frozenset(np.flatnonzero(groups == group).tolist()) for group in set(groups)}


def test_other_numbers_and_a_changed_word_make_a_sibling_and_a_twin_joins_its_parent():
    texts = [
        "Mira bakes 12 rolls and sells 4 of them at the market. How many rolls does she have left?",
        "Mira bakes 1,300 rolls and sells 7.5 of them at the fair. How many rolls does she have left?",
        "A train covers 12 miles in 4 hours. What is its speed?",
        "小明有12个苹果，吃了4个，还剩几个苹果？",
        "小红有30个苹果，吃了7个，还剩几个苹果？",
        "",
    ]
    twin = Problem("t", "Nothing alike.", "1", twin_of="2", rewrite="rephrase")
    assert partition(sibling_groups([*problems_of(texts), twin])) == set(map(frozenset, [[0, 1], [2, 6], [3, 4], [5]]))
    assert len(sibling_groups([])) == 0


def test_a_shared_instruction_makes_no_siblings_and_order_does_not_matter():
    instruction = stories(1, seed=9, words=60)[0]
    texts = [f"{instruction} {story} {number}" for story in stories(30) for number in (3, 45)]
    groups = sibling_groups(problems_of(texts))
    assert partition(groups) == {frozenset((row, row + 1)) for row in range(0, 60, 2)}
    assert partition(sibling_groups(problems_of(texts[::-1]))[::-1]) == partition(groups)


def test_svamp_gets_the_groups_of_comparing_every_pair(shared_data):
    problems = load_problems(shared_data / "problems/svamp.jsonl")
    members = MultiLabelBinarizer(sparse_output=True).fit_transform([masked_shingles(p).tolist() for p in problems])
    shared = (members @ members.T).toarray()
    sizes = shared.diagonal()
    exact = connected_components(shared / (sizes[:, None] + sizes - shared) >= SIMILARITY)[1]
    groups = sibling_groups(problems)
    assert partition(groups) == partition(exact)
    assert (np.bincount(groups)[groups] > 1).mean() > 0.8
