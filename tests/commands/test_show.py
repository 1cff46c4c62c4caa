"""`Run.show` gives a notebook one problem's question, gold and whole chains."""

from xml.etree.ElementTree import fromstring

import pytest

import graft
from tests.support.helpers import write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")
MARKUP = '<script>alert(1)</script> & <img src=x onerror="alert(2)">\n\n    **indented** $1 and $2'


def imported(folder, rows, **options):
    problem = {"id": "<i>p</i>", "question": f"{MARKUP} What is 3 + 4?", "gold": "7"}
    log = write_jsonl(folder / "log.jsonl", [problem | row for row in rows])
    return graft.import_run(log, folder / "run", **options)


def page(view):
    """Parses the view as marimo nests it, with its lines stripped and joined."""
    return fromstring(" ".join(line.strip() for line in view._repr_html_().splitlines()))


def texts(root, path):
    return ["".join(node.itertext()) for node in root.iterfind(path)]


def test_each_chain_is_whole_and_stays_text(tmp_path):
    replies = [f"{MARKUP} {'and so on ' * 999}\\boxed{{8}}", "No.", f"{MARKUP} \\boxed{{7}}", "So \\boxed{9}\u202e"]
    run = imported(tmp_path, [{"responses": replies}])
    root = page(run.show("<i>p</i>"))
    assert not {node.tag for node in root.iter()} & {"script", "img"}
    assert texts(root, "div[@class='question']") == [f"{MARKUP} What is 3 + 4?"]
    assert texts(root, "div[@class='gold']") == ["The right answer is 7."]
    assert texts(root, "div/div/div[@class='text']") == [replies[0], replies[2]]
    assert texts(root, "div/div/div[@class='heading']") == [
        "sample:0 wrong It answers 8.",
        "sample:2 right It answers 7.",
    ]
    assert texts(root, ".//details/div") == ["No.", "So \\boxed{9}\\u202e"]
    assert texts(root, ".//mark") == ["\\boxed{8}", "\\boxed{7}", "\\boxed{9}"]


def test_arms_steps_and_replies_of_your_own(tmp_path):
    rows = [{"step": step, "responses": [f"\\boxed{{{step}}}", "No idea."]} for step in (6, 7)]
    run = imported(tmp_path, rows, steps="all")
    assert repr(run.show("<i>p</i>", "sample:1,sample:0", step=6)).splitlines()[1:] == [
        "sample:1: wrong. It gives no answer.",
        "sample:0: wrong. It answers 6.",
    ]
    mine = run.show("<i>p</i>", [], replies={"a": "The answer is 7.", "b": "\\boxed{1}"})
    assert repr(mine).splitlines()[1:] == ["a: right. It answers 7.", "b: wrong. It answers 1."]
    refusals = {"no chain 'greedy'": {"arms": "greedy"}, "no visit": {"step": 1}, "be text": {"replies": {"a": [1]}}}
    for message, options in refusals.items():
        with pytest.raises(graft.GraftError, match=message):
            run.show("<i>p</i>", **options)
