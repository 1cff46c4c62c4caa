"""`open_run`, and a run as users see it: its summary, report and exports."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graft.analyses.base import Summary
from graft.analyses.contents import Contents
from graft.analyses.presenting import finding
from graft.errors import GraftError, suggest
from graft.records import Problem
from graft.store.guard import check_destination

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from graft.pipeline.tracing import Trace
    from graft.report.chain_view import ChainView

Location = str | PathLike[str]


def open_run(path: Location) -> "Run":
    """Open a run folder. This needs no model."""
    return Run(Contents(Path(path).expanduser()))


class Run:
    """A run's results. `open_run` and the commands that make a run return one."""

    def __init__(self, contents: Contents) -> None:
        self.path = contents.path
        self._contents = contents

    def __repr__(self) -> str:
        return f"<graft run at {self.path}>"

    def __str__(self) -> str:
        return " ".join(finding(self._contents.summary))

    @property
    def settings(self) -> dict[str, Any]:
        """The stored settings, under their names in `Study`; None where an import left one unknown."""
        return self._contents.header.settings_json()

    @property
    def problems(self) -> list[Problem]:
        return list(self._contents.problems)

    @property
    def typed_summary(self) -> Summary:
        """The objects behind `summary()`, which the terminal prints. Their classes are internal."""
        return self._contents.summary

    def summary(self) -> dict[str, Any]:
        """The object that `graft report --json` prints."""
        return self._contents.summary.to_json()

    def report(self) -> Path:
        """Write report.html and the figures in the run folder, and return the page's path."""
        from graft.analyses.publish import write_report

        return write_report(self._contents)

    def table(self, what: str) -> "pd.DataFrame":
        """Any table of `export`, or an analysis such as "recovery" or "token_or_cache"."""
        from graft.export import frame

        return frame(self._contents, what)

    def figure(self, name: str) -> "Figure":
        """One of the report's figures, by its file name without the suffix, under your matplotlib settings."""
        from graft.analyses.presenting import sections

        found = {section.name: section for section in sections(self._contents.summary)}
        if name not in found:
            raise GraftError(f"This run has no figure {name!r}. {suggest(name, found)}")
        if (figure := found[name].figure(deferring=True)) is None:
            raise GraftError(found[name].reading)
        return figure

    def show(
        self,
        problem: str | int,
        arms: str | Iterable[str] | None = None,
        *,
        step: int | None = None,
        replies: Mapping[str, str] | None = None,
    ) -> "ChainView":
        """Return a view of one problem's or twin's question, gold and chains, for a notebook to display.

        Without `arms`, one wrong chain and one right one are open, and the others are folded under their answers.
        `step` picks a step of a history. `replies` are your own texts by name, which are graded and set beside them.
        """
        from graft.commands.show import chain_view

        return chain_view(self._contents, str(problem), arms, step, replies or {})

    def trace(self, problem: str | int, arm: str = "greedy", *, tokenizer: Any = None, **settings: Any) -> "Trace":
        """Replay a stored chain with and without its edit, for each token's states, lens, entropy and log-probability.

        It marks the tokens that the unmodified sampler could not have drawn, and the report gains a section on it.
        `settings` say how to reach the run's model: `model` (which may be loaded), `device`, `vectors` and the like.
        """
        from graft.commands.trace import trace_chain

        trace = trace_chain(self._contents, str(problem), arm, settings, tokenizer)
        self._contents = Contents(self.path, self._contents.ledger)  # whose summary has this trace
        return trace

    def _repr_html_(self) -> str:
        from graft.analyses.publish import notebook_view

        return notebook_view(self._contents)

    def export(self, what: str, to: Location, *, format: str | None = None, **options: Any) -> Path:
        """Write a table of `graft export`, such as "chains" or "problems", to a .jsonl, .csv or .parquet file.

        "recovered" has the formats "trl" and "verl"; with neither, its rows have trl's columns and `messages`.
        "keep" takes `where` or `not_in`, and maybe `data`.
        "activations" go to a .safetensors file, and take `layer`, `at`, `component`, `arms` and the settings that
        reach the model. `to` may replace an earlier export, but no file of a run's, nor one that a run was read from.
        """
        from graft.export import export

        path = Path(to).expanduser()
        given = {name: value for name, value in options.items() if value is not None}
        check_destination(path, [self.path], given)
        if what == "activations" and not format:
            from graft.export.activations import export_activations

            export_activations(self._contents, path, **given)
        else:
            export(self._contents, what, format, path, given)
        return path


def paths_of(given: Run | Location | Iterable[Run | Location]) -> list[Path]:
    """Returns the paths of one run or file, or of several."""
    items = [given] if isinstance(given, Run | str | PathLike) else given
    return [item.path if isinstance(item, Run) else Path(item).expanduser() for item in items]


def reported(path: Location) -> Run:
    """Opens a run, and writes its report."""
    run = open_run(path)
    run.report()
    return run
