"""What every figure owes its reader."""

import re

import pytest

from graft.analyses.contents import Contents
from graft.analyses.locating import figures as locating
from graft.analyses.locating.numbers import Boundary, Located, Turn, Turning, largest_fall
from graft.analyses.places.figures import block_by_place
from graft.analyses.places.numbers import AtPlace
from graft.analyses.presenting import sections
from graft.report import style
from graft.stats.proportions import wilson
from tests.support.figures import clipped_labels
from tests.support.planted import imported, planted_rows


def key_of(figure):
    return " ".join(figure.legends[0].get_title().get_text().split())


def test_each_figure_of_a_report_gives_its_n_and_clips_no_label(tmp_path):
    rows = [row | {"subject": row["subject"] + " and all that follows from it" * 2} for row in planted_rows(30)]
    summary = Contents(imported(tmp_path / "run", rows).path).summary
    drawn = {part.name: part.figure() for part in sections(summary) if part.drawing and part.name != "overview"}
    assert len(drawn) > 6
    for name, figure in drawn.items():
        assert re.search(r"n = \d", key_of(figure)) and not clipped_labels(figure), name


@pytest.mark.parametrize(("blocks", "places"), [(2, 3), (2, 24), (14, 14)])
def test_places_show_their_n_their_intervals_and_plain_samples(blocks, places):
    cells = [
        AtPlace(block, "attn", f"prompt:-{place}", wilson(10, 40), 1.0, 200, 0)
        for block in range(blocks)
        for place in range(places)
    ]
    with style.styled():
        figure = block_by_place(cells, wilson(8, 40))
    assert "n = 40" in key_of(figure) and "get 20%" in key_of(figure) and not clipped_labels(figure)
    cell_texts = {text.get_text() for text in figure.axes[0].texts}
    assert cell_texts == {"25%\n(14 to 40)"} or "up to 26 points wide" in key_of(figure)


def test_locate_gives_a_step_one_rate_and_a_lucky_graft_no_bar():
    boundaries = [Boundary(10 * i, "So. ", wilson(hits, 16), 0) for i, hits in enumerate([7, 14, 1])]
    fall = largest_fall(boundaries, 30)
    turning = Turning(False, wilson(8, 16), [Turn(block, "avg", block == 3, "1") for block in range(20)], [3])
    with style.styled():
        curve = locating.along(Located("p", "greedy", "1", "2", 30, 3, boundaries, fall, turning, [])).axes[0].lines[0]
        shares = locating.by_block(fall, turning).axes[0]
    assert curve.get_ydata()[1] == shares.lines[1].get_xdata()[0] == 0.5
    assert shares.lines[0].get_xdata()[0] == 1 / 20 and not shares.patches


def test_a_token_shows_its_spaces_and_no_empty_box():
    assert [style.drawn_token(text) for text in (" the", "\n", "é", "答")] == ["␣the", "\\n", "é", "\\u7b54"]


def test_a_pdf_embeds_true_type_for_common_and_rare_letters_and_is_the_same_twice():
    def pdf():
        with style.styled():
            _, axes = style.subplots(2)
            axes.set(title="Žluťoučký", xlabel="Plain")
        return style.encoded(axes.figure)["pdf"]

    first = pdf()
    assert first == pdf() and b"/FontFile2" in first and b"/Type3" not in first and b"LastResort" not in first
