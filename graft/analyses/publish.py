"""Writes a run's report and figures."""

from functools import partial
from pathlib import Path

from graft.analyses.advice import next_steps
from graft.analyses.browser import MOST_BYTES_INSIDE, collect
from graft.analyses.contents import Contents
from graft.analyses.presenting import about, brief, finding, headline_rows, sections, verdict
from graft.analyses.repeating import repeat_commands, shown_settings
from graft.report.page import render
from graft.report.privacy import without_paths
from graft.report.section import Section
from graft.report.style import FILE_KINDS, encode, encoded
from graft.store.drawn import write_page
from graft.store.folder import PAGE
from graft.store.header import Header
from graft.store.page_files import PageFiles


def write_report(run: Contents) -> Path:
    parts = sections(run.summary)
    images = {section.name: _drawn(section) for section in parts if section.drawing}
    # A section that has no figure may have had one before a setting changed.
    files = {
        f"figures/{section.name}.{kind}": images.get(section.name, {}).get(kind)
        for section in parts
        for kind in FILE_KINDS
    }
    render_page = partial(
        render,
        "report.html",
        name=f"{run.model_name} on {run.data_name}",
        summary=run.summary,
        sections=parts,
        images=images,
        verdict=verdict(run.summary),
        about=about(run.summary),
        brief=brief(run.summary),
        findings=finding(run.summary),
        steps=next_steps(run.summary, _shown(run.path)),
        settings=_settings(run.header),
        command=repeat_command(run),
    )

    def make_page(page_files: PageFiles) -> bytes:
        return render_page(browser=collect(run, page_files)).encode("utf-8", errors="replace")

    write_page(run.path, files, make_page, MOST_BYTES_INSIDE)
    return run.path / PAGE


def _drawn(section: Section) -> dict[str, bytes]:
    figure = section.figure()
    assert figure
    return encoded(figure)


def _settings(header: Header) -> dict[str, object]:
    settings = {name: value for name, value in shown_settings(header).items() if value not in (None, {})}
    model = header.model.to_json() if header.model else {}
    settings |= {f"model {name}": without_paths(str(value)) for name, value in model.items()}
    for number, environment in enumerate(header.environments, 1):
        facts = ", ".join(f"{name} {value}" for name, value in environment.to_json().items())
        settings[f"environment {number}"] = without_paths(facts)
    return settings


def _shown(path: Path) -> str:
    """A page gets passed on, so it names the run's folder only where that names no other but `runs`."""
    whole = path.resolve()
    plain = (Path(whole.name), Path("runs", whole.name))
    return next((str(place) for place in plain if place.resolve() == whole), "RUN")


def notebook_view(run: Contents) -> str:
    figure = sections(run.summary)[0].figure()
    assert figure
    return render(
        "notebook.html",
        summary=run.summary,
        verdict=verdict(run.summary),
        brief=brief(run.summary),
        rows=headline_rows(run.summary),
        image=encode(figure, "png"),
    )


def repeat_command(run: Contents) -> str:
    return "\n".join(repeat_commands(run.header, f"{run.path.resolve().name}-again"))
