"""What a comparison calls its runs, and the sets of problems that they share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graft.analyses.contents import Contents

_MOST_FILES = 3  # in a benchmark's name


@dataclass(frozen=True)
class Benchmark:
    name: str
    labels: dict[Contents, str]  # its runs, each with its row in the table of model by benchmark
    shared: list[str]  # the keys of the problems that all of them have


def run_names(runs: Sequence[Contents]) -> dict[Contents, str]:
    """Names each run by what tells it from the others, and never by a path, since the page gets passed on."""
    folders = _folder_names(runs)
    models = Counter(run.model_name for run in runs)
    cells = Counter((run.model_name, run.data_name) for run in runs)
    names = {}
    for run in runs:
        if not run.header.model_name:
            names[run] = folders[run]
        elif models[run.model_name] == 1:
            names[run] = run.model_name
        elif len(models) == 1:
            names[run] = folders[run]
        elif cells[run.model_name, run.data_name] == 1:
            names[run] = f"{run.model_name} on {run.data_name}"
        else:
            names[run] = f"{run.model_name} ({folders[run]})"
    return _numbered(names)


def benchmarks(runs: Sequence[Contents]) -> list[Benchmark]:
    """Groups the runs that all have some problem in common."""
    groups: list[tuple[list[Contents], set[str]]] = []
    for run in runs:
        for group, shared in groups:
            if not shared.isdisjoint(run.rows):
                group.append(run)
                shared.intersection_update(run.rows)
                break
        else:
            groups.append(([run], set(run.rows)))
    folders = _folder_names(runs)
    used: Counter[str] = Counter()
    found = []
    for group, shared in groups:
        name = _data_names(group)
        used[name] += 1
        labels = {run: _label(run, group, folders[run]) for run in group}
        found.append(Benchmark(name if used[name] == 1 else f"{name} ({used[name]})", labels, sorted(shared)))
    return found


def _folder_names(runs: Sequence[Contents]) -> dict[Contents, str]:
    return _numbered({run: run.path.resolve().name for run in runs})


def _numbered(names: Mapping[Contents, str]) -> dict[Contents, str]:
    """Numbers namesakes in the order given."""
    uses = Counter(names.values())
    return {run: name if uses[name] == 1 else f"{name} #{n}" for n, (run, name) in enumerate(names.items(), 1)}


def _data_names(group: Sequence[Contents]) -> str:
    """Each import has a file of its own, and no one of those names the problems of the others."""
    names = list(dict.fromkeys(run.data_name for run in group))
    return " + ".join(names) if len(names) <= _MOST_FILES else f"{len(names)} files"


def _label(run: Contents, group: Sequence[Contents], folder: str) -> str:
    if not run.header.model_name:
        return folder
    if sum(other.model_name == run.model_name for other in group) == 1:
        return run.model_name
    return f"{run.model_name} ({folder})"
