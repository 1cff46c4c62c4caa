import json

import matplotlib
import pytest

import graft
from graft.analyses.contents import Contents
from graft.analyses.presenting import sections
from tests.support.planted import imported, planted_rows


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("content") / "run", planted_rows(60))


def test_every_figure_is_saved_twice_and_the_callers_style_is_kept(run):
    before = dict(matplotlib.rcParams)
    run.report()
    names = ["overview", "recovery", "pass_at_k", "jaccard", "upset", "substitution", "lift", "health"]
    for name in [*names, "by_subject", "by_level"]:
        assert (run.path / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (run.path / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    assert dict(matplotlib.rcParams) == before
    json.dumps(run.summary(), allow_nan=False)


def test_warnings_name_a_small_stratum_and_useless_arms(run):
    warnings = " ".join(run.summary()["warnings"])
    assert all(words in warnings for words in ("stratum is small", "bos@26", "prev@26"))
    assert "near chance" not in warnings and "cut off" not in warnings and "zero@26" not in warnings


def test_warnings_of_guessing_and_cut_off_chains(finished):
    warnings = " ".join(finished.summary()["warnings"])
    assert "near chance" in warnings and "--max-new-tokens" in warnings


def test_an_analysis_that_lacks_chains_names_the_flag(tmp_path):
    run = imported(tmp_path / "run", [row for row in planted_rows(20) if row["arm"] in ("sample:0", "sample:1")])
    readings = {section.name: section.reading for section in sections(Contents(run.path).summary)}
    assert "--grafts" in readings["jaccard"] and "--scope all" in readings["substitution"]
    assert "--grafts" not in run.report().read_text() and not (run.path / "figures/jaccard.png").exists()


def test_breakdowns_add_up(run):
    summary = run.summary()
    assert [group["group"] for group in summary["breakdowns"]["level"]] == list("12345")
    for groups in summary["breakdowns"].values():
        assert sum(group["stratum_share"]["hits"] for group in groups) == summary["stratum"]
        assert sum(g["grafts"]["hits"] for g in groups if g["grafts"]) == summary["recovery"]["grafts"]["hits"]


def test_notebook_views(run):
    assert "data:image/png" in run._repr_html_() and "<script" not in run._repr_html_()
    assert run.table("problems").verdict.value_counts()["solved"] == run.summary()["solved"]
    assert run.table("recovery").query("kind == 'grafts'").chains.tolist() == list(range(1, 7))
    assert len(run.table("chains")) == run.table("arm_health").chains.sum()
    line = run.figure("recovery").axes[0].lines[0]
    assert line.get_ydata()[5] == run.summary()["recovery"]["grafts"]["rate"]
    with pytest.raises(graft.GraftError, match="arm_health"):
        run.table("health")
