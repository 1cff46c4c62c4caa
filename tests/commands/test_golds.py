import json

import pytest

import graft
from graft.analyses.golds.numbers import is_rounding
from graft.errors import GraftError
from graft.pipeline.importing import build_run
from graft.rollouts import ImportOptions
from graft.study import Study
from tests.support.helpers import assert_refused, write_jsonl

pytestmark = pytest.mark.usefixtures("undrawn")


def imported(folder, name, answers, golds=None, wrap="{}", **settings):
    """`answers` maps each problem's number to what its four samples say."""
    rows = [
        {
            "id": f"p{number}",
            "question": wrap.format(f"What does box {number} weigh?"),
            "answer": (golds or {}).get(number, "10"),
            "responses": [f"Way {way}: \\boxed{{{answer}}}" for way, answer in enumerate((said.split() * 4)[:4])],
        }
        for number, said in answers.items()
    ]
    return graft.import_run(write_jsonl(folder / f"{name}.jsonl", rows), folder / name, **settings)


def ranked(*runs):
    return [(it["problem_id"], it["reason"], it["models"]) for it in graft.golds(runs)["suspects"]]


def test_golds_are_ranked_by_the_models_that_agree_and_none_is_changed(tmp_path, cli):
    golds = {5: "0.33"}
    runs = [
        imported(tmp_path, "a", {1: "7", 2: "0.5", 3: "8", 4: "9", 5: "1/3", 6: "1 2 3 4"}, golds, model="org/a"),
        imported(tmp_path, "b", {1: "7", 2: "1/2", 3: "10", 4: "6 2", 5: "\\frac{1}{3}", 6: "1 5"}, golds, model="b"),
        imported(tmp_path, "c", {1: "10", 2: "\\frac{2}{4}", 3: "10"}, wrap="{} Think step by step.", model="c"),
    ]
    before = [(run.path / "problems.jsonl").read_bytes() for run in runs]
    assert ranked(*runs) == [("p2", "models_agree", 3), ("p5", "rounding", 2), ("p1", "models_agree", 2)]
    paths = [run.path for run in runs]
    assert json.loads(cli("golds", *paths, "--json").stdout) == graft.golds(runs)
    assert "3 of 6 golds are in doubt" in cli("golds", *paths).stdout
    assert [(path / "problems.jsonl").read_bytes() for path in paths] == before
    assert_refused(cli("golds", tmp_path / "none"), "none")


def test_a_model_counts_once_and_an_unnamed_one_adds_nothing(tmp_path, caplog):
    names = {"a": "org/Small", "b": "/weights/small", "c": None, "d": None, "e": "org/large"}
    a, b, c, d, e = (imported(tmp_path, run, {1: "7"}, **({"model": n} if n else {})) for run, n in names.items())
    for runs in ([a], [a, a], [a, b], [c, d], [a, c]):
        assert ranked(*runs) == [("p1", "one_model", 1)]
    assert "--model" in caplog.text
    assert ranked(a, b, c, d, e) == [("p1", "models_agree", 2)]


def test_a_gold_that_one_run_has_mended_is_still_doubted_in_the_other(tmp_path):
    old = imported(tmp_path, "old", {1: "7"}, model="a")
    new = imported(tmp_path, "new", {1: "7"}, {1: "7"}, model="b")
    (suspect,) = graft.golds([new, old])["suspects"]
    assert (suspect["gold"], suspect["answer"], suspect["models"], suspect["run"]) == ("10", "7", 2, str(old.path))


def test_a_rounding_has_fewer_places_and_is_no_mere_neighbour():
    roundings = [("3.14", "\\pi"), ("0.66", "2/3"), ("13", "12.6"), ("-1.4", "-\\sqrt{2}"), ("$2.50", "2.496")]
    others = [
        ("3.15", "\\pi"),
        ("12", "12.6"),
        ("13", "12"),
        ("0", "0.2"),
        ("1/3", "0.33"),
        ("2.50", "2.52"),
        ("A", "B"),
    ]
    assert [pair for pair in roundings + others if is_rounding(*pair)] == roundings


def test_a_run_with_the_logs_own_grades_is_refused_with_the_mend(tmp_path):
    (log := tmp_path / "log.csv").write_text("question,gold,response,reward\nWhat is 2 + 3?,5,It is 6.,0\n")
    build_run([log], tmp_path / "run", Study(), ImportOptions(grades="source"))
    with pytest.raises(GraftError, match="without --grades source"):
        graft.golds(tmp_path / "run")
