"""What is wrong with a figure as it is drawn."""

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from graft.report.style import styled


def clipped_labels(figure):
    """Draws the figure, and gives each text that reaches past its edge."""
    drawn, draw = [], Text.draw

    def noting(text, renderer):
        if text.get_visible() and text.get_text():
            drawn.append((text.get_text(), text.get_window_extent(renderer)))
        draw(text, renderer)

    Text.draw = noting
    try:
        with styled():
            FigureCanvasAgg(figure).draw()
    finally:
        Text.draw = draw
    page = figure.bbox.padded(1)
    return [words for words, box in drawn if not (page.contains(*box.min) and page.contains(*box.max))]
