"""Every comparison counts one list of live arms, which is chosen from texts alone."""

from dataclasses import replace

import numpy as np
import pytest

import graft
from graft.analyses.live import with_live_grafts
from graft.analyses.places.numbers import by_place
from graft.analyses.rarity.numbers import rarity
from graft.analyses.recovery.curves import by_layer
from graft.analyses.recovery.numbers import curves
from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.edits import Place
from tests.support.designs import design_of, vector_of
from tests.support.planted import DESIGN, imported, table_of

pytestmark = pytest.mark.usefixtures("undrawn")
LIVE = ["greedy", "zero@26", "gaussian@26", "avg@26", "shuf@26", "unit@26"]


def rows(dead=("bos",), repeating=("prev",)):
    """Of ten problems, `unit` alone recovers three, and the last resample a fourth."""

    def reply(index, arm):
        if vector_of(arm) in dead:
            return ""
        name = "greedy" if vector_of(arm) in repeating else arm.name
        right = (name == "unit@26" and index < 3) or (name == "sample:11" and index == 3)
        return f"By {name}: \\boxed{{{7 if right else 10 + len(name) + getattr(arm, 'index', 0)}}}"

    return [
        {"id": i, "question": f"Q{i}", "gold": "7", "level": i % 2, "arm": a.name, "text": reply(i, a), "stop": "eos"}
        for i in range(10)
        for a in DESIGN.arms
    ]


def test_the_next_grafts_stand_in_for_dead_ones_everywhere(tmp_path):
    run = imported(tmp_path / "run", rows())
    summary = run.summary()
    recovery, live = summary["recovery"], summary["live_arms"]
    assert recovery["arms"] == live["arms"] == LIVE == summary["fix_sets"]["arms"]
    assert (live["empty"], live["repeating"]) == (["bos@26"], ["prev@26"])
    (compared,) = graft.compare([run])["runs"]
    counts = [
        recovery,
        live,
        summary["stated_answers"],
        summary["pile"]["only_wrong"]["recovery"],
        compared["recovery"],
    ]
    assert [count["grafts"]["hits"] for count in [*counts, *recovery["layers"]]] == [3] * 6
    assert sum(group["grafts"]["hits"] for group in summary["breakdowns"]["level"]) == 3
    assert (summary["grafts_vs_resample"]["only_grafts"], summary["paper_count"]["grafts"]["hits"]) == (3, 0)
    assert "live arms greedy, zero@26, gaussian@26, avg@26, shuf@26 and unit@26" in str(run)


def test_the_papers_preset_counts_dead_arms(tmp_path):
    run = imported(tmp_path / "run", rows(), preset="paper")
    summary = run.summary()
    assert "bos@26" in summary["recovery"]["arms"] and "live or not" in str(run)
    assert [summary[key]["grafts"]["hits"] for key in ("recovery", "paper_count", "live_arms")] == [0, 0, 3]


@pytest.mark.parametrize(("dead", "chains"), [(("bos", "zero", "avg"), 4), (DESIGN.study.grafts, 1)])
def test_the_controls_get_as_many_chains_as_are_live(dead, chains, tmp_path):
    run = imported(tmp_path / "run", rows(dead))
    recovery = run.summary()["recovery"]
    assert (recovery["chains"], len(recovery["arms"]), recovery["resample"]["hits"]) == (chains, chains, 0)
    assert run.summary()["verdicts"]["unsolved"] == 10 - 1 - 3 * (chains > 1)
    assert "Not counted as tries" in run.report().read_text()


def test_grades_have_no_say_and_other_places_and_controls_follow():
    places = Place(), Place("every")
    design = design_of(6, (4, 8), ("zero", "bos", "avg"), ("resample", "hot"), places=places, depth=2, hints=(0.5,))
    rng, tries = np.random.default_rng(0), [*design.retries, *design.measures]
    for _ in range(5):
        table = table_of({arm.name: rng.random(40) < 0.2 for arm in tries}, design)
        table.empty[:20, table.columns([parse_arm("bos@4")])] = True
        live = with_live_grafts(table, design)
        assert live == replace(design, dead=frozenset({"bos"})) and live.arms == design.arms

        def hits(where, table=table):
            return table.solved([GREEDY, parse_arm(f"zero@{where}"), parse_arm(f"avg@{where}")]).sum()

        assert [row.grafts.hits for row in by_layer(table, live)] == [hits(4), hits(8)]
        assert [row.grafts.hits for row in by_place(table, live)] == list(map(hits, (4, "4/every", 8, "8/every")))
        assert [len(curves(table, live, table.gold)[kind]) for kind in ("hot", "hint:0.5")] == [3, 3]
        assert rarity(table, live).rare["grafts"].n == hits(4)
